"""Decodes the summary values of TensorFlow 1 and 2 into one form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from tensorboard.compat.proto import types_pb2

from tb_featimp.arrays import Array
from tb_featimp.errors import UnreadableError
from tb_featimp.results.report import SummaryKind
from tb_featimp.results.statistics import Histogram
from tb_featimp.summaries import PLUGIN_NAME

SeriesKind: TypeAlias = SummaryKind | Literal["importance", "keras_config", "traced_graph"]
Blob: TypeAlias = Callable[[], bytes]

PLUGINS: dict[SeriesKind, str] = {
    "scalar": "scalars",
    "histogram": "histograms",
    "text": "text",
    "image": "images",
    "audio": "audio",
    "importance": PLUGIN_NAME,
    "keras_config": "graph_keras_model",
    "traced_graph": "graph_run_metadata_graph",
}
KINDS_BY_PLUGIN = {plugin: kind for kind, plugin in PLUGINS.items()}
KINDS_BY_FIELD: dict[str, SeriesKind] = {
    "simple_value": "scalar",
    "histo": "histogram",
    "image": "image",
    "audio": "audio",
}

_NUMBERS = {
    types_pb2.DT_FLOAT: ("<f4", "float_val"),
    types_pb2.DT_DOUBLE: ("<f8", "double_val"),
    types_pb2.DT_INT32: ("<i4", "int_val"),
    types_pb2.DT_INT64: ("<i8", "int64_val"),
    types_pb2.DT_UINT8: ("u1", "int_val"),
}


@dataclass(frozen=True)
class Datum:
    """One step of a series: a number, rows of (left, right, count), strings, or else media to fetch."""

    step: int
    value: Array
    blobs: tuple[Blob, ...] = ()


def decode_value(value: Any, kind: SeriesKind) -> Array:
    """Returns a `Summary.Value` as an array; for images and audio, of the encoded files."""
    field = value.WhichOneof("value")
    if field == "simple_value":
        return np.array(value.simple_value)
    if field == "histo":
        return _old_buckets(value.histo)
    if field in ("image", "audio"):
        encoded = value.image.encoded_image_string or value.audio.encoded_audio_string
        return np.array([encoded], object)
    array = _decode_tensor(value.tensor)
    if kind == "image":
        return array.ravel()[2:]  # Width and height come first.
    return array[:, 0] if kind == "audio" and array.ndim == 2 else array


def as_histogram(buckets: Array) -> Histogram | None:
    """Returns logged buckets as a histogram, or None for the empty ones that a NaN leaves."""
    if buckets.ndim != 2 or buckets.shape[1] != 3 or buckets.dtype.kind != "f":
        return None
    filled = np.flatnonzero(buckets[:, 2] > 0)
    if not len(filled):
        return None
    buckets = buckets[filled[0] : filled[-1] + 1].astype(np.float64)
    if not np.isfinite(buckets).all():
        return None
    edges = np.maximum.accumulate(np.append(buckets[0, 0], buckets[:, 1]))
    if edges[0] == edges[-1]:
        margin = abs(float(edges[0])) * 1e-6 or 1e-6
        return Histogram((float(edges[0]) - margin, float(edges[0]) + margin), (round(buckets[:, 2].sum()),))
    return Histogram(tuple(edges.tolist()), tuple(map(round, buckets[:, 2].tolist())))


def _old_buckets(histogram: Any) -> Array:
    """Returns TensorFlow 1's buckets, which have right edges alone, the outer ones far out."""
    rights = np.clip(histogram.bucket_limit, histogram.min, histogram.max)
    if len(rights) != len(histogram.bucket) or not len(rights):
        return np.empty((0, 3))
    return np.column_stack([np.append(histogram.min, rights[:-1]), rights, histogram.bucket])


def _decode_tensor(tensor: Any) -> Array:
    # TensorBoard's own decoder takes most of a second to import.
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    try:
        if tensor.dtype == types_pb2.DT_STRING:
            return np.array(list(tensor.string_val), object).reshape(shape)
        dtype, field = _NUMBERS[tensor.dtype]
        if tensor.tensor_content:
            return np.frombuffer(tensor.tensor_content, dtype).reshape(shape)
        return np.array(getattr(tensor, field), dtype).reshape(shape)
    except (KeyError, ValueError) as error:
        raise UnreadableError("A summary holds a tensor of an unexpected type or size.") from error
