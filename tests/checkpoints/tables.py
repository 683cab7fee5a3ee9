"""Rewrites a table with valid checksums, to make files that TensorFlow no longer writes or never would."""

import struct

import pyarrow as pa
from fastcrc import crc32

from tb_featimp.checkpoints.tensorflow.table import SortedTable
from tb_featimp.files.source import MemorySource


def read_table(path):
    return dict(SortedTable(MemorySource(path.name, path.read_bytes())).items())


def write_table(path, entries, snappy=False):
    file = bytearray()

    def add_block(items):
        block = b"".join(_varints(0, len(key), len(value)) + key + value for key, value in items)
        block += struct.pack("<II", 0, 1)
        block = pa.compress(block, "snappy", asbytes=True) if snappy else block
        handle, crc = _varints(len(file), len(block)), crc32.iscsi(block + bytes([snappy]))
        file.extend(block + struct.pack("<BI", snappy, (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF))
        return handle

    data = add_block(sorted(entries.items()))
    footer = add_block([]) + add_block([(max(entries), data)])
    path.write_bytes(file + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57))


def _varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 0x7F:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)
