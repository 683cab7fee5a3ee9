"""The feature columns of Keras 2, as its configs record them. Each class has TensorFlow's name and fields."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec

from tb_featimp.importers.keras.config import Json, PositiveInt, typed


class FeatureColumn(msgspec.Struct, tag_field="class_name", tag=True, kw_only=True):
    @property
    def name(self) -> str:
        """Returns TensorFlow's own name for the column, by which `DenseFeatures` sorts them."""
        raise NotImplementedError

    def sources(self) -> list[RawColumn]:
        """Returns the columns within it that read a raw value."""
        raise NotImplementedError


class RawColumn(FeatureColumn, kw_only=True):
    key: str
    dtype: str = "int64"
    shape: Annotated[tuple[PositiveInt, ...], msgspec.Meta(min_length=1)] = (1,)

    @property
    def name(self) -> str:
        return self.key

    def sources(self) -> list[RawColumn]:
        return [self]


class NumericColumn(RawColumn, kw_only=True):
    normalizer_fn: Any = None


class IdentityCategoricalColumn(RawColumn, kw_only=True):
    number_buckets: PositiveInt
    default_value: int | None


class HashedCategoricalColumn(RawColumn, kw_only=True):
    hash_bucket_size: PositiveInt


class VocabularyColumn(RawColumn, kw_only=True):
    num_oov_buckets: Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
    default_value: int | None


class VocabularyListCategoricalColumn(VocabularyColumn, kw_only=True):
    vocabulary_list: list[str | int]


class VocabularyFileCategoricalColumn(VocabularyColumn, kw_only=True):
    vocabulary_file: str
    vocabulary_size: PositiveInt | None = None


class BucketizedColumn(FeatureColumn):
    source_column: NumericColumn
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    def sources(self) -> list[RawColumn]:
        return [self.source_column]


class CrossedColumn(FeatureColumn):
    keys: Annotated[list[str | CategoricalColumn], msgspec.Meta(min_length=1)]
    hash_bucket_size: PositiveInt
    hash_key: int | None = None

    @property
    def name(self) -> str:
        return "_X_".join(sorted(key if isinstance(key, str) else key.name for key in self.crossed()))

    def sources(self) -> list[RawColumn]:
        return [source for key in self.keys if not isinstance(key, str) for source in key.sources()]

    def crossed(self) -> list[str | CategoricalColumn]:
        """Returns its keys, with each cross among them replaced by its own."""
        return [
            each for key in self.keys for each in (key.crossed() if isinstance(key, CrossedColumn) else [key])
        ]


class _OfCategories(FeatureColumn):
    categorical_column: CategoricalColumn

    def sources(self) -> list[RawColumn]:
        return self.categorical_column.sources()


class WeightedCategoricalColumn(_OfCategories):
    weight_feature_key: str

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"


class IndicatorColumn(_OfCategories):
    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"


class EmbeddingColumn(_OfCategories):
    dimension: PositiveInt
    combiner: Literal["sum", "mean", "sqrtn"]
    max_norm: float | None = None
    trainable: bool = True

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_embedding"

    @property
    def table_name(self) -> str:
        return f"{self.name}/embedding_weights"


CategoricalColumn = (
    BucketizedColumn
    | CrossedColumn
    | HashedCategoricalColumn
    | IdentityCategoricalColumn
    | VocabularyFileCategoricalColumn
    | VocabularyListCategoricalColumn
    | WeightedCategoricalColumn
)
DenseColumn = BucketizedColumn | EmbeddingColumn | IndicatorColumn | NumericColumn


def read_columns(serialized: list[Json]) -> list[DenseColumn]:
    """Returns the columns of a `DenseFeatures` layer, or raises `MalformedError`."""
    return typed(_flattened(serialized), list[DenseColumn], "the feature columns")


def _flattened(value: Json) -> Json:
    """Moves each object's config up beside its class name, where msgspec looks for a tag."""
    if isinstance(value, list):
        return [_flattened(item) for item in value]
    if isinstance(value, dict) and isinstance(config := value.get("config"), dict):
        return {name: _flattened(item) for name, item in config.items()} | {
            "class_name": value.get("class_name")
        }
    return value
