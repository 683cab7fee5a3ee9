"""Finds the logged graph that fits a state dict, and rewrites it for the ONNX importer."""

from collections.abc import Iterable, Iterator, Mapping

from tb_featimp.checkpoints.onnx import messages
from tb_featimp.checkpoints.onnx.keys import match_keys
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.add_graph.logged import INPUT_OR_OUTPUT, LoggedNode, attribute_key, logged_nodes
from tb_featimp.importers.add_graph.operations import HANDLERS, VIEWS
from tb_featimp.importers.add_graph.writer import LoggedCall, Writer
from tb_featimp.importers.coverage import best_trace, until_complete
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.onnx.tracer import state_dict_shapes
from tb_featimp.importers.onnx.translation import translate
from tb_featimp.importers.onnx.values import OnnxWeight
from tb_featimp.importers.trace import Sources, Trace
from tb_featimp.phrases import RECORD_ADVICE, listed

_SOURCE = "From the graph that add_graph logged."
# The log rounds constants; an error this small does not stop the model from running.
_HARMLESS_ROUNDING = 1e-3
# Which argument is the weight, and which of that one's axes is as long as the result is wide.
_WIDTHS = {"aten::embedding": (0, 1), "aten::linear": (1, 0)}
_CONTAINERS = ("prim::TupleConstruct", "prim::ListConstruct")
_COMPARING = tuple(f"aten::{name}" for name in ("eq", "ne", "gt", "ge", "lt", "le"))


def trace_add_graph(sources: Sources) -> Trace | None:
    shapes = state_dict_shapes(sources)
    return best_trace(until_complete(_traces(sources, shapes), sources), sources) if shapes else None


def _traces(sources: Sources, shapes: Mapping[str, tuple[int, ...]]) -> Iterator[Trace]:
    for serialized in sources.logged_graphs():
        try:
            if nodes := logged_nodes(serialized):
                yield _trace(nodes, shapes)
        except UnreadableError as error:
            yield Trace(
                None, "", (f"The graph that add_graph logged is not used: {str(error).rstrip('.')}.",)
            )


def _trace(nodes: dict[str, LoggedNode], shapes: Mapping[str, tuple[int, ...]]) -> Trace:
    writer, ends = Writer(nodes), [node for node in nodes.values() if node.op == INPUT_OR_OUTPUT]
    outputs = [each for node in ends for name in node.inputs for each in _unpacked(nodes, name)]
    needed = _upstream(nodes, (node.name for node in outputs))
    _refuse_hidden_writes(nodes, needed)
    weights = _weights([node for node in nodes.values() if node.op == "prim::GetAttr"], shapes)
    _check_widths(nodes, weights)
    ids = _id_inputs(nodes)
    for node in (node for node in ends if not node.inputs):
        name = node.name.removeprefix("input/")
        writer.model.graph.input.append(
            messages.value_info(name, "int64" if node.name in ids else "float32", node.shape)
        )
        writer.integral |= {name} if node.name in ids else set()
        writer.name(name, node.name)
    written = {node.name for node in ends} | weights.keys()
    for node in nodes.values():
        if node.name in needed and node.name not in written:
            _write(LoggedCall(writer, node))
    _require_whole(writer, outputs, written)
    for number, node in enumerate(outputs, 1):
        name = f"output {number}" if len(outputs) > 1 else "output"
        writer.name(node.name, name)
        dtype = "int64" if name in writer.integral else "float32"
        writer.model.graph.output.append(messages.value_info(name, dtype, node.shape))
    network = translate(writer.model, weights, shapes)
    if writer.rounding <= _HARMLESS_ROUNDING:
        return Trace(network, _SOURCE)
    rounded = (
        f"add_graph rounds constants to four decimals, which may put one of this model's "
        f"{writer.rounding:.1%} off. {RECORD_ADVICE}"
    )
    return Trace(network, _SOURCE, (rounded,), cannot_run=rounded)


def _write(call: LoggedCall) -> None:
    """Leaves out what is not understood. Lists and options are read where they are used."""
    try:
        if handler := HANDLERS.get(call.kind):
            call.writer.name(handler(call), call.node.name)
    except UnsupportedError:
        pass


def _require_whole(writer: Writer, outputs: Iterable[LoggedNode], given: set[str]) -> None:
    nodes = writer.model.graph.node
    read = {name for node in nodes for name in node.input} | {node.name for node in outputs}
    lacking = read - given - {node.output[0] for node in nodes}
    if unknown := [node for node in writer.nodes.values() if node.name in lacking]:
        kinds = dict.fromkeys(attribute_key(n) if n.op == "prim::GetAttr" else n.op for n in unknown)
        raise UnreadableError(
            f"it uses {listed(list(kinds), str)} in a way that cannot be rebuilt from the log"
        )


def _weights(attributes: list[LoggedNode], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, OnnxWeight]:
    """Returns the weight of each attribute node, matched by name since the log gives no shapes."""
    names = {node.name: attribute_key(node) for node in attributes}
    keys = match_keys(dict.fromkeys(names.values(), ()), dict.fromkeys(shapes, ()))
    if lacking := [key for key, shape in shapes.items() if len(shape) > 1 and key not in keys.values()]:
        raise UnreadableError(f"it does not use {listed(lacking)}, so it may be of another model")
    return {
        node: OnnxWeight(keys[name], "float32", shapes[keys[name]])
        for node, name in names.items()
        if name in keys
    }


def _check_widths(nodes: Mapping[str, LoggedNode], weights: Mapping[str, OnnxWeight]) -> None:
    for node in (node for node in nodes.values() if node.op in _WIDTHS):
        position, axis = _WIDTHS[node.op]
        for weight in (weights[name] for name in node.inputs[position : position + 1] if name in weights):
            if len(weight.shape) == 2 and node.shape[-1:] != (weight.shape[axis],):
                raise UnreadableError(f"its {weight.key} has another shape, so it is of another model")


def _unpacked(nodes: Mapping[str, LoggedNode], name: str) -> list[LoggedNode]:
    names = nodes[name].inputs if name in nodes and nodes[name].op in _CONTAINERS else (name,)
    return [nodes[each] for each in names if each in nodes]


def _upstream(nodes: Mapping[str, LoggedNode], names: Iterable[str]) -> set[str]:
    found = set(names)
    for node in reversed(list(nodes.values())):
        found.update(node.inputs if node.name in found else ())
    return found


def _id_inputs(nodes: Mapping[str, LoggedNode]) -> set[str]:
    """Returns the tensors that reach a table with no cast on the way, and so must hold integers."""
    found = set[str]()
    for node in reversed(list(nodes.values())):
        if node.op == "aten::embedding":
            found.update(node.inputs[1:2])
        elif node.name in found and node.op not in ("aten::to", "aten::size", *_COMPARING):
            found.update(node.inputs)
    return found


def _refuse_hidden_writes(nodes: Mapping[str, LoggedNode], needed: set[str]) -> None:
    """Raises if the graph changes part of a tensor in place.

    Writing into a view changes the tensor behind it, which the log's edges do not show.
    """
    for node in nodes.values():
        if node.op.endswith("_") and not node.op.endswith("__") and node.inputs:
            target = nodes.get(node.inputs[0])
            if node.name not in needed or (target and target.op.removeprefix("aten::") in VIEWS):
                raise UnreadableError(f"it changes part of a tensor in place, with {node.op}")
