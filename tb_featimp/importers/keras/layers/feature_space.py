"""`keras.utils.FeatureSpace`, used as a layer."""

from tb_featimp.importers.keras.call import Call, Tensor, UnsupportedError
from tb_featimp.importers.keras.config import dtype_named
from tb_featimp.importers.keras.layer import Layer, kind_of
from tb_featimp.importers.keras.layers.merging import join
from tb_featimp.network import ops


def feature_space(call: Call) -> int | dict[str, int]:
    features = {name: feature["config"] for name, feature in call.layer.entry["config"]["features"].items()}
    entries = [feature["preprocessor"] for feature in features.values()]
    keyed = [(kind_of(entry), name) for name, entry in zip(features, entries, strict=True)]
    preprocessors = call.layer.adopt(entries, call.layer.place.collection("preprocessors", keyed))
    values, encoded = {}, {}
    for (name, feature), preprocessor in zip(features.items(), preprocessors, strict=True):
        column = call.column(name, dtype_named(feature["dtype"]))
        if not call.shape(column):
            column = call.add(ops.Reshape((1,)), column)
        values[name] = encoded[name] = call.inner(preprocessor, Tensor(column)).node
        if feature["output_mode"] == "one_hot":
            encoded[name] = call.add(
                ops.OneHot(_categories(call, values[name], preprocessor), "any"), values[name]
            )
    crossed = {}
    for cross in (cross["config"] for cross in call.get("crosses", [])):
        names, buckets = cross["feature_names"], int(cross["crossing_dim"])
        ids = call.add(ops.Cross(buckets), *(values[name] for name in names))
        is_one_hot = cross["output_mode"] == "one_hot"
        crossed["_X_".join(names)] = call.add(ops.OneHot(buckets, "any"), ids) if is_one_hot else ids
    if call["output_mode"] == "dict":
        return encoded | crossed
    return join(call, [group[name] for group in (encoded, crossed) for name in sorted(group)])


def _categories(call: Call, ids: int, preprocessor: Layer) -> int:
    """A discretization gets as many columns as were asked for, even where fewer edges were found."""
    maker = call.shop.builder.nodes[ids].op
    categories = preprocessor.settings.get("num_bins") or getattr(maker, "categories", None)
    if categories is None:
        raise UnsupportedError
    return int(categories)
