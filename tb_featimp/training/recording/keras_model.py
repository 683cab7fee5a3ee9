"""A Keras model, for `record`. Importing this module imports Keras."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import UsageError
from tb_featimp.training.adapters import input_specs
from tb_featimp.training.recording.live import LiveWeight, as_array, calling_the_model, scored_outputs
from tb_featimp.training.recording.rows import InputArray, InputRows, numbers_of


class KerasModel:
    def __init__(self, model: Any) -> None:
        if not (hasattr(keras, "StatelessScope") and isinstance(model, keras.Model)):
            raise UsageError(
                "record takes Keras 3, not Keras 2. Save the model into the logdir as a SavedModel."
            )
        if (backend := keras.backend.backend()) != "tensorflow":
            raise UsageError(
                f"record does not support Keras on the {backend} back end. Record the model once with "
                "KERAS_BACKEND=tensorflow: the recording fits its checkpoints from any back end."
            )
        self._model = model

    def predicting(self) -> AbstractContextManager[None]:
        return nullcontext()  # Keras has no mode; each call says that it is not training.

    @contextmanager
    def _unrolled(self) -> Iterator[None]:
        """Writes recurrent layers out step by step, since tf2onnx gives their loops no valid types."""
        looping = [
            x for x in self._model._flatten_layers() if isinstance(x, keras.layers.RNN) and not x.unroll
        ]
        try:
            for layer in looping:
                layer.unroll = True
            yield
        finally:
            for layer in looping:
                layer.unroll = False

    def bind(self, batch: InputRows) -> InputRows:
        specs, sole = input_specs(self._model), batch.parts[0]
        if batch.form == "single" and sole.columns and specs and set(specs) <= set(sole.columns):
            batch = replace(
                batch,
                form="dict",
                parts=[InputArray(key, sole.values[:, sole.columns.index(key)]) for key in specs],
            )
        if batch.form == "dict" and specs and set(specs) <= {part.name for part in batch.parts}:
            parts = [part for part in batch.parts if part.name in specs]
            if not isinstance(getattr(self._model, "input", None), Mapping):
                parts.sort(key=lambda part: list(specs).index(part.name))
                batch = replace(batch, form="tuple" if len(specs) > 1 else "single")
            batch = replace(batch, parts=parts)
        elif len(specs) == len(batch.parts) > 1 and batch.form == "tuple":
            batch = replace(
                batch, parts=[replace(p, name=key) for p, key in zip(batch.parts, specs, strict=True)]
            )
        only = next(iter(specs.values())) if len(specs) == 1 else None
        return replace(batch, parts=[_typed(part, specs.get(part.name, only)) for part in batch.parts])

    def weights(self) -> dict[str, LiveWeight]:
        return {
            key: LiveWeight(
                tuple(variable.shape), variable.dtype, variable.numpy, variable.trainable, (variable.path,)
            )
            for key, variable in self._variables.items()
        }

    def outputs(self, batch: InputRows, replaced: Mapping[str, Array]) -> dict[str, Array]:
        import tensorflow as tf

        with calling_the_model():
            result = self._call(batch, [tf.constant(part.values) for part in batch.parts], replaced)
        return {name: as_array(value) for name, value in result.items()}

    def exporters(self) -> dict[str, Callable[[InputRows], bytes]]:
        return {"tf2onnx": self._converted}

    def _converted(self, batch: InputRows) -> bytes:
        import tensorflow as tf

        from tb_featimp.training.recording.tensorflow_graph import convert

        specs = [
            tf.TensorSpec((None, *part.values.shape[1:]), tf.constant(part.values[:1]).dtype)
            for part in batch.parts
        ]
        specs += [tf.TensorSpec(variable.shape, variable.dtype) for variable in self._variables.values()]
        count = len(batch.parts)

        def function(*tensors: Any) -> list[Any]:
            weights = dict(zip(self._variables, tensors[count:], strict=True))
            return list(self._call(batch, tensors[:count], weights).values())

        with self._unrolled():
            serialized, names = convert(function, specs)
        return messages.renamed(serialized, dict(zip(names[count:], self._variables, strict=True)))

    def _call(self, batch: InputRows, tensors: Sequence[Any], replaced: Mapping[str, Any]) -> dict[str, Any]:
        inputs = list(tensors) if batch.form == "tuple" else batch.packed(tensors)
        mapping = [(self._variables[key], values) for key, values in replaced.items()]
        with keras.StatelessScope(mapping) if mapping else nullcontext():
            result = self._model(inputs, training=False)
        known = getattr(self._model, "output_names", None) or ()
        if isinstance(result, list | tuple) and len(set(known)) == len(result):
            result = dict(zip(known, result, strict=True))
        return scored_outputs(result, len(batch))

    @cached_property
    def _variables(self) -> dict[str, Any]:
        """Returns the model's float variables by their keys, which only Keras's own saving can tell."""
        from keras.src.saving import saving_lib

        groups: dict[str, dict[str, Any]] = {}

        class Store(saving_lib.H5IOStore):  # type: ignore[misc]
            def __init__(self) -> None:
                """Opens no file."""

            def __bool__(self) -> bool:
                return True

            def make(self, path: str, metadata: Any = None) -> dict[str, Any]:
                return groups.setdefault(path, {})

        saving_lib._save_state(self._model, Store(), None, "", set())
        own = {id(weight) for weight in self._model.weights if "float" in weight.dtype}
        saved = {
            f"{path}/vars/{name}".lstrip("/"): v
            for path, group in groups.items()
            for name, v in group.items()
        }
        found = {key: variable for key, variable in saved.items() if id(variable) in own}
        if lost := [w.path for w in self._model.trainable_weights if not any(w is v for v in found.values())]:
            raise UsageError(
                f"Keras does not save {lost[0]} as it is, as with LoRA, so it cannot be recorded."
            )
        return found


def _typed(part: InputArray, spec: Any) -> InputArray:
    is_text = part.values.dtype == object and isinstance(part.values.flat[0], str)
    if (spec.dtype == "string") if spec is not None else is_text:
        values = part.values
    elif spec is not None or part.values.dtype.kind in "fO":
        values = numbers_of(part, keras.config.floatx() if spec is None else spec.dtype)
    else:
        values = part.values
    return replace(
        part, values=values[:, None] if spec is not None and values.ndim < len(spec.shape) else values
    )
