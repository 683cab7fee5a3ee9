"""What V1 and V2 checkpoints share: types, step variables and the graphs saved beside them."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tb_featimp import limits
from tb_featimp.checkpoints.damage import parsing
from tb_featimp.checkpoints.file_reader import FileReader, checked_shape, numpy_dtype
from tb_featimp.checkpoints.reader import RecordName, TensorInfo
from tb_featimp.results.report import StepUnit

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
SHARD_SUFFIX = re.compile(r"-(\d{5})-of-(\d{5})$")
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"

# In the order of the DataType enum in types.proto.
_DTYPES = (
    *("invalid", "float32", "float64", "int32", "uint8", "int16", "int8", "string", "complex64", "int64"),
    *("bool", "qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128"),
    *("float16", "resource", "variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn"),
    *("float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz", "int4", "uint4", "int2", "uint2"),
    "float4_e2m1fn",
)
_NOT_ARRAYS = frozenset({"invalid", "unknown", "string", "resource", "variant"})
_STEP = re.compile(r"(?:^|/)_?(global_?step|step)$", re.IGNORECASE)
_OPTIMIZER = re.compile(r"optim|(?:^|[/_])opt(?:[/_]|$)|adam|adagrad|rmsprop|ftrl|sgd", re.IGNORECASE)
_TRAINING_STATE = re.compile(r"\.OPTIMIZER_SLOT|optimizer/(?!_trainable_variables/)|metrics/")


class TensorFlowReader(FileReader):
    def record(self, name: RecordName) -> bytes | None:
        if name == "meta_graph":
            return self._read_if_present(SHARD_SUFFIX.sub("", self.path) + ".meta", limits.MAX_GRAPH_BYTES)
        if name == "graph_text":
            path = posixpath.join(posixpath.dirname(self.path), "graph.pbtxt")
            return self._read_if_present(path, limits.MAX_GRAPH_BYTES)
        return None

    def structural_keys(self) -> Iterable[str]:
        if OBJECT_GRAPH in self.tensors:
            return (key for key in self.tensors if key.endswith(_VALUE) and not _TRAINING_STATE.search(key))
        # A slot is named after its weight: "dense/kernel/Adam".
        return (key for key in self.tensors if posixpath.dirname(key) not in self.tensors)

    def usual_unit(self) -> StepUnit:
        return "step"

    def stored_step(self) -> int | None:
        found = []
        for key in self.tensors:
            name = key.removesuffix(_VALUE)
            if match := _STEP.search(name):
                is_global = len(match[1]) > len("step")
                # Deep in a model, a plain `step` is some layer's own counter.
                if is_global or (name.count("/") <= 1 and not _OPTIMIZER.search(name)):
                    found.append((not is_global, name.count("/"), key))
        return next((step for *_, key in sorted(found) if (step := self._counter(key)) is not None), None)

    def saves(self) -> int | None:
        return self._counter("save_counter" + _VALUE)

    def _counter(self, key: str) -> int | None:
        info = self.tensors.get(key)
        if info is None or info.size != 1 or not info.dtype.startswith(("int", "uint", "float")):
            return None
        value = self.read(key).item()
        return int(value) if 0 <= value < 1 << 53 and value == int(value) else None

    def _dtype(self, key: str) -> np.dtype[Any]:
        name = self.tensors[key].dtype
        if name in _NOT_ARRAYS:
            raise self._no_numbers(key)
        return numpy_dtype(name.removeprefix("q"))


def tensor_info(file: str, key: str, header: Any) -> TensorInfo:
    dtype = _DTYPES[header.dtype] if 0 <= header.dtype < len(_DTYPES) else "unknown"
    shape = checked_shape(file, key, (dim.size for dim in header.shape.dim))
    return TensorInfo(shape, dtype, dtype not in _NOT_ARRAYS and not dtype.startswith("complex"))


def parsing_messages(name: str) -> AbstractContextManager[None]:
    return parsing(name, DecodeError)
