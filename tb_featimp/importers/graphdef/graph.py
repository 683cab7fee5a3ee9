"""A GraphDef as one flat, ordered graph: calls and conditionals inlined, loops folded into one operation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.graphdef.protos import attribute, shape_of
from tb_featimp.limits import MAX_GRAPH_NODES, MAX_NESTING
from tb_featimp.network.ops import Shape

GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients(?:_\d+)?|gradient_tape)/(?:(.*)_grad(?:_\d+)?/)?")
"""Matches the name of an operation that computes a gradient, and captures of which operation."""

# Each level of inlined functions passes a tensor through a few copies. Only a cycle has more than this.
_MAX_COPIES = 16 * MAX_NESTING
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_CONDITIONALS = {"If", "StatelessIf"}
_FORWARDING = {"Identity", "ReadVariableOp", "Switch", "RefSwitch", "Snapshot", "StopGradient"}

# Inside a function an output is named, not numbered. These are the names, in order.
_OUTPUT_NAMES = {
    "DeserializeManySparse": "sparse_indices sparse_values sparse_shape",
    "DeserializeSparse": "sparse_indices sparse_values sparse_shape",
    "FusedBatchNorm": "y batch_mean batch_variance",
    "FusedBatchNormV3": "y batch_mean batch_variance",
    "ParseExample": "sparse_indices sparse_values sparse_shapes dense_values",
    "ParseExampleV2": "sparse_indices sparse_values sparse_shapes dense_values ragged_values "
    "ragged_row_splits",
    "ParseSingleExample": "sparse_indices sparse_values sparse_shapes dense_values",
    "SoftmaxCrossEntropyWithLogits": "loss backprop",
    "SparseCross": "output_indices output_values output_shape",
    "SparseFillEmptyRows": "output_indices output_values empty_row_indicator reverse_index_map",
    "SparseReorder": "output_indices output_values",
    "SparseReshape": "output_indices output_shape",
    "SparseSlice": "output_indices output_values output_shape",
    "StringSplit": "indices values shape",
    "StringSplitV2": "indices values shape",
    "TopKV2": "values indices",
    "Unique": "y idx",
}


class Tensor(NamedTuple):
    op: "Operation"
    port: int = 0

    @property
    def shape(self) -> Shape | None:
        """Returns the shape that TensorFlow recorded, if it did."""
        shapes = self.op.attr("_output_shapes", ())
        return shape_of(shapes[self.port]) if self.port < len(shapes) else None

    @property
    def origin(self) -> "Tensor":
        """Returns the tensor of which this one is a mere copy."""
        tensor = self
        for _ in range(_MAX_COPIES):
            port = tensor.port if tensor.op.type == "IdentityN" else 0
            if tensor.op.type not in {*_FORWARDING, "IdentityN"} or port >= len(tensor.op.inputs):
                break
            tensor = tensor.op.inputs[port]
        return tensor


@dataclass(eq=False, repr=False)
class Operation:
    """A node of the graph. Types that start with an underscore are our own."""

    name: str
    type: str
    inputs: list[Tensor] = field(default_factory=list)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    single: bool = False
    """It handles one example at a time, as a `dataset.map` before batching does."""
    depth: int = 0
    guards: list[Tensor] = field(default_factory=list)
    """Branches of a TensorFlow 1 conditional in which alone it runs."""
    position: int = -1

    def attr(self, name: str, default: Any = None) -> Any:
        """Returns an attribute that `protos.py` lists. Exporters strip one that has its default value."""
        return attribute(name, self.attrs[name], default) if name in self.attrs else default

    def required(self, name: str) -> Any:
        """Returns an attribute that has no default value."""
        if (value := self.attr(name)) is None:
            raise MalformedError(f"the graph is damaged: {self.name!r} has no attribute {name!r}")
        return value

    def input(self, position: int) -> Tensor:
        if not -len(self.inputs) <= position < len(self.inputs):
            raise MalformedError(f"the graph is damaged: {self.name!r} lacks an input")
        return self.inputs[position]

    def port(self, output: str, index: int) -> int:
        names = _OUTPUT_NAMES.get(self.type, "").split()
        if output not in names:
            return index
        if not self.type.startswith("Parse"):
            return names.index(output)
        lists = ("sparse_types", "sparse_types", "sparse_types", "Tdense", "ragged_value_types")
        return sum(len(self.attr(name, ())) for name in lists[: names.index(output)]) + index


class Graph:
    """Built in two steps, so that input pipelines can be joined on before `seal` fixes the order."""

    def __init__(self, graph_def: Any) -> None:
        self.operations: list[Operation] = []
        self.consumers: dict[Operation, list[Operation]] = defaultdict(list)
        self.producer: int = graph_def.versions.producer
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self._named = self._add_nodes(graph_def.node, "", {}, single=False, depth=0)
        self._inline_calls(0)

    def add(self, op: Operation) -> Operation:
        if len(self.operations) >= MAX_GRAPH_NODES:
            raise LimitError(f"the graph has more than {MAX_GRAPH_NODES:,} operations")
        self.operations.append(op)
        return op

    def of_type(self, *types: str) -> list[Operation]:
        return [op for op in self.operations if op.type in types]

    def tensor(self, name: str) -> Tensor:
        """Returns a tensor of the main graph, as signatures name it."""
        return unaliased(_find(name, self._named, {}))

    def call(self, name: str, arguments: Sequence[Tensor], caller: Operation, single: bool) -> list[Tensor]:
        """Inlines a function, and all that it calls."""
        start = len(self.operations)
        results = self._inline(name, arguments, caller, single)
        self._inline_calls(start)
        return results

    def seal(self) -> None:
        for op in self.operations:
            op.inputs = [unaliased(tensor) for tensor in op.inputs]
        self._fold_loops()
        self.operations = list(_in_order(op for op in self.operations if op.type != "IdentityN"))
        for position, op in enumerate(self.operations):
            op.position = position
            for source in dict.fromkeys(tensor.op for tensor in op.inputs):
                self.consumers[source].append(op)

    def users(self, tensor: Tensor) -> list[Operation]:
        return [op for op in self.consumers[tensor.op] if tensor in op.inputs]

    def _add_nodes(
        self, nodes: Sequence[Any], prefix: str, arguments: Mapping[str, Tensor], single: bool, depth: int
    ) -> dict[str, Operation]:
        made = [self.add(Operation(prefix + n.name, n.op, [], n.attr, single, depth)) for n in nodes]
        named = {op.name[len(prefix) :]: op for op in made}
        controls = []
        for node, op in zip(nodes, made, strict=True):
            for name in node.input:
                if not name.startswith("^"):
                    op.inputs.append(_find(name, named, arguments))
                elif name[1:] in named:
                    controls.append((op, named[name[1:]]))
        for op, control in controls:
            if control.type == "Identity" and any(t.op.type == "Switch" for t in control.inputs):
                op.guards.append(Tensor(control))
        return named

    def _inline(
        self, name: str, arguments: Sequence[Tensor], caller: Operation, single: bool
    ) -> list[Tensor]:
        function = self._functions.get(name)
        if function is None or len(function.signature.input_arg) != len(arguments):
            raise UnreadableError(f"the graph is damaged: it has no function to fit the call {caller.name!r}")
        if caller.depth >= MAX_NESTING:
            raise LimitError(f"the graph's functions are nested more than {MAX_NESTING} deep")
        given = {
            arg.name: tensor for arg, tensor in zip(function.signature.input_arg, arguments, strict=True)
        }
        named = self._add_nodes(function.node_def, f"{caller.name}/", given, single, caller.depth + 1)
        return [_find(function.ret.get(arg.name, ""), named, given) for arg in function.signature.output_arg]

    def _inline_calls(self, start: int) -> None:
        while start < len(self.operations):
            op, start = self.operations[start], start + 1
            if op.type in _CALLS or op.type in self._functions:
                op.inputs = self._inline(op.attr("f", op.type), op.inputs, op, op.single)
            elif op.type in _CONDITIONALS and op.inputs:
                branches = [
                    self._inline(op.attr(branch, ""), op.inputs[1:], op, op.single)
                    for branch in ("then_branch", "else_branch")
                ]
                op.inputs = [
                    Tensor(self.add(Operation(op.name, "_Choose", [op.inputs[0], *pair], single=op.single)))
                    for pair in zip(*branches, strict=False)
                ]
            else:
                continue
            op.type = "IdentityN"

    def _fold_loops(self) -> None:
        """Makes each result of a TensorFlow 1 loop one operation on all that enters the loop."""
        entering: dict[str, list[Tensor]] = defaultdict(list)
        for op in self.of_type("Enter", "RefEnter"):
            entering[op.attr("frame_name", "")] += [] if GRADIENT_SCOPE.search(op.name) else op.inputs
        for op in self.of_type("Exit", "RefExit"):
            enter = op
            for _ in ("Switch", "Merge", "Enter"):
                enter = enter.input(0).op if enter.inputs else enter
            op.type, op.inputs = "_Loop", entering[enter.attr("frame_name", "")]
        for op in self.of_type("Enter", "RefEnter", "NextIteration", "RefNextIteration"):
            op.inputs, op.guards = [], []


def reach(starts: Iterable[Operation], step: Callable[[Operation], Iterable[Operation]]) -> set[Operation]:
    """Returns the starts, and all that repeated steps lead to."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        for op in step(waiting.pop()):
            if op not in found:
                found.add(op)
                waiting.append(op)
    return found


