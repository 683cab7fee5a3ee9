"""Reads a tensor that lies in one or more row-major blocks of bytes. Every format comes down to this."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.checksums import CRC32C, Crc
from tb_featimp.checkpoints.damage import damaged
from tb_featimp.checkpoints.reader import PartialChecksum, Visitor
from tb_featimp.files.folder import require_within
from tb_featimp.files.source import Source

CHUNK_BYTES = 2 << 20  # Small enough to stay in the processor's cache while it is worked on.
_REMOTE_CHUNK_BYTES = 8 << 20  # Larger, since each request costs a round trip.
# Reading across a gap of this size costs about as much as one more request.
_GAP_BYTES = 4 << 10
_REMOTE_GAP_BYTES = 256 << 10
_REMOTE_REQUESTS = 8


@dataclass(frozen=True)
class Box:
    """A block of a tensor's positions. A scalar counts as one row."""

    start: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls((0,) * len(shape or (1,)), shape or (1,))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(start, start + n) for start, n in zip(self.start, self.shape, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Piece:
    box: Box
    source: Source
    offset: int
    crc: int | None = None
    """Its own checksum, in formats that have one."""
    crc_kind: Crc = CRC32C


def tile_exactly(boxes: Sequence[Box], shape: tuple[int, ...]) -> bool:
    """Returns whether the boxes hold each position of the shape once."""
    whole = Box.whole(shape)
    if any(len(box.shape) != len(whole.shape) for box in boxes) or sum(b.size for b in boxes) != whole.size:
        return False
    if not all(
        0 <= s.start <= s.stop <= n for b in boxes for s, n in zip(b.slices, whole.shape, strict=True)
    ):
        return False
    starts = np.array([box.start for box in boxes])
    stops = starts + np.array([box.shape for box in boxes])
    return not any(
        (np.maximum(starts[:i], starts[i]) < np.minimum(stops[:i], stops[i])).all(axis=1).any()
        for i in range(1, len(boxes))
    )


class StoredTensor:
    def __init__(
        self, key: str, shape: tuple[int, ...], dtype: np.dtype[Any], pieces: Sequence[Piece]
    ) -> None:
        self.key, self.shape, self.dtype = key, shape or (1,), dtype
        self.pieces = [piece for piece in pieces if piece.box.size]
        self._width = math.prod(self.shape[1:])
        self._row_bytes = self._width * dtype.itemsize
        self.nbytes = self.shape[0] * self._row_bytes
        self._remote = any(piece.source.remote for piece in pieces)
        self._chunk_bytes = _REMOTE_CHUNK_BYTES if self._remote else CHUNK_BYTES
        require_within(f"One row of {key}", self._row_bytes, limits.MAX_WHOLE_TENSOR_BYTES)
        for piece in self.pieces:
            piece.source.require(piece.offset, piece.box.size * dtype.itemsize)

    def stream(self, start: int, stop: int, visit: Visitor) -> list[PartialChecksum]:
        if start >= stop or not self.nbytes:
            return []
        step = max(1, self._chunk_bytes // self._row_bytes)
        buffer = np.empty((min(step, stop - start), *self.shape[1:]), self.dtype)
        spans = [(index, piece.box.slices[0]) for index, piece in enumerate(self.pieces)]
        crcs: dict[int, int] = {}
        for first in range(start, stop, step):
            chunk = buffer[: stop - first]
            for index, span in spans:
                low, high = max(first, span.start), min(first + len(chunk), span.stop)
                if low < high:
                    piece = self.pieces[index]
                    raw = self._fill(piece, low - span.start, chunk[low - first : high - first])
                    if piece.crc is not None:
                        crcs[index] = piece.crc_kind.update(raw, crcs.get(index, 0))
            visit(first, self._matrix(chunk))
        return [self._receipt(index, start, stop, crc) for index, crc in crcs.items()]

    def verify(self, receipts: Sequence[PartialChecksum]) -> None:
        runs: dict[int, list[PartialChecksum]] = {}
        for receipt in sorted(receipts, key=lambda receipt: receipt.offset):
            runs.setdefault(receipt.piece, []).append(receipt)
        for index, piece in enumerate(self.pieces):
            if piece.crc is None:
                piece.source.verify()
            else:
                self._check(piece, piece.crc_kind.join((run.crc, run.length) for run in runs.get(index, ())))

    def read(self) -> Array:
        """Returns the whole tensor as a matrix, checked against its pieces' own checksums."""
        require_within(self.key, self.nbytes, limits.MAX_WHOLE_TENSOR_BYTES)
        result = np.empty(self.shape, self.dtype)
        for piece in self.pieces:
            raw = self._fill(piece, 0, result[piece.box.slices[0]])
            if piece.crc is None:
                piece.source.check_unchanged()
            else:
                self._check(piece, piece.crc_kind.update(raw, 0))
        return self._matrix(result)

    def gather(self, rows: Array) -> Array:
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.shape[0]:
            raise IndexError(f"{self.key} has no row {rows.min() if rows.min() < 0 else rows.max()}")
        if self.nbytes <= self._chunk_bytes // 4:  # Cheaper than picking rows, and checked.
            return self.read()[rows]
        wanted, order = np.unique(rows, return_inverse=True)
        result = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        for piece in self.pieces:
            span = piece.box.slices[0]
            low, high = np.searchsorted(wanted, [span.start, span.stop])
            if low < high:
                out = result[(slice(low, high), *piece.box.slices[1:])]
                self._pick(piece, wanted[low:high] - span.start, out)
        return self._matrix(result)[order]

    def _check(self, piece: Piece, crc: int) -> None:
        if crc != piece.crc:
            piece.source.check_unchanged()  # A file that was rewritten is not a damaged one.
            raise damaged(piece.source.name, f"the checksum of {self.key} does not match")

    def _pick(self, piece: Piece, rows: Array, out: Array) -> None:
        row_bytes = self._piece_row_bytes(piece)

        def fetch(run: slice) -> None:
            first, last = int(rows[run.start]), int(rows[run.stop - 1])
            block = np.empty((last + 1 - first, *piece.box.shape[1:]), self.dtype)
            piece.source.read_into(piece.offset + first * row_bytes, _bytes_of(block))
            out[run] = block if len(block) == run.stop - run.start else block[rows[run] - first]

        if self._remote:
            with ThreadPoolExecutor(_REMOTE_REQUESTS) as pool:
                list(pool.map(fetch, self._runs(rows * row_bytes, row_bytes + _REMOTE_GAP_BYTES)))
        else:
            for run in self._runs(rows * row_bytes, row_bytes + _GAP_BYTES):
                fetch(run)
        piece.source.check_unchanged()

    def _runs(self, offsets: Array, reach: int) -> Iterator[slice]:
        """Splits sorted offsets where they lie far apart, and so that no run outgrows a chunk."""
        apart = (np.diff(offsets) > reach) | (np.diff(offsets // self._chunk_bytes) > 0)
        cuts = (np.flatnonzero(apart) + 1).tolist()
        return map(slice, [0, *cuts], [*cuts, len(offsets)])

    def _fill(self, piece: Piece, first_row: int, rows: Array) -> memoryview:
        """Fills the piece's columns of `rows`, and returns the bytes as they were stored."""
        full_width = piece.box.shape[1:] == self.shape[1:]
        block = rows if full_width else np.empty((len(rows), *piece.box.shape[1:]), self.dtype)
        raw = _bytes_of(block)
        piece.source.read_into(piece.offset + first_row * self._piece_row_bytes(piece), raw)
        if not full_width:
            rows[(slice(None), *piece.box.slices[1:])] = block
        return raw

    def _receipt(self, index: int, start: int, stop: int, crc: int) -> PartialChecksum:
        span, row_bytes = self.pieces[index].box.slices[0], self._piece_row_bytes(self.pieces[index])
        low, high = max(start, span.start), min(stop, span.stop)
        return PartialChecksum(index, (low - span.start) * row_bytes, (high - low) * row_bytes, crc)

    def _piece_row_bytes(self, piece: Piece) -> int:
        return math.prod(piece.box.shape[1:]) * self.dtype.itemsize

    def _matrix(self, rows: Array) -> Array:
        matrix = rows.reshape(len(rows), self._width)
        return matrix if self.dtype.isnative else matrix.astype(self.dtype.newbyteorder("="))


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
