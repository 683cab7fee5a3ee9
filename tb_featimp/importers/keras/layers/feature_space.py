"""`keras.utils.FeatureSpace`, used as a layer."""

from typing import Any

import msgspec

from tb_featimp.importers.errors import MalformedError, UnsupportedError
from tb_featimp.importers.keras.call import KerasTensor, LayerCall
from tb_featimp.importers.keras.config import (
    PositiveInt,
    checked_entry,
    dtype_named,
    typed,
)
from tb_featimp.importers.keras.layer import KerasLayer, kind_of
from tb_featimp.importers.keras.layers.merging import join
from tb_featimp.network import ops


class _FeatureSettings(msgspec.Struct):
    dtype: str
    output_mode: str
    preprocessor: dict[str, Any]


class _CrossSettings(msgspec.Struct):
    feature_names: list[str]
    crossing_dim: PositiveInt
    output_mode: str


def feature_space(call: LayerCall) -> int | dict[str, int]:
    serialized = typed(call.layer.entry["config"].get("features"), dict, "the features")
    features = {
        name: typed(checked_entry(entry)["config"], _FeatureSettings, "a feature")
        for name, entry in serialized.items()
    }
    entries = [checked_entry(feature.preprocessor) for feature in features.values()]
    keyed = [(kind_of(entry), name) for name, entry in zip(features, entries, strict=True)]
    preprocessors = call.layer.adopt(entries, call.layer.state.collection("preprocessors", keyed))
    values, encoded = {}, {}
    for (name, feature), preprocessor in zip(features.items(), preprocessors, strict=True):
        column = call.column(name, dtype_named(feature.dtype))
        if not call.shape(column):
            column = call.add(ops.Reshape((1,)), column)
        values[name] = encoded[name] = call.inner(preprocessor, KerasTensor(column))
        if feature.output_mode == "one_hot":
            encoded[name] = call.add(
                ops.OneHot(_categories(call, values[name], preprocessor), "any"), values[name]
            )
    crossed = {}
    for entry in call.setting("crosses", list, []):
        cross = typed(checked_entry(entry)["config"], _CrossSettings, "a cross")
        names, buckets = cross.feature_names, cross.crossing_dim
        if not names or not set(names) <= set(values):
            raise MalformedError("a cross names a feature that there is not")
        ids = call.add(ops.Cross(buckets), *(values[name] for name in names))
        is_one_hot = cross.output_mode == "one_hot"
        crossed["_X_".join(names)] = call.add(ops.OneHot(buckets, "any"), ids) if is_one_hot else ids
    if call.setting("output_mode", str) == "dict":
        return encoded | crossed
    return join(call, [group[name] for group in (encoded, crossed) for name in sorted(group)])


def _categories(call: LayerCall, ids: int, preprocessor: KerasLayer) -> int:
    """Returns how many categories the ids have.

    A discretization gets as many columns as were asked for, even where fewer edges were found.
    """
    maker = call.context.builder.nodes[ids].op
    categories = preprocessor.setting("num_bins", PositiveInt, None) or getattr(maker, "categories", None)
    if categories is None:
        raise UnsupportedError
    return int(categories)