def in_position(operations: Iterable[Operation]) -> list[Operation]:
    return sorted(operations, key=lambda op: op.position)


def needs(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in (*op.inputs, *op.guards)]


def _find(reference: str, named: Mapping[str, Operation], arguments: Mapping[str, Tensor]) -> Tensor:
    """Returns the tensor that a reference names.

    A reference is "argument", "node", "node:port" or, inside a function, "node:output:index".
    """
    if reference in arguments:
        return arguments[reference]
    name, *rest = reference.split(":")
    index = rest[-1] if rest else "0"
    if name not in named or not index.isdecimal() or len(index) > 5:
        raise UnreadableError(f"the graph is damaged: it has no tensor {reference[:200]!r}")
    return Tensor(named[name], named[name].port(rest[0], int(index)) if len(rest) > 1 else int(index))


def unaliased(tensor: Tensor) -> Tensor:
    for _ in range(_MAX_COPIES):
        if tensor.op.type != "IdentityN":
            return tensor
        if tensor.port >= len(tensor.op.inputs):
            break
        tensor = tensor.op.inputs[tensor.port]
    raise UnreadableError(f"the graph is damaged: {tensor.op.name!r} has no such result")


def _in_order(operations: Iterable[Operation]) -> Iterator[Operation]:
    """Yields each operation after its inputs, and otherwise in the order given."""
    done: dict[Operation, bool] = {}
    for root in operations:
        if root in done:
            continue
        path, done[root] = [(root, iter(needs(root)))], False
        while path:
            op, remaining = path[-1]
            source = next((source for source in remaining if not done.get(source)), None)
            if source is None:
                done[op] = True
                yield path.pop()[0]
            elif source in done:
                raise UnreadableError(f"the graph is damaged: {source.name!r} depends on itself")
            else:
                done[source] = False
                path.append((source, iter(needs(source))))
