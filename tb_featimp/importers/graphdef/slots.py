"""What a training graph says about its variables: which are weights, and which an optimizer keeps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor, reach
from tb_featimp.importers.graphdef.protos import constant_of, kind_of
from tb_featimp.importers.graphdef.variables import VARIABLES, Weight, initializer
from tb_featimp.importers.trace import Fact
from tb_featimp.network.description import Slot, SlotKind


class _Optimizer(NamedTuple):
    name: str
    slots: tuple[tuple[SlotKind, int | None], ...]
    """For each input after the weight: its kind, and which input is its decay in the dense operation."""


_ADAGRAD = _Optimizer("Adagrad", (("sum_square", None),))
_FTRL = _Optimizer("Ftrl", (("sum_square", None), ("other", None)))
_OPTIMIZERS = {
    "AdaMax": _Optimizer("Adamax", (("momentum", 5), ("other", 6))),
    "Adadelta": _Optimizer("Adadelta", (("mean_square", 4), ("other", 4))),
    "Adagrad": _ADAGRAD,
    "AdagradDA": _Optimizer("AdagradDA", (("other", None), ("sum_square", None))),
    "AdagradV2": _ADAGRAD,
    "Adam": _Optimizer("Adam", (("momentum", 6), ("mean_square", 7))),
    "AdamWithAmsgrad": _Optimizer("Adam", (("momentum", 7), ("mean_square", 8), ("other", None))),
    "CenteredRMSProp": _Optimizer("RMSprop", (("momentum", 5), ("mean_square", 5), ("other", None))),
    "Ftrl": _FTRL,
    "FtrlV2": _FTRL,
    "KerasMomentum": _Optimizer("SGD", (("momentum", -1),)),
    "Momentum": _Optimizer("SGD", (("momentum", -1),)),
    "ProximalAdagrad": _ADAGRAD,
    "RMSProp": _Optimizer("RMSprop", (("mean_square", 4), ("other", None))),
}
_SPELLED_OUT = ("AssignSub", "AssignSubVariableOp", "ScatterSub", "ResourceScatterSub")
_READS = {"Cast", "Gather", "GatherV2", "Identity", "ReadVariableOp", "ResourceGather"}


def variable_facts(
    flow: Flow, weights: Mapping[Operation, Weight], trainable: set[str] | None
) -> dict[str, Fact]:
    graph, facts = flow.graph, {}
    for op, weight in weights.items():
        if kind_of(op.attr("dtype")) == "int" and _is_counter(graph, op):
            facts[weight.key] = Fact("other", counts_updates=True)
        elif trainable is not None and op.name in trainable:
            facts[weight.key] = Fact("weight", names=(op.name,) if op.name != weight.key else ())
    for op, slot in (*_spelled_out_slots(flow, weights), *_applied_slots(graph, weights)):
        if op in weights:
            facts[weights[op].key] = Fact(slot=slot)
    return facts


def _is_counter(graph: Graph, variable: Operation) -> bool:
    """Returns whether the graph adds one to a variable.

    `minimize` does so to its step variable, which programs often leave among the trainable ones.
    """
    steps = [op.input(-1).origin.op for op in graph.consumers[variable] if op.type.startswith("AssignAdd")]
    return any(
        (value := constant_of(step)) is not None and value.shape == () and value == 1 for step in steps
    )


def _applied_slots(graph: Graph, weights: Mapping[Operation, Weight]) -> Iterator[tuple[Operation, Slot]]:
    for op in graph.operations:
        optimizer = _OPTIMIZERS.get(op.type.partition("Apply")[2])
        if not optimizer or not op.inputs or op.input(0).origin.op not in weights:
            continue
        key = weights[op.input(0).origin.op].key
        for tensor, (kind, place) in zip(op.inputs[1:], optimizer.slots, strict=False):
            decay = _number(graph, op.inputs[place]) if place and place < len(op.inputs) else None
            variable = tensor.origin.op
            yield variable, Slot(key, kind, optimizer.name, _number(graph, Tensor(variable)), decay)


def _spelled_out_slots(flow: Flow, weights: Mapping[Operation, Weight]) -> Iterator[tuple[Operation, Slot]]:
    """Yields the slots of an Adam update that is written out as arithmetic.

    Adam has no operation for sparse gradients: it subtracts rate * m / (sqrt(v) + epsilon).
    """
    graph = flow.graph
    for update in graph.of_type(*_SPELLED_OUT):
        step = update.input(-1).origin.op if len(update.inputs) > 1 else update
        weight = weights.get(update.input(0).origin.op) if step.type == "RealDiv" else None
        if weight is None or len(step.inputs) != 2:
            continue
        moments = [_decayed_variables(graph, tensor.op) for tensor in step.inputs]
        if all(len(found) == 1 for found in moments):
            kinds: tuple[SlotKind, ...] = ("momentum", "mean_square")
            for kind, ((variable, decay),) in zip(kinds, (found.items() for found in moments), strict=True):
                yield variable, Slot(weight.key, kind, "Adam", _number(graph, Tensor(variable)), decay)


def _decayed_variables(graph: Graph, end: Operation) -> dict[Operation, float]:
    """Returns the variables of several values that an expression reads and multiplies by a decay."""

    def operands(op: Operation) -> list[Operation]:
        if op.type in ("Add", "AddV2", "Mul", "Sqrt"):
            return [tensor.op for tensor in op.inputs]
        is_update = op.type.startswith(("Assign", "Scatter"))
        return [tensor.op for tensor in op.inputs[:1]] if is_update or op.type in _READS else []

    variables = [op for op in reach([end], operands) if op.type in VARIABLES and op.required("shape").dim]
    return {variable: decay for variable in variables if (decay := _decay(graph, variable))}


def _decay(graph: Graph, variable: Operation) -> float | None:
    reads = reach([variable], lambda op: graph.consumers[op] if op is variable or op.type in _READS else ())
    factors = (_number(graph, t) for op in reads if op.type == "Mul" for t in op.inputs if t.op not in reads)
    return next((factor for factor in factors if factor and 0 < factor < 1), None)


def _number(graph: Graph, tensor: Tensor) -> float | None:
    """Returns the one value of a constant, or that a variable starts with."""
    for _ in range(8):  # Optimizers wrap a number in at most a variable, a cast and a fill, twice over.
        op = tensor.origin.op
        if op.type in ("Cast", "Fill") and op.inputs:
            tensor = op.inputs[-1]
        elif op.type != "Const" and (first := initializer(graph, op)):
            tensor = first
    value = constant_of(tensor.origin.op)
    if (
        value is None
        or value.dtype.kind != "f"
        or not value.size
        or (any(value.strides) and value.min() != value.max())
    ):
        return None
    return float(f"{value.flat[0]:.7g}")
