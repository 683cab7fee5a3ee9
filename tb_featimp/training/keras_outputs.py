"""Runs a live Keras model, and keeps the logits that Keras keeps for its own losses."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.training.black_box import Prediction


def compile_config(model: Any) -> Any:
    try:
        return model.get_compile_config()
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return None  # Early releases have none, and a user's loss need not be serializable.


class KerasOutputs:
    """Gives the model's outputs, by name where it has several.

    A float32 sigmoid gives 1 for every logit above 17, so logits cannot be had back from probabilities.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._has_logits: bool | None = None

    def __call__(self, inputs: Any) -> Any:
        if self._has_logits is None:
            self._has_logits = self._gives_logits(inputs)
        outputs = self._with_logits(inputs) if self._has_logits else self._model.predict_on_batch(inputs)
        known = getattr(self._model, "output_names", None) or ()
        is_named = isinstance(outputs, list | tuple) and len(set(known)) == len(outputs)
        return dict(zip(known, outputs, strict=True)) if is_named else outputs

    def _gives_logits(self, inputs: Any) -> bool:
        """Says whether calling the model gives logits, and the same outputs as its `predict_step`."""
        predicted = _parts(self._model.predict_on_batch(inputs))
        try:
            called = _parts(self._with_logits(inputs))
        except Exception:  # The user's model may need what `predict_step` does to its inputs.
            return False
        return (
            any(part.logits is not None for part in called)
            and [part.values.shape for part in called] == [np.shape(part) for part in predicted]
            and all(
                np.allclose(part.values, other, rtol=1e-2, atol=1e-2, equal_nan=True)
                for part, other in zip(called, predicted, strict=True)
            )
        )

    def _with_logits(self, inputs: Any) -> Any:
        outputs, logits = self._call(inputs)
        pairs = zip(_parts(outputs), logits, strict=True)
        found = [Prediction(_array(part), *map(_array, behind)) for part, behind in pairs]
        if isinstance(outputs, Mapping):
            by_name = dict(zip(sorted(outputs), found, strict=True))
            return {name: by_name[name] for name in outputs}
        return found if isinstance(outputs, list | tuple) else found[0]

    @cached_property
    def _call(self) -> Callable[[Any], Any]:
        """Returns a function that gives the outputs, and for each a list of its logits or an empty one."""
        import keras

        def call(inputs: Any) -> Any:
            outputs = self._model(inputs, training=False)
            return outputs, [
                [p._keras_logits] if hasattr(p, "_keras_logits") else [] for p in _parts(outputs)
            ]

        if keras.backend.backend() != "tensorflow":
            return call
        import tensorflow as tf

        # A graph is twice as fast. Text comes as tensors, and a call takes no mix of those and arrays.
        run = call if self._model.run_eagerly else tf.function(call, reduce_retracing=True)
        return lambda inputs: run(tf.nest.map_structure(tf.convert_to_tensor, inputs))


def _parts(outputs: Any) -> list[Any]:
    if isinstance(outputs, Mapping):
        return [outputs[name] for name in sorted(outputs)]
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def _array(tensor: Any) -> Array:
    return np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor, np.float32)
