"""Runs a live Keras model, and keeps the logits that Keras keeps for its own losses."""

from collections.abc import Mapping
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
        if not all(isinstance(part, np.ndarray) for part in _parts(inputs)):
            import tensorflow as tf  # Text comes as its tensors, and a call takes no mix of those and arrays.

            inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        outputs = self._model(inputs, training=False)
        if isinstance(outputs, Mapping):
            return {name: _converted(part) for name, part in outputs.items()}
        return list(map(_converted, outputs)) if isinstance(outputs, list | tuple) else _converted(outputs)


def _parts(outputs: Any) -> list[Any]:
    if isinstance(outputs, Mapping):
        return [outputs[name] for name in sorted(outputs)]
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def _converted(tensor: Any) -> Prediction:
    logits = getattr(tensor, "_keras_logits", None)
    return Prediction(_array(tensor), None if logits is None else _array(logits))


def _array(tensor: Any) -> Array:
    return np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor, np.float32)
