"""Builds a network node by node, checking each against the checkpoint's shapes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.limits import MAX_NETWORK_NODES, MAX_NETWORK_VALUES, MAX_ROW_WIDTH
from tb_featimp.network.graph import Network, Node, Output
from tb_featimp.network.ops import (
    Apply,
    Combine,
    Concat,
    Constant,
    Contract,
    Dense,
    DType,
    Einsum,
    Index,
    Input,
    Marginal,
    OneHot,
    Op,
    Opaque,
    Parameter,
    Rescale,
    Reshape,
    Shape,
    Transpose,
)
from tb_featimp.network.ops.base import NUMPY_TYPES

MAX_MATRIX_COLUMNS = 20_000
"""A wider input is not split into a feature for each column."""


class MismatchError(UnreadableError):
    """A recorded structure does not fit the checkpoint, or itself."""


class PlaceholderWeights:
    """Weights of the right shapes that take no memory."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.shapes = dict(shapes)

    def shape(self, key: str) -> tuple[int, ...]:
        if key not in self.shapes:
            raise MismatchError(f"the checkpoint has no variable {key!r}")
        return self.shapes[key]

    def read(self, key: str) -> Array:
        return np.broadcast_to(np.float32(0), self.shape(key))

    def gather(self, key: str, rows: Array) -> Array:
        return np.zeros((len(rows), math.prod(self.shape(key)[1:])), np.float32)


