"""The TFRecord framing of event files: length, its checksum, payload, its checksum."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from fastcrc import crc32

from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.limits import MAX_GRAPH_BYTES

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")


@dataclass(frozen=True)
class Record:
    """Where a payload lies in its file."""

    offset: int
    length: int

    @property
    def end(self) -> int:
        return self.offset + self.length + _FOOTER.size


def locate_records(file: BinaryIO, start: int, size: int) -> Iterator[Record]:
    """Yields the whole records from `start` on. One that is cut short is still being written."""
    while start + _HEADER.size <= size:
        file.seek(start)
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            return
        length, checksum = _HEADER.unpack(header)
        _check(header[:8], checksum, start)
        if length > MAX_GRAPH_BYTES:
            raise LimitError(f"The record at byte {start:,} is over the limit of {MAX_GRAPH_BYTES:,} bytes.")
        record = Record(start + _HEADER.size, length)
        if record.end > size:
            return
        yield record
        start = record.end


def read_record(file: BinaryIO, record: Record) -> bytes:
    file.seek(record.offset)
    payload, footer = file.read(record.length), file.read(_FOOTER.size)
    _check(payload, _FOOTER.unpack(footer)[0] if len(footer) == _FOOTER.size else None, record.offset)
    return payload


def _check(data: bytes, stored: int | None, offset: int) -> None:
    crc = crc32.iscsi(data)
    if stored != (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF:
        raise UnreadableError(f"The record at byte {offset:,} fails its checksum.")
