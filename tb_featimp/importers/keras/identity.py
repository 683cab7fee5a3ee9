"""Tells Keras's own classes from a user's of the same name, where the config does not name the module."""

from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.keras.layer import KerasLayer

# Settings of built-in layers that a rule may leave unread, since they do not change its result.
_HARMLESS_ENDINGS = ("initializer", "regularizer", "constraint", "dtype", "_shape")
_HARMLESS = {
    *("name", "trainable", "autocast", "dynamic", "sparse", "ragged", "seed", "supports_masking"),
    *(
        "rate",
        "stddev",
        "dropout",
        "l1",
        "l2",
        "momentum",
        "synchronized",
        "fused",
        "renorm_momentum",
        "lora_alpha",
    ),
    *("input_dim", "input_length", "shared_axes", "data_format", "partitioner", "_is_feature_layer"),
    *("encoding", "epsilon", "has_static_table", "idf_weights", "max_tokens", "max_values", "num_bins"),
    *("mask_token", "mask_value", "num_oov_indices", "oov_token", "oov_value", "oov_method"),
    *("bin_boundaries", "bins", "variance", "vocabulary_size", "pad_to_max_tokens", "has_input_vocabulary"),
    *("crossing_dim", "hashing_dim", "num_discretization_bins", "linear_model", "dnn_model", "features"),
}


def is_plain_model(model: KerasLayer, is_keras3: bool) -> bool:
    """Returns whether a model that lists its layers is sure to do nothing but call them."""
    if "module" in model.entry:
        return model.is_builtin
    # Until TensorFlow 2.3, a functional model's class was called Model.
    names = ("Functional", "Sequential", "Pipeline", *(() if is_keras3 else ("Model",)))
    return model.is_builtin and model.kind in names


def require_known_settings(layer: KerasLayer) -> None:
    """Raises `MalformedError` if a layer that may be the user's has a setting that its rule passed over."""
    if "module" in layer.entry or layer.is_operation:
        return
    for name, value in layer.settings.items():
        is_known = name in layer.settings_read or name in _HARMLESS or name.endswith(_HARMLESS_ENDINGS)
        if value and not is_known:
            raise MalformedError(f"Keras's {layer.kind} has no setting {name!r}")