class NetworkBuilder:
    """Shapes are found by running each operation on a blank row, so operations need no shape rules."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.nodes: list[Node] = []
        self._blanks = PlaceholderWeights(shapes)
        self._constants: dict[str, Array] = {}
        self._values = 0

    def column(self, op: Input, shape: Shape) -> int:
        return self.append(Node(op, (), shape, op.dtype))

    def matrix(
        self, name: str, dtype: DType, shape: tuple[int, ...], recorded: tuple[Marginal, ...] = ()
    ) -> int:
        """Adds an input whose values are separate features, called `name[0]`, `name[1]` and so on."""
        width = math.prod(shape)
        inputs = (Input(f"{name}[{i}]", dtype, name, recorded=recorded[i : i + 1]) for i in range(width))
        columns = [self.column(each, (1,)) for each in inputs]
        joined = self.add(Concat(), *columns)
        return joined if shape == (width,) else self.add(Reshape(shape), joined)

    def series(self, name: str, dtype: DType, times: int, variables: int) -> int:
        """Adds an input whose variables are separate features, called `name[0]`, `name[1]` and so on."""
        cells = {f"{name}[{i}]": list(range(i, times * variables, variables)) for i in range(variables)}
        return self.scattered(cells, dtype, (times, variables), name)[0]

    def scattered(
        self, cells: Mapping[str, list[int]], dtype: DType, shape: tuple[int, ...], matrix: str | None
    ) -> tuple[int, Array]:
        """Adds an input whose features each hold some positions of the flat row, as a series' variables do.

        Returns its node, and for each position the `Input` node that it comes from.
        """
        columns = [
            self.column(Input(name, dtype, matrix, cells=tuple(own) if len(own) > 1 else ()), (len(own),))
            for name, own in cells.items()
        ]
        node, order = self.add(Concat(), *columns), np.argsort(np.concatenate(list(cells.values())))
        if (np.diff(order) != 1).any():
            node = self.add(Index((order.tolist(),)), node)
        owners = np.repeat(columns, [len(own) for own in cells.values()])[order]
        return node if len(shape) == 1 else self.add(Reshape(shape), node), owners

    def constant(self, value: Array | float) -> int:
        array = np.asarray(value)
        _check_width(array.size)
        return self.add(Constant(array.astype(NUMPY_TYPES[dtype_of(array)], copy=False)))

    def constant_weights(self, key: str, value: Array) -> str:
        """Lets a table or kernel that is a constant of the graph stand where a variable would."""
        self._constants[key], self._blanks.shapes[key] = value, value.shape
        return key

    def opaque(self, op: Opaque, inputs: Sequence[int], shape: Shape | None, dtype: DType = "float") -> int:
        return self.append(Node(op, tuple(inputs), shape, dtype))

    def add(self, op: Op, *inputs: int) -> int:
        sources = [self.nodes[i] for i in inputs]
        if isinstance(op, OneHot):
            _check_width(op.depth * (1 if op.combine else row_size(sources[0].shape)))
        if any(source.shape is None for source in sources):
            # Nothing is known of the axes before it, but a tabular model has none.
            shape = (op.units(self._blanks),) if isinstance(op, Dense) else None
            return self.append(Node(op, inputs, shape, "float"))
        short = self._probe(op, sources, 2)
        varies = any(None in (source.shape or ()) for source in sources)
        long = self._probe(op, sources, 3) if varies else short
        sizes = tuple(a if a == b else None for a, b in zip(short.shape[1:], long.shape[1:], strict=True))
        return self.append(Node(op, inputs, sizes, dtype_of(short)))

    def contract(self, equation: str, source: int, kernel: str, bias: str | None = None) -> int:
        """Adds an einsum of one row and a kernel, such as "td,dhk->thk", and a bias that broadcasts over it.

        Where that is a dense layer in disguise it becomes one, so that it is read and run as one.
        """
        row, own, result = equation.replace("->", ",").split(",")
        sizes, shape = self._blanks.shape(kernel), self.nodes[source].shape
        if shape is None or (len(row), len(own)) != (len(shape), len(sizes)):
            raise MismatchError(f"the equation {equation!r} does not fit its input or the kernel {kernel}")
        shared = [letter for letter in row if letter in own]
        outer, units = ([letter for letter in letters if letter not in shared] for letters in (row, own))
        if not shared:
            node = self.add(Contract(equation), source, self.add(Parameter(kernel)))
        elif len(shared) > 1 or sorted(outer + units) != sorted(result) or shape.count(None) > 1:
            node = self.add(Einsum(kernel, equation), source)
        else:
            unit_sizes = tuple(sizes[own.index(letter)] for letter in units)
            folds = bias and result.endswith("".join(units)) and self._blanks.shape(bias) == unit_sizes
            dense = Dense(kernel, bias if folds else None, own.index(shared[0]))
            node = self.add(dense, self._transposed(source, row, outer + shared))
            if len(units) != 1:
                outer_sizes = (shape[row.index(letter)] or -1 for letter in outer)
                node = self.add(Reshape((*outer_sizes, *unit_sizes)), node)
            node, bias = self._transposed(node, outer + units, result), None if folds else bias
        return self.add(Combine("add"), node, self.add(Parameter(bias))) if bias else node

    def _transposed(self, node: int, axes: Sequence[str], wanted: Sequence[str]) -> int:
        order = tuple(map(axes.index, wanted))
        return node if order == tuple(range(len(order))) else self.add(Transpose(order), node)

    def finish(self, outputs: Sequence[Output]) -> Network:
        """Moves a final sigmoid or softmax into `Output.link` and drops nodes that no output needs."""
        raw = [self._without_link(output) for output in outputs]
        needed = set(Network(tuple(self.nodes), ()).upstream(output.node for output in raw))
        moved = {old: new for new, old in enumerate(sorted(needed))}
        nodes = [replace(self.nodes[i], inputs=tuple(moved[j] for j in self.nodes[i].inputs)) for i in moved]
        return Network(tuple(nodes), tuple(replace(o, node=moved[o.node]) for o in raw), self._constants)

    def _without_link(self, output: Output) -> Output:
        node = self.nodes[output.node]
        while isinstance(node.op, Reshape):
            node = self.nodes[node.inputs[0]]
        if node.op == Apply("sigmoid"):
            return replace(output, node=node.inputs[0], link="sigmoid")
        if isinstance(node.op, Rescale) and node.op.method in ("softmax", "log_softmax"):
            return replace(output, node=node.inputs[0], link="softmax")
        return output

    def _probe(self, op: Op, sources: Sequence[Node], length: int) -> Array:
        try:
            with np.errstate(all="ignore"):
                return op.run([_blank_row(source, length) for source in sources], self._blanks)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            shapes = ", ".join(str(list(source.shape or ())) for source in sources)
            raise MismatchError(f"{type(op).__name__} does not fit its inputs of shape {shapes}") from error

    def append(self, node: Node) -> int:
        _check_width(node.width)
        self._values += node.width
        if self._values > MAX_NETWORK_VALUES:
            raise LimitError(f"the network computes more than {MAX_NETWORK_VALUES:,} values for one row")
        if len(self.nodes) >= MAX_NETWORK_NODES:
            raise LimitError(f"the network has more than {MAX_NETWORK_NODES:,} operations")
        self.nodes.append(node)
        return len(self.nodes) - 1


def dtype_of(values: Array) -> DType:
    return "string" if values.dtype.kind in "OSU" else "int" if values.dtype.kind in "iub" else "float"


def _blank_row(node: Node, length: int) -> Array:
    shape = [length if size is None else size for size in node.shape or ()]
    return np.full((1, *shape), "0" if node.dtype == "string" else 0, NUMPY_TYPES[node.dtype])


def row_size(shape: Shape | None) -> int:
    """Says how many values a row holds, with an unknown length counted as one."""
    return math.prod(size or 1 for size in shape or ())


def _check_width(width: int) -> None:
    if width > MAX_ROW_WIDTH:
        raise LimitError(f"one row would hold {width:,} values, over the limit of {MAX_ROW_WIDTH:,}")
