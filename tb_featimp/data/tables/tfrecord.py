"""TFRecord files of `tf.Example`, read without TensorFlow."""

import io
import sys
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import IO, Any, BinaryIO, cast

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from tb_featimp.arrays import Array
from tb_featimp.data.tables.table import CHUNK_ROWS, Opener, Table, numbered, objects
from tb_featimp.errors import UnreadableError
from tb_featimp.summaries.records import locate_records, read_record

# The wire format of tensorflow/core/example, flattened: a map is a list of entries.
_SCHEMA = """
name: "example.proto"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features" field { name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" } }
message_type { name: "Feature"
  field { name: "texts" number: 1 type_name: "Texts" }
  field { name: "floats" number: 2 type_name: "Floats" }
  field { name: "integers" number: 3 type_name: "Integers" } }
message_type { name: "Texts" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
"""
_NOT_EXAMPLES = "its records are not tf.Example messages"


def is_tfrecord(head: bytes) -> bool:
    try:
        return next(locate_records(io.BytesIO(head), 0, sys.maxsize), None) is not None
    except UnreadableError:
        return False


def read_tfrecord(name: str, open_file: Opener) -> Table:
    with open_file() as file:
        columns = sorted({column for row in islice(_examples(file), CHUNK_ROWS) for column in row})
    if not columns:
        raise ValueError(_NOT_EXAMPLES)

    def batches() -> Iterator[dict[str, Array]]:
        with open_file() as file:
            examples = _examples(file)
            while rows := list(islice(examples, CHUNK_ROWS)):
                yield {column: objects(row.get(column) for row in rows) for column in columns}

    return Table(name, tuple(columns), lambda: numbered(batches()), "records")


def _examples(file: IO[bytes]) -> Iterator[dict[str, list[Any]]]:
    stream, end = cast(BinaryIO, file), 0
    try:
        for record in locate_records(stream, 0, sys.maxsize):
            entries = _example_class().FromString(read_record(stream, record)).features.entries
            yield {entry.key: _values(entry.feature) for entry in entries}
            end = record.end
    except UnreadableError as error:
        raise ValueError(str(error)) from error
    except DecodeError as error:
        raise ValueError(_NOT_EXAMPLES) from error
    if file.tell() > end:
        raise ValueError("its last record is cut short")


def _values(feature: Any) -> list[Any]:
    return [*feature.texts.value, *feature.floats.value, *feature.integers.value]


@cache
def _example_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
