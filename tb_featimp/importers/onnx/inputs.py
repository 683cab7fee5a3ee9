"""Splits a graph's inputs into features."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.importers.onnx.values import Batched, kind_of
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS, NetworkBuilder

_MADE_UP = re.compile(r"onnx::.*|[\d.]*|input\.\d+|(args?|keras_tensor|input_layer)(_\d+)?")


@dataclass(frozen=True)
class Declared:
    """An input of the graph."""

    key: str
    name: str
    dtype: str
    batch: int | None
    """The one size of batch that the graph takes, if it was exported so."""
    shape: tuple[int, ...]
    """Of one row."""
    axis: int
    """The axis of a row along which its columns lie. In a series, each column holds all times."""

    @property
    def width(self) -> int:
        """Counts its columns. An image or a very wide input is one."""
        return (
            self.shape[self.axis]
            if 0 < len(self.shape) < 3 and self.shape[self.axis] <= MAX_MATRIX_COLUMNS
            else 1
        )


def declared_inputs(graph: Any, skipped: Mapping[str, object]) -> list[Declared]:
    infos = [info for info in graph.input if info.name not in skipped]
    convolved = {name for node in graph.node if node.op_type == "Conv" for name in node.input[:1]}
    found: list[Declared] = []
    for info in infos:
        key, shape = messages.text(info.name), messages.declared_shape(info)
        dtype = messages.TYPES.get(info.type.tensor_type.elem_type)
        if not shape or dtype is None or None in shape[1:]:
            raise UnreadableError(f"its input {key} is not a batch of rows of one size")
        if math.prod(size or 1 for size in shape[1:]) > limits.MAX_CONSTANT_VALUES:
            raise LimitError(f"a row of {key} holds over {limits.MAX_CONSTANT_VALUES:,} values")
        name = key.removesuffix(":0")
        if _MADE_UP.fullmatch(name):
            name = "input" if len(infos) == 1 else f"input_{len(found)}"
        sizes = tuple(size or 1 for size in shape[1:])
        found.append(Declared(key, name, dtype, shape[0], sizes, 0 if key in convolved else -1))
    if not found or len({one.name for one in found}) < len(found):
        raise UnreadableError("it has no inputs, or two of one name")
    return found


def cells_by_feature(declared: Declared, names: Sequence[str] | None) -> dict[str, list[int]]:
    """Returns each feature's positions in an input's flat row. Columns of one name are one feature."""
    width, cells = declared.width, np.arange(math.prod(declared.shape))
    names = names or ([f"{declared.name}[{i}]" for i in range(width)] if width > 1 else [declared.name])
    if len(set(names)) == 1:
        return {names[0]: cells.tolist()}
    found: dict[str, list[int]] = defaultdict(list)
    for name, own in zip(names, np.moveaxis(cells.reshape(declared.shape), declared.axis, 0), strict=True):
        found[name] += own.ravel().tolist()
    return found


def make_input(builder: NetworkBuilder, declared: Declared, names: Sequence[str] | None) -> Batched:
    """Adds an `Input` for each feature, and joins them into the tensor that the graph takes."""
    dtype, cells = kind_of(declared.dtype), cells_by_feature(declared, names)
    if len(cells) == 1:
        return Batched(builder.column(ops.Input(next(iter(cells)), dtype), declared.shape), declared.dtype)
    # A series mostly comes as one array, whatever its variables are called.
    matrix = None if names and len(declared.shape) == 1 else declared.name
    node, columns = builder.scattered(cells, dtype, declared.shape, matrix)
    return Batched(node, declared.dtype, columns if len(cells) == len(columns) else None)
