"""The fields that we read of TensorFlow's checkpoint messages.

Numbers are those of tensor_bundle.proto, saved_tensor_slice.proto, tensor.proto and saved_model.proto.
"""

from typing import Any

from tb_featimp.checkpoints.schemas import Schema, message_classes

_SCHEMA: Schema = {
    "Dim": {"size": (1, "int64")},
    "Shape": {"dim": (2, ["Dim"])},
    "Extent": {"start": (1, "int64"), "length": (2, "int64")},
    "Slice": {"extent": (1, ["Extent"])},
    "Versions": {"min_consumer": (2, "int32")},
    "BundleHeader": {"num_shards": (1, "int32"), "big_endian": (2, "bool"), "version": (3, "Versions")},
    "BundleEntry": {
        "dtype": (1, "int32"),
        "shape": (2, "Shape"),
        "shard_id": (3, "int32"),
        "offset": (4, "int64"),
        "size": (5, "int64"),
        "crc32c": (6, "fixed32"),
        "slices": (7, ["Slice"]),
    },
    "SliceMeta": {
        "name": (1, "bytes"),
        "shape": (2, "Shape"),
        "dtype": (3, "int32"),
        "slices": (4, ["Slice"]),
    },
    "SlicesMeta": {"tensor": (1, ["SliceMeta"])},
    "Values": {
        "float32": (5, ["float"]),
        "float64": (6, ["double"]),
        "int32": (7, ["int32"]),
        "string": (8, ["bytes"]),
        "complex64": (9, ["float"]),
        "int64": (10, ["int64"]),
        "bool": (11, ["bool"]),
        "complex128": (12, ["double"]),
        "float16": (13, ["int32"]),
        "uint32": (16, ["uint32"]),
        "uint64": (17, ["uint64"]),
    },
    "SavedSlice": {"values": (3, "Values")},
    "SavedSlices": {"meta": (1, "SlicesMeta"), "data": (2, "SavedSlice")},
    "MetaInfo": {"tags": (4, ["bytes"])},
    "MetaGraph": {"info": (1, "MetaInfo")},
    "SavedModel": {"meta_graphs": (2, ["bytes"])},
}
_CLASSES = message_classes(_SCHEMA)


def parse(message: str, data: bytes) -> Any:
    return _CLASSES[message].FromString(data)
