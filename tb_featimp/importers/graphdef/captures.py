"""Graphs of a `tf.function`, whose variables come in from outside as extra arguments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from tb_featimp.importers.graphdef.graph import GRADIENT_SCOPE, Graph, Operation, Tensor, needs, reach
from tb_featimp.importers.graphdef.protos import RESOURCE, kind_of, shape_of
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.importers.saved import SavedMetadata

_READS = ("ReadVariableOp", "ResourceGather")
_ENTRY_POINTS = ("__call__", "call", "predict", "serve")
# Where Keras reads a layer's variable, and what that variable is called.
_USES = {
    r"/(MatMul|Tensordot)/": "kernel",
    r"/BiasAdd/": "bias",
    r"/AssignMovingAvg/": "moving_mean",
    r"/AssignMovingAvg_1/": "moving_variance",
    r"/batchnorm/mul/": "gamma",
}


def as_placeholders(graph: Graph) -> None:
    """Turns `_Arg` operations into placeholders. A function that was traced as it ran has those instead."""
    for op in graph.of_type("_Arg"):
        shapes = op.attr("_output_shapes")
        attrs = {**op.attrs, "dtype": AttrValue(type=op.required("T"))} | (
            {"shape": AttrValue(shape=shapes[0])} if shapes else {}
        )
        op.type, op.attrs = "Placeholder", attrs


def captured_values(graph: Graph) -> set[Operation]:
    """Returns, in a function's graph, the placeholders that are no arguments of the user's."""
    placeholders = graph.of_type("Placeholder")
    resources = {op for op in placeholders if op.attr("dtype") == RESOURCE}
    arguments = sorted((op for op in placeholders if op not in resources), key=lambda op: op.attr("index", 0))
    if not resources or not arguments:
        return resources
    batch = (shape_of(arguments[0].attr("shape")) or ())[:1]
    return resources | {
        op for op in arguments if "/" in op.name or (shape_of(op.attr("shape")) or ())[:1] != batch
    }


def tie_captures(
    graph: Graph, saved: SavedMetadata, shapes: Mapping[str, tuple[int, ...]]
) -> dict[Operation, Weight]:
    """Ties each captured variable to the only one in the checkpoint that fits its scope, use and shape."""
    resources = [op for op in graph.of_type("Placeholder") if is_captured_weight(graph, op)]
    if not resources:
        return {}
    names = dict(_training_names(saved))
    in_scope = defaultdict(set)
    for key, name in names.items():
        in_scope[name.split("/")[-2:][0] if "/" in name else ""].add(key)
    gradients = [op for op in graph.operations if GRADIENT_SCOPE.search(op.name)]
    forward = reach(gradients, needs) if gradients else set(resources)
    open_keys = {}
    for op in resources:
        reads = [read for read in graph.consumers[op] if read.type in _READS]
        scopes = [scope for scope in reads[0].name.split("/")[:-1] if scope in in_scope]
        if not scopes and op not in forward:
            continue  # An optimizer's slot, which has its weight's shape.
        keys = in_scope[scopes[-1]] if scopes else set(names)
        shape = next((Tensor(read).shape for read in reads if read.type == "ReadVariableOp"), None)
        keys = {key for key in keys if (shapes[key] if shape is None else shapes[key] == shape)}
        uses = {name for use, name in _USES.items() if any(re.search(use, read.name) for read in reads)}
        open_keys[op] = {key for key in keys if names[key].rpartition("/")[2] in uses} or keys
    return _by_elimination(open_keys)


def is_captured_weight(graph: Graph, op: Operation) -> bool:
    reads = (read for read in graph.consumers[op] if read.type in _READS)
    return op.attr("dtype") == RESOURCE and any(kind_of(read.attr("dtype")) == "float" for read in reads)


def _training_names(saved: SavedMetadata) -> Iterator[tuple[str, str]]:
    """Yields the model's variables by key, each with its name, or at least its layer's."""
    if saved.objects:
        slots = {key for *_, key in saved.objects.slots}
        names = saved.objects.names.items()
        yield from ((key, name) for key, name in names if key not in slots and "optimizer" not in key)
    for path, keys in saved.numbered.items():
        if not path.startswith("optimizer"):
            yield from ((key, f"{saved.name_of(path)}/") for key in keys)


def _by_elimination(open_keys: dict[Operation, set[str]]) -> dict[Operation, Weight]:
    tied: dict[Operation, Weight] = {}
    while True:
        claims = defaultdict(list)
        for op, keys in open_keys.items():
            if len(keys) == 1:
                claims[min(keys)].append(op)
        sure = {ops[0]: key for key, ops in claims.items() if len(ops) == 1}
        if not sure:
            return tied
        tied |= {op: Weight(key) for op, key in sure.items()}
        open_keys = {op: keys - set(sure.values()) for op, keys in open_keys.items() if op not in sure}


def call_saved_function(graph: Graph, meta: Any, variables: Mapping[int, Operation]) -> list[Tensor]:
    """Inlines the function of a SavedModel that has no signature. `variables` is by object number."""
    objects = meta.object_graph_def
    children = objects.nodes[0].children if objects.nodes else ()
    traced = {
        child.local_name: objects.nodes[child.node_id].function.concrete_functions
        for child in children
        if 0 <= child.node_id < len(objects.nodes)
    }
    traced = {name: traces for name, traces in traced.items() if traces}
    entry = next(
        (name for name in _ENTRY_POINTS if name in traced), min(traced) if len(traced) == 1 else None
    )
    if entry is None:
        return []
    name = traced[entry][0]
    bound = {i: Tensor(op) for i, op in variables.items()} | dict(_bound_objects(graph, meta))
    wanted = objects.concrete_functions[name].bound_inputs
    function = next((f for f in meta.graph_def.library.function if f.signature.name == name), None)
    if function is None or not set(wanted) <= set(bound):
        return []
    arguments = []
    for i, argument in enumerate(
        function.signature.input_arg[: len(function.signature.input_arg) - len(wanted)]
    ):
        attrs = {**function.arg_attr[i].attr, "T": AttrValue(type=argument.type)}
        arguments.append(Tensor(graph.add(Operation(argument.name, "_Arg", attrs=attrs))))
    return graph.call(name, [*arguments, *(bound[i] for i in wanted)], Operation(entry, ""), False)


def _bound_objects(graph: Graph, meta: Any) -> Iterator[tuple[int, Tensor]]:
    """Yields the numbers of saved objects with their tensors.

    Constants name their operation; a table shows its own where the main graph calls its initializer.
    """
    objects = meta.object_graph_def
    for i, node in enumerate(objects.nodes):
        if node.HasField("constant"):
            yield i, graph.tensor(node.constant.operation)
    for node in meta.graph_def.node:
        if "f" in node.attr and node.attr["f"].func.name in objects.concrete_functions:
            wanted = objects.concrete_functions[node.attr["f"].func.name].bound_inputs
            given = [name for name in node.input if not name.startswith("^")]
            yield from zip(reversed(wanted), map(graph.tensor, reversed(given)), strict=False)
