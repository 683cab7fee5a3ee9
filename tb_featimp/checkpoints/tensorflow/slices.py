"""The parts of a partitioned variable, and the table keys under which they are saved."""

import re
from collections.abc import Sequence
from typing import Any

from tb_featimp import limits
from tb_featimp.checkpoints.pieces import Box, tile_exactly
from tb_featimp.errors import LimitError, UnreadableError

_FULL = -1


def slice_boxes(file: str, key: str, shape: tuple[int, ...], slices: Sequence[Any]) -> list[Box]:
    """Raises unless the slices make up the whole tensor."""
    if len(slices) > limits.MAX_SLICES:
        raise LimitError(
            f"{key} in {file} has over {limits.MAX_SLICES:,} slices. Save it in fewer partitions."
        )
    boxes = []
    for saved in slices:
        extents = list(zip(_extents(saved), shape, strict=True))
        starts = tuple(start for (start, _), _ in extents)
        sizes = tuple(size if length == _FULL else length for (_, length), size in extents)
        boxes.append(Box(starts, sizes) if shape else Box.whole(shape))
    if not tile_exactly(boxes, shape):
        raise UnreadableError(
            f"The slices of {key} in {file} do not make up the whole variable. Save all of its partitions."
        )
    return boxes


def slice_key(name: bytes, saved: Any) -> bytes:
    """Returns TensorFlow's order-preserving code for (0, name, rank, start and length of each axis)."""
    escaped = re.sub(b"[\x00\xff]", lambda byte: byte[0] + bytes([byte[0][0] ^ 0xFF]), name)
    extents = _extents(saved)
    rank = bytes([1, len(extents)]) if extents else b"\x00"
    return b"\x00" + escaped + b"\x00\x01" + rank + b"".join(_signed(n) for pair in extents for n in pair)


def _extents(saved: Any) -> list[tuple[int, int]]:
    return [(e.start, e.length if e.HasField("length") else _FULL) for e in saved.extent]


def _signed(number: int) -> bytes:
    """Encodes a number as two's complement in n bytes, with the top n bits flipped."""
    n = max(number, ~number).bit_length() // 7 + 1
    return ((number & (1 << 8 * n) - 1) ^ ((1 << n) - 1 << 7 * n)).to_bytes(n, "big")
