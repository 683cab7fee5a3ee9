"""Preprocessing layers that turn values into category ids, and ids into indicators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import LayerCall
from tb_featimp.importers.keras.config import (
    PositiveInt,
)
from tb_featimp.importers.keras.vocabulary import as_words, saved_words, words_in_file
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.limits import MAX_ROW_WIDTH, MAX_VOCABULARY_WORDS
from tb_featimp.network import ops
from tb_featimp.network.ops.base import Word

# TensorFlow 2.3 to 2.5 write this into the config of a layer that has no salt.
_NO_SALT = [0xDECAFCAFFE, 0xDECAFCAFFE]
_MODES = ("int", "one_hot", "multi_hot", "binary", "count", "tf_idf", "tf-idf")


def lookup(call: LayerCall) -> int:
    if call.setting("invert", bool, False) or call.setting("salt", object, None):
        raise UnsupportedError
    is_text = call.layer.kind == "StringLookup"
    values = call.cast(call.input, "string" if is_text else "int")
    table = _table(call, is_text)
    if table is None:
        size = call.setting("vocabulary_size", int, 0) or None
        ids = call.opaque(ops.Opaque("keras", MISSING_VOCABULARY, categories=size), [values], "int")
    else:
        ids, size = call.add(table, values), table.categories
    if _mode(call) == "int":
        return ids
    if size is None:
        raise UnsupportedError
    encoded = _encoded(call, ids, size)
    spare = (
        call.setting("max_tokens", PositiveInt) - size
        if call.setting("pad_to_max_tokens", bool, False)
        else 0
    )
    if spare > 0:
        *steps, _ = call.shape(encoded)
        zeros = np.zeros([*(size or 1 for size in steps), min(spare, MAX_ROW_WIDTH)], np.float32)
        encoded = call.add(ops.Concat(), encoded, call.context.builder.constant(zeros))
    if _mode(call) in ("tf_idf", "tf-idf"):
        if len(call.layer.state.variables(["idf_weights"])) != 1:
            raise UnsupportedError
        return call.combine("multiply", encoded, call.parameter(call.variables("idf_weights")["idf_weights"]))
    return encoded


def hashing(call: LayerCall) -> int:
    buckets = call.setting("num_bins", PositiveInt)
    if call.setting("salt", object, None) in (None, _NO_SALT):
        ids = call.add(ops.Hash(buckets, call.setting("mask_value", str | int, None)), call.input)
    else:
        salted = ops.Opaque(
            "keras",
            "Hashing with a salt",
            call.layer.recipe(output_mode="int", dtype="int64", sparse=False),
            categories=buckets,
        )
        ids = call.opaque(salted, [call.input], "int")
    return _encoded(call, ids, buckets)


def hashed_crossing(call: LayerCall) -> int:
    ids = call.add(ops.Cross(call.setting("num_bins", PositiveInt)), *call.inputs)
    if not call.shape(call.inputs[0]):
        ids = call.add(ops.Reshape(()), ids)
    return _encoded(call, ids, call.setting("num_bins", PositiveInt))


def discretization(call: LayerCall) -> int:
    edges, state = _renamed(call, "bin_boundaries", "bins", list[float] | int), call.layer.state
    # TensorFlow 2.4 and 2.5 keep the edges in a variable that ends in infinity, and count an edge downwards.
    stored = [key for key in state.variables(["bins"]) if len(call.context.reader.tensors[key].shape) == 1]
    if stored:
        edges = call.values(call.variables("bins")["bins"])[:-1].tolist()
    elif state.variables(["summary"]):
        summary = call.values(call.variables("summary")["summary"])
        edges = _adapted_edges(summary, call.setting("num_bins", PositiveInt)).tolist()
    if not isinstance(edges, list):
        raise UnsupportedError
    buckets = ops.Bucketize(tuple(map(float, edges)), includes_upper=bool(stored))
    return _encoded(call, call.add(buckets, call.input), buckets.categories)


def category_encoding(call: LayerCall) -> int:
    if len(call.tensors) > 1:
        raise UnsupportedError
    return _encoded(
        call, call.cast(call.input, "int"), _renamed(call, "num_tokens", "max_tokens", PositiveInt)
    )


def _mode(call: LayerCall) -> str:
    mode = call.setting("output_mode", str, "int")
    if mode not in _MODES:
        raise UnsupportedError
    return mode


def _renamed(call: LayerCall, name: str, old_name: str, kind: object) -> Any:
    """Returns a setting that had another name in the experimental layers, or None."""
    return call.setting(name, kind, call.setting(old_name, kind, None))


def _adapted_edges(summary: Array, buckets: int) -> Array:
    """Returns the edges of an adapted discretization.

    Later releases of Keras 2 save only a weighted sample of the data, whose quantiles are the edges.
    """
    if buckets > MAX_ROW_WIDTH or summary.ndim != 2 or len(summary) != 2:
        raise UnsupportedError
    values, weights = summary
    if len(values) < buckets:
        return np.asarray(values[:-1])
    shares, step = weights.cumsum(), 1 / buckets
    edges = np.interp(step + np.arange(0, 1, step), shares / shares[-1], values)
    return np.asarray(edges[:-1], np.float32)


def _encoded(call: LayerCall, ids: int, depth: int | None) -> int:
    mode = _mode(call)
    if mode == "int":
        return ids
    if depth is None or depth < 1:
        raise UnsupportedError
    shape = call.shape(ids)
    if mode == "one_hot":
        single = call.add(ops.Index((..., 0)), ids) if len(shape) > 1 and shape[-1] == 1 else ids
        return call.add(ops.OneHot(depth, "any" if shape == (1,) else None), single)
    if len(shape) > 1:
        raise UnsupportedError
    return call.add(ops.OneHot(depth, "any" if mode in ("multi_hot", "binary") else "count"), ids)


def _table(call: LayerCall, is_text: bool) -> ops.Lookup | None:
    """Returns None where the files do not hold the vocabulary that the layer was trained with."""
    given = call.setting("vocabulary", str | list[str | int], None)
    words: Sequence[Word] | None = words_in_file(call, given) if isinstance(given, str) else given
    if words is None:
        words = saved_words(call)
    if words is None:
        return None
    mask, oov = (_renamed(call, f"{name}_token", f"{name}_value", str | int) for name in ("mask", "oov"))
    masks_id = mask is not None and _mode(call) == "int"
    unknown = range(masks_id, masks_id + max(call.setting("num_oov_indices", int, 1), 0))
    plain = [word for word in as_words(words, is_text) if word not in (mask, oov)]
    size = call.setting("vocabulary_size", int, None)
    if size not in (None, unknown.stop + len(plain)) or unknown.stop > MAX_VOCABULARY_WORDS:
        return None
    ids = {word: i for i, word in enumerate(plain, unknown.stop)}
    if mask is not None:
        ids[mask] = 0 if masks_id else -1
    hashes = is_text or call.setting("oov_method", str, "") == "farmhash"
    return ops.Lookup(ids, unknown, "hash" if hashes else "modulo")
