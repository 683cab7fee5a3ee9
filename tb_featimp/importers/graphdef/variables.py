"""Ties a graph's variables to the checkpoint's keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor
from tb_featimp.importers.graphdef.protos import constant_of, shape_of

VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
ASSIGNMENTS = ("Assign", "AssignVariableOp")


@dataclass(frozen=True)
class Weight:
    """A variable of the checkpoint, or one partition of it."""

    key: str
    extent: tuple[int, int, int] | None = None
    """A partition's axis, start and stop."""


def tie_variables(graph: Graph, shapes: Mapping[str, tuple[int, ...]]) -> dict[Operation, Weight]:
    """Returns the checkpoint's weight for each variable of the graph.

    The graph's own savers say which key holds which variable; with none, the key is the name.
    """
    tied: dict[Operation, Weight] = {}
    for tensor, key, slices in _saved(graph):
        op = tensor.origin.op
        is_better = op not in tied or key == op.name
        if op.type in VARIABLES and is_better and (weight := _fitted(op, key, slices, shapes)):
            tied[op] = weight
    for op in graph.of_type(*VARIABLES):
        if op not in tied and (weight := _fitted(op, op.name, "", shapes)):
            tied[op] = weight
    return tied


def initializer(graph: Graph, variable: Operation) -> Tensor | None:
    """Returns the first value that the graph assigns to a variable."""
    assignments = (op for op in graph.consumers[variable] if op.type in ASSIGNMENTS and len(op.inputs) == 2)
    return next((op.input(1).origin for op in assignments if op.input(0).op is variable), None)


def _saved(graph: Graph) -> Iterator[tuple[Tensor, str, str]]:
    for op in graph.of_type("SaveV2", "SaveSlices"):
        lists = [constant_of(tensor.origin.op) for tensor in op.inputs[1:3]]
        if len(lists) == 2 and lists[0] is not None and lists[1] is not None:
            yield from zip(op.inputs[3:], map(str, lists[0].flat), map(str, lists[1].flat), strict=False)


def _fitted(op: Operation, key: str, slices: str, shapes: Mapping[str, tuple[int, ...]]) -> Weight | None:
    """Returns the weight or partition under a key, or None if it does not fit the variable.

    `slices` is empty for a whole variable, and like "365 3 122,122:0,3" for rows 122 to 244.
    """
    if key not in shapes:
        return None
    if not slices:
        declared = shape_of(op.attr("shape"))
        return Weight(key) if not declared or None in declared or declared == shapes[key] else None
    *whole, ranges = slices.split(" ")
    if whole != [str(size) for size in shapes[key]]:
        return None
    for axis, (size, piece) in enumerate(zip(whole, ranges.split(":"), strict=False)):
        start, _, length = piece.partition(",")
        if start.isdecimal() and length.isdecimal() and length != size:
            return Weight(key, (axis, int(start), int(start) + int(length)))
    return Weight(key)
