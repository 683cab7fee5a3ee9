"""`DenseFeatures` and the feature columns that it is made of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_featimp.importers.keras.call import Call, Columns, UnsupportedError
from tb_featimp.importers.keras.config import Json, dtype_named
from tb_featimp.importers.keras.layers.categorical import numbered_words, vocabulary_file
from tb_featimp.importers.keras.layers.merging import join
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.network import ops

_SUFFIXES = {"BucketizedColumn": "bucketized", "EmbeddingColumn": "embedding", "IndicatorColumn": "indicator"}


@dataclass(frozen=True)
class _Ids:
    node: int
    categories: int
    weights: tuple[int, ...] = ()


def dense_features(call: Call) -> int:
    columns = sorted(call["feature_columns"], key=_name)
    embedded = [column for column in columns if column["class_name"] == "EmbeddingColumn"]
    embedded.sort(key=lambda column: not column["config"].get("trainable", True))
    call.variables(*(_table_name(column) for column in embedded))
    # A cross names raw columns without their types, so let the other columns declare them first.
    for column in columns:
        for source in _sources(column):
            _raw(call, source)
    return join(call, [call.add(ops.Reshape((-1,)), _dense(call, column)) for column in columns])


def _dense(call: Call, column: Json) -> int:
    kind, config = column["class_name"], column["config"]
    if kind == "NumericColumn":
        return _number(call, column)
    if kind == "BucketizedColumn":
        return call.add(ops.OneHot(len(config["boundaries"]) + 1), _buckets(call, config))
    if kind not in ("EmbeddingColumn", "IndicatorColumn"):
        raise UnsupportedError
    ids = _ids(call, config["categorical_column"])
    if kind == "EmbeddingColumn":
        table = call.layer.variables[_table_name(column)]
        call.expect(table, ids.categories, config["dimension"])
        if config["combiner"] not in ("sum", "mean", "sqrtn"):
            raise UnsupportedError
        longest = config.get("max_norm") and float(config["max_norm"])
        return call.add(ops.Embed(table, config["combiner"], max_norm=longest), ids.node, *ids.weights)
    return call.add(ops.OneHot(ids.categories, "count"), ids.node, *ids.weights)


def _ids(call: Call, column: Json) -> _Ids:
    kind, config = column["class_name"], column["config"]
    if kind == "WeightedCategoricalColumn":
        ids = _ids(call, config["categorical_column"])
        weights = call.column(config["weight_feature_key"], "float", call.shape(ids.node))
        return _Ids(ids.node, ids.categories, (call.cast(weights, "float"),))
    if kind == "CrossedColumn":
        return _Ids(_cross(call, column), config["hash_bucket_size"])
    if kind == "BucketizedColumn":
        buckets, each = _buckets(call, config), len(config["boundaries"]) + 1
        width = config["source_column"]["config"]["shape"][0]
        if width > 1:
            buckets = call.combine(
                "add", buckets, call.constant(each * np.arange(call.shape(buckets)[0] or 1))
            )
        return _Ids(buckets, each * width)
    raw = _raw(call, column)
    if kind == "IdentityCategoricalColumn":
        return _Ids(_identity(call, raw, config), config["number_buckets"])
    values = call.add(ops.Ignore("" if call.dtype(raw) == "string" else -1), raw)
    if kind == "HashedCategoricalColumn":
        return _Ids(call.add(ops.Hash(config["hash_bucket_size"]), values), config["hash_bucket_size"])
    if kind not in ("VocabularyListCategoricalColumn", "VocabularyFileCategoricalColumn"):
        raise UnsupportedError
    return _looked_up(call, values, config)


def _looked_up(call: Call, values: int, config: Json) -> _Ids:
    words: Any = config.get("vocabulary_list") or vocabulary_file(call, config["vocabulary_file"])
    size = int(config.get("vocabulary_size") or len(words))
    unknown = range(size, size + config["num_oov_buckets"])
    if words is None or len(words) < size:
        missing = ops.Opaque("keras", MISSING_VOCABULARY, categories=unknown.stop)
        return _Ids(call.opaque(missing, [values], "int"), unknown.stop)
    words = list(map(str if call.dtype(values) == "string" else int, words[:size]))
    default = -1 if config["default_value"] is None else int(config["default_value"])
    return _Ids(
        call.add(ops.Lookup(numbered_words(words, 0), unknown, default=default), values), unknown.stop
    )


def _identity(call: Call, raw: int, config: Json) -> int:
    if config["default_value"] is None:
        return raw
    too_low = call.combine(
        "and",
        call.combine("less", raw, call.constant(-1)),
        call.combine("greater", raw, call.constant(ops.ABSENT)),
    )
    too_high = call.combine("greater_equal", raw, call.constant(config["number_buckets"]))
    return call.add(
        ops.Select(), call.combine("or", too_low, too_high), call.constant(config["default_value"]), raw
    )


def _cross(call: Call, column: Json) -> int:
    keys, buckets = list(_crossed_keys(column)), int(column["config"]["hash_bucket_size"])
    untyped = [key for key in keys if isinstance(key, str) and not _is_typed(call, key)]
    nodes = [call.column(key, "string") if isinstance(key, str) else _ids(call, key).node for key in keys]
    if untyped:
        # Text and integers hash differently, and nothing records which these are.
        unknown = ops.Opaque("keras", f"a cross of the untyped column {untyped[0]!r}", categories=buckets)
        return call.shop.builder.opaque(unknown, nodes, (1,), "int")
    return call.add(ops.Cross(buckets, column["config"].get("hash_key") or ops.Cross.hash_key), *nodes)


def _is_typed(call: Call, name: str) -> bool:
    if not isinstance(call.given, Columns) or name in call.given.dtypes:
        return True
    return any(s["config"]["key"] == name for column in call["feature_columns"] for s in _sources(column))


def _buckets(call: Call, config: Json) -> int:
    return call.add(
        ops.Bucketize(tuple(map(float, config["boundaries"]))), _number(call, config["source_column"])
    )


def _number(call: Call, column: Json) -> int:
    values = call.cast(_raw(call, column), "float")
    if column["config"].get("normalizer_fn") is None:
        return values
    return call.opaque(ops.Opaque("keras", "a numeric column's normalizer_fn"), [values], "float")


def _raw(call: Call, column: Json) -> int:
    config = column["config"]
    return call.column(
        config["key"], dtype_named(config.get("dtype", "int64")), tuple(config.get("shape", [1]))
    )


def _sources(column: Json) -> Iterator[Json]:
    """The columns that read a raw value."""
    config = column["config"]
    if "key" in config:
        yield column
    for inner in (config.get("categorical_column"), config.get("source_column"), *config.get("keys", ())):
        if isinstance(inner, dict):
            yield from _sources(inner)


def _crossed_keys(column: Json) -> Iterator[Json]:
    for key in column["config"]["keys"]:
        if isinstance(key, dict) and key["class_name"] == "CrossedColumn":
            yield from _crossed_keys(key)
        else:
            yield key


def _name(column: Json) -> str:
    """TensorFlow's own name for a column, by which `DenseFeatures` sorts them."""
    if isinstance(column, str):
        return column
    kind, config = column["class_name"], column["config"]
    if kind == "CrossedColumn":
        return "_X_".join(sorted(map(_name, _crossed_keys(column))))
    if "key" in config:
        return str(config["key"])
    inner = _name(config.get("categorical_column") or config["source_column"])
    if kind == "WeightedCategoricalColumn":
        return f"{inner}_weighted_by_{config['weight_feature_key']}"
    if kind not in _SUFFIXES:
        raise UnsupportedError
    return f"{inner}_{_SUFFIXES[kind]}"


def _table_name(column: Json) -> str:
    return f"{_name(column)}/embedding_weights"
