"""Rebuilds a Keras layer from its recipe and runs it, within the worker process."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.runtime.worker.rules import WAY_OUT
from tb_featimp.runtime.worker.wire import WorkerRequest

KEPT_RECIPES = 256
"""Enough for the opaque nodes of several models, each of which is run once for every shuffle."""

# Well above what float32 loses when a product is summed in another order.
_ROW_TOLERANCE = 1e-3
_SETTINGS_OF_EVERY_LAYER = {"name", "trainable", "dtype", "autocast", "activity_regularizer"}
_CUSTOM = f"it is a custom class, and the files do not hold its code. {WAY_OUT}"


@dataclass
class _Rebuilt:
    layer: Any
    treats_rows_apart: bool = False
    """Whether a row has been seen to give the same alone as in a batch."""

    def run(self, inputs: Sequence[Array], output: int) -> Array:
        import tensorflow as tf

        tensors = [tf.constant(values) for values in inputs]
        # Layers that augment data are random unless they are told otherwise.
        mode = {"training": False} if "training" in inspect.signature(self.layer.call).parameters else {}
        return dense_array(
            tf.nest.flatten(self.layer(tensors[0] if len(tensors) == 1 else tensors, **mode))[output]
        )


def run_layer(request: WorkerRequest, inputs: Sequence[Array]) -> Array:
    """Returns a layer's result with the request's weights, or raises `CannotRunError`."""
    rebuilt, rows = _rebuilt(request.recipe), max(map(len, inputs))
    layer, batch = rebuilt.layer, [np.broadcast_to(x, (rows, *x.shape[1:])) for x in inputs]
    if not getattr(layer, "built", True):
        rebuilt.run(batch, request.output)
    # A layer whose weights were not found would answer from random ones; set_weights refuses that.
    if request.variables or getattr(layer, "weights", None):
        layer.set_weights([variable.array() for variable in request.variables])
        for inner in layer._flatten_layers():
            if type(inner).__name__ == "Normalization":
                inner.finalize_state()  # It computes with a copy of its variables.
    result = rebuilt.run(batch, request.output)
    if not rebuilt.treats_rows_apart and rows > 1:
        alone = [rebuilt.run([x[i : i + 1] for x in batch], request.output) for i in (0, rows - 1)]
        if result.shape[:1] != (rows,) or not all(map(_agree, alone, (result[:1], result[-1:]))):
            raise CannotRunError(f"its result for one row depends on the other rows. {WAY_OUT}")
        rebuilt.treats_rows_apart = any((x[0] != x[-1]).any() for x in batch)
    return result


def dense_array(value: Any) -> Array:
    """Returns any of TensorFlow's results as an array of a type that NumPy has."""
    import tensorflow as tf

    if isinstance(value, tf.SparseTensor):
        value = tf.sparse.to_dense(tf.sparse.reorder(value))
    if isinstance(value, tf.RaggedTensor):
        raise CannotRunError(f"it yields lists of varying length. {WAY_OUT}")
    array = np.asarray(value)
    return array if array.dtype.kind in "Obiuf" else array.astype(np.float32)


def _agree(alone: Array, in_batch: Array) -> bool:
    if alone.ndim != in_batch.ndim or len(alone) != 1:
        return False
    # A batch pads its texts to the longest, so compare as many steps as both have.
    shared = tuple(slice(min(sizes)) for sizes in zip(alone.shape, in_batch.shape, strict=True))
    if alone.dtype.kind != "f":
        return np.array_equal(alone[shared], in_batch[shared])
    scale = np.abs(alone[np.isfinite(alone)]).max(initial=1.0)
    return np.allclose(alone[shared], in_batch[shared], 0, _ROW_TOLERANCE * scale, equal_nan=True)


@lru_cache(KEPT_RECIPES)
def _rebuilt(recipe: bytes) -> _Rebuilt:
    import keras

    config = json.loads(recipe)
    names_module = "module" in config  # Keras 2 and legacy .h5 files do not.
    if not names_module and not hasattr(keras.layers, config["class_name"]):
        raise CannotRunError(_CUSTOM)
    recorded = set(config["config"])  # Keras takes some settings out as it reads them.
    layer = keras.saving.deserialize_keras_object({"module": "keras.layers"} | config, safe_mode=True)
    if not isinstance(layer, keras.Operation):
        raise CannotRunError("it is not a layer.")
    # Releases have added a few settings to each layer, so a config that lacks most is of a namesake.
    own = layer.get_config().keys() - _SETTINGS_OF_EVERY_LAYER
    if not names_module and 2 * len(own & recorded) < len(own):
        raise CannotRunError(_CUSTOM)
    return _Rebuilt(layer)
