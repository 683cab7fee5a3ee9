"""`DenseFeatures` and the feature columns that it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras import column_schema as schema
from tb_featimp.importers.keras.call import ColumnInputs, LayerCall
from tb_featimp.importers.keras.config import dtype_named
from tb_featimp.importers.keras.layers.merging import join
from tb_featimp.importers.keras.vocabulary import as_words, words_in_file
from tb_featimp.importers.trace import MISSING_VOCABULARY
from tb_featimp.network import ops


@dataclass(frozen=True)
class _Ids:
    node: int
    categories: int
    weights: tuple[int, ...] = ()


def dense_features(call: LayerCall) -> int:
    columns = sorted(_columns(call), key=lambda column: column.name)
    embedded = [column for column in columns if isinstance(column, schema.EmbeddingColumn)]
    embedded.sort(key=lambda column: not column.trainable)
    call.variables(*(column.table_name for column in embedded))
    # A cross names raw columns without their types, so let the other columns declare them first.
    for column in columns:
        for source in column.sources():
            _raw(call, source)
    return join(call, [call.add(ops.Reshape((-1,)), _dense(call, column)) for column in columns])


def _columns(call: LayerCall) -> list[schema.DenseColumn]:
    return schema.read_columns(call.setting("feature_columns", list))


def _dense(call: LayerCall, column: schema.DenseColumn) -> int:
    if isinstance(column, schema.NumericColumn):
        return _number(call, column)
    if isinstance(column, schema.BucketizedColumn):
        return call.add(ops.OneHot(len(column.boundaries) + 1), _buckets(call, column))
    ids = _ids(call, column.categorical_column)
    if isinstance(column, schema.IndicatorColumn):
        return call.add(ops.OneHot(ids.categories, "count"), ids.node, *ids.weights)
    table = call.layer.variables[column.table_name]
    call.expect(table, ids.categories, column.dimension)
    embed = ops.Embed(table, column.combiner, max_norm=column.max_norm or None)
    return call.add(embed, ids.node, *ids.weights)


def _ids(call: LayerCall, column: schema.CategoricalColumn) -> _Ids:
    if isinstance(column, schema.WeightedCategoricalColumn):
        ids = _ids(call, column.categorical_column)
        weights = call.column(column.weight_feature_key, "float", call.shape(ids.node))
        return _Ids(ids.node, ids.categories, (call.cast(weights, "float"),))
    if isinstance(column, schema.CrossedColumn):
        return _Ids(_cross(call, column), column.hash_bucket_size)
    if isinstance(column, schema.BucketizedColumn):
        buckets, each = _buckets(call, column), len(column.boundaries) + 1
        width = column.source_column.shape[0]
        if width > 1:
            offsets = each * np.arange((call.shape(buckets) or (1,))[0] or 1)
            buckets = call.combine("add", buckets, call.constant(offsets))
        return _Ids(buckets, each * width)
    raw = _raw(call, column)
    if isinstance(column, schema.IdentityCategoricalColumn):
        return _Ids(_identity(call, raw, column), column.number_buckets)
    values = call.add(ops.Ignore("" if call.dtype(raw) == "string" else -1), raw)
    if isinstance(column, schema.HashedCategoricalColumn):
        return _Ids(call.add(ops.Hash(column.hash_bucket_size), values), column.hash_bucket_size)
    if isinstance(column, schema.VocabularyListCategoricalColumn):
        return _looked_up(call, values, column, column.vocabulary_list, len(column.vocabulary_list))
    words = words_in_file(call, column.vocabulary_file)
    return _looked_up(call, values, column, words, column.vocabulary_size or len(words or ()))


def _looked_up(
    call: LayerCall, values: int, column: schema.VocabularyColumn, words: Sequence[ops.Word] | None, size: int
) -> _Ids:
    if not size:
        raise UnsupportedError
    unknown = range(size, size + column.num_oov_buckets)
    if words is None or len(words) < size:
        missing = ops.Opaque("keras", MISSING_VOCABULARY, categories=unknown.stop)
        return _Ids(call.opaque(missing, [values], "int"), unknown.stop)
    ids = {word: i for i, word in enumerate(as_words(words[:size], call.dtype(values) == "string"))}
    default = -1 if column.default_value is None else column.default_value
    return _Ids(call.add(ops.Lookup(ids, unknown, default=default), values), unknown.stop)


def _identity(call: LayerCall, raw: int, column: schema.IdentityCategoricalColumn) -> int:
    if column.default_value is None:
        return raw
    too_low = call.combine(
        "and",
        call.combine("less", raw, call.constant(-1)),
        call.combine("greater", raw, call.constant(ops.ABSENT)),
    )
    too_high = call.combine("greater_equal", raw, call.constant(column.number_buckets))
    return call.add(
        ops.Select(), call.combine("or", too_low, too_high), call.constant(column.default_value), raw
    )


def _cross(call: LayerCall, column: schema.CrossedColumn) -> int:
    keys, buckets = column.crossed(), column.hash_bucket_size
    untyped = [key for key in keys if isinstance(key, str) and not _is_typed(call, key)]
    nodes = [call.column(key, "string") if isinstance(key, str) else _ids(call, key).node for key in keys]
    if untyped:
        # Text and integers hash differently, and nothing records which these are.
        unknown = ops.Opaque("keras", f"a cross of the untyped column {untyped[0]!r}", categories=buckets)
        return call.context.builder.opaque(unknown, nodes, (1,), "int")
    return call.add(ops.Cross(buckets, column.hash_key or ops.Cross.hash_key), *nodes)


def _is_typed(call: LayerCall, name: str) -> bool:
    if not isinstance(call.given, ColumnInputs) or name in call.given.dtypes:
        return True
    return any(source.key == name for column in _columns(call) for source in column.sources())


def _buckets(call: LayerCall, column: schema.BucketizedColumn) -> int:
    return call.add(ops.Bucketize(column.boundaries), _number(call, column.source_column))


def _number(call: LayerCall, column: schema.NumericColumn) -> int:
    values = call.cast(_raw(call, column), "float")
    if column.normalizer_fn is None:
        return values
    return call.opaque(ops.Opaque("keras", "a numeric column's normalizer_fn"), [values], "float")


def _raw(call: LayerCall, column: schema.RawColumn) -> int:
    return call.column(column.key, dtype_named(column.dtype), column.shape)
