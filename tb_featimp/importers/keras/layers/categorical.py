"""Preprocessing layers that turn values into category ids, and ids into indicators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import LimitError
from tb_featimp.importers.keras.call import Call, UnsupportedError
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.limits import MAX_ROW_WIDTH, MAX_VOCABULARY_WORDS
from tb_featimp.network import ops
from tb_featimp.network.ops.base import Word

# TensorFlow 2.3 to 2.5 write this into the config of a layer that has no salt.
_NO_SALT = [0xDECAFCAFFE, 0xDECAFCAFFE]


def lookup(call: Call) -> int:
    if call.get("invert") or call.get("salt"):
        raise UnsupportedError
    is_text = call.layer.kind == "StringLookup"
    values = call.cast(call.input, "string" if is_text else "int")
    table = _table(call, is_text)
    if table is None:
        size = call.get("vocabulary_size")
        ids = call.opaque(
            ops.Opaque("keras", MISSING_VOCABULARY, categories=size and int(size)), [values], "int"
        )
    else:
        ids, size = call.add(table, values), table.categories
    if call.get("output_mode", "int") == "int":
        return ids
    if size is None:
        raise UnsupportedError
    encoded = _encoded(call, ids, size)
    spare = call["max_tokens"] - size if call.get("pad_to_max_tokens") else 0
    if spare > 0:
        *steps, _ = call.shape(encoded)
        zeros = np.zeros([*(size or 1 for size in steps), min(spare, MAX_ROW_WIDTH)], np.float32)
        encoded = call.add(ops.Concat(), encoded, call.shop.builder.constant(zeros))
    if call["output_mode"] in ("tf_idf", "tf-idf"):
        if len(call.layer.place.variables(["idf_weights"])) != 1:
            raise UnsupportedError
        return call.combine("multiply", encoded, call.parameter(call.variables("idf_weights")["idf_weights"]))
    return encoded


def hashing(call: Call) -> int:
    buckets = _positive(call["num_bins"])
    if call.get("salt") in (None, _NO_SALT):
        ids = call.add(ops.Hash(buckets, call.get("mask_value")), call.input)
    else:
        salted = ops.Opaque(
            "keras", "Hashing with a salt", call.layer.recipe(output_mode="int"), categories=buckets
        )
        ids = call.opaque(salted, [call.input], "int")
    return _encoded(call, ids, buckets)


def hashed_crossing(call: Call) -> int:
    ids = call.add(ops.Cross(_positive(call["num_bins"])), *call.inputs)
    if not call.shape(call.inputs[0]):
        ids = call.add(ops.Reshape(()), ids)
    return _encoded(call, ids, call["num_bins"])


def discretization(call: Call) -> int:
    edges, place = call.get("bin_boundaries", call.get("bins")), call.layer.place
    # TensorFlow 2.4 and 2.5 keep the edges in a variable that ends in infinity, and count an edge downwards.
    stored = [key for key in place.variables(["bins"]) if len(call.shop.reader.tensors[key].shape) == 1]
    if stored:
        edges = call.shop.reader.read(call.variables("bins")["bins"])[:-1]
    elif place.variables(["summary"]):
        summary = call.shop.reader.read(call.variables("summary")["summary"])
        edges = _adapted_edges(summary, _positive(call["num_bins"]))
    if edges is None:
        raise UnsupportedError
    buckets = ops.Bucketize(tuple(map(float, edges)), includes_upper=bool(stored))
    return _encoded(call, call.add(buckets, call.input), buckets.categories)


def category_encoding(call: Call) -> int:
    if len(call.tensors) > 1:
        raise UnsupportedError
    return _encoded(call, call.cast(call.input, "int"), call.get("num_tokens", call.get("max_tokens")))


def vocabulary_file(call: Call, path: str) -> list[str] | None:
    text = call.shop.reader.asset(path)
    if text is None:
        return None
    return text.decode(errors="surrogateescape").replace("\r\n", "\n").removesuffix("\n").split("\n")


def numbered_words(words: Sequence[Word], first: int) -> dict[Word, int]:
    if len(words) > MAX_VOCABULARY_WORDS:
        raise LimitError(f"a vocabulary has more than {MAX_VOCABULARY_WORDS:,} words")
    return {word: i for i, word in enumerate(words, first)}


def _adapted_edges(summary: Array, buckets: int) -> Array:
    """Later releases of Keras 2 save only a weighted sample of the data, whose quantiles are the edges."""
    values, weights = summary
    if buckets > MAX_ROW_WIDTH:
        raise UnsupportedError
    if len(values) < buckets:
        return np.asarray(values[:-1])
    shares, step = weights.cumsum(), 1 / buckets
    edges = np.interp(step + np.arange(0, 1, step), shares / shares[-1], values)
    return np.asarray(edges[:-1], np.float32)


def _encoded(call: Call, ids: int, depth: int) -> int:
    mode = call.get("output_mode", "int")
    if mode == "int":
        return ids
    shape, depth = call.shape(ids), _positive(depth)
    if mode == "one_hot":
        single = call.add(ops.Index((..., 0)), ids) if len(shape) > 1 and shape[-1] == 1 else ids
        return call.add(ops.OneHot(depth, "any" if shape == (1,) else None), single)
    if len(shape) > 1:
        raise UnsupportedError
    return call.add(ops.OneHot(depth, "any" if mode in ("multi_hot", "binary") else "count"), ids)


def _table(call: Call, is_text: bool) -> ops.Lookup | None:
    """None where the files do not hold the vocabulary that the layer was trained with."""
    given = call.get("vocabulary")
    words: Sequence[Any] | None = vocabulary_file(call, given) if isinstance(given, str) else given
    if words is None:
        words = call.layer.place.vocabulary()
    if words is None:
        return None
    mask, oov = call.get("mask_token", call.get("mask_value")), call.get("oov_token", call.get("oov_value"))
    masks_id = mask is not None and call.get("output_mode", "int") == "int"
    unknown = range(masks_id, masks_id + int(call.get("num_oov_indices", 1)))
    plain: list[Any] = [word for word in map(str if is_text else int, words) if word not in (mask, oov)]
    if (
        call.get("vocabulary_size") not in (None, unknown.stop + len(plain))
        or unknown.stop > MAX_VOCABULARY_WORDS
    ):
        return None
    ids = numbered_words(plain, unknown.stop)
    if mask is not None:
        ids[mask] = 0 if masks_id else -1
    return ops.Lookup(ids, unknown, "hash" if is_text or call.get("oov_method") == "farmhash" else "modulo")


def _positive(count: Any) -> int:
    if int(count) < 1:
        raise UnsupportedError
    return int(count)
