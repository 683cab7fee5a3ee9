"""Writes a live model's graph and its columns' distributions into a logdir."""

import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.errors import CannotRunError, UnreadableError, UsageError
from tb_featimp.importers.onnx.recorded import RecordedColumns, Recording
from tb_featimp.training.recording import checking, files
from tb_featimp.training.recording.columns import describe_columns, feeds, with_rows
from tb_featimp.training.recording.live import ExportError, LiveModel, is_torch_module
from tb_featimp.training.recording.preprocessing import Preprocessing
from tb_featimp.training.recording.rows import InputArray, InputRows, batch_of, sample_of

_Naming: TypeAlias = Callable[[Recording, InputRows], Recording]


def record(
    log_dir: str | os.PathLike[str],
    model: Any,
    data: Any,
    *,
    feature_names: Sequence[str] | None = None,
    preprocess: Any = None,
) -> str:
    """Records how a model computes and how its columns are distributed, for the Feature Importance tab.

    Every checkpoint in or below `log_dir` that has the model's weights is then ranked and can be run, without
    the model's code or its framework. Call it once, before or after training. It checks the recorded graph
    against the model, and leaves the model, its mode and the random state as they were.

    Args:
        log_dir: The folder that the checkpoints are saved in or below.
        model: A PyTorch module, or a Keras 3 model on TensorFlow.
        data: Some typical rows, without labels, as the model is called with them: a tensor or array, a
            tuple or dict of those, or a data frame. A thousand are plenty. No rows are stored.
        feature_names: A name for each column of all inputs, in order; for a series, one for each variable.
            Columns of one input that get the same name are one feature.
        preprocess: A fitted scikit-learn transformer that makes the model's input from raw rows. `data`
            then holds raw rows, and the features are its columns.

    Returns:
        The path of the file that was written.

    Raises:
        FeatimpError: The model does not take the rows, cannot be exported, or differs from its export.

    Example:
        >>> tb_featimp.record("logs", model, (ids[:1000], numbers[:1000]), feature_names=columns)
    """
    if preprocess is None:
        return _record(log_dir, model, batch_of(data), partial(_named, feature_names))
    preprocessing = Preprocessing.of(preprocess, data, feature_names)
    return _record(log_dir, model, preprocessing.prepared, partial(_named, None), preprocessing)


def record_in_training(
    log_dir: str | os.PathLike[str], model: Any, data: Any, columns: Mapping[str, list[str] | None]
) -> None:
    """Records for a callback, which stores no weights. `columns` names each input, and its columns."""

    def named(recording: Recording, batch: InputRows) -> Recording:
        parts = [
            InputArray(name, part.values, own)
            for part, (name, own) in zip(batch.parts, columns.items(), strict=True)
        ]
        return describe_columns(recording, replace(batch, parts=parts), None)

    _record(log_dir, model, batch_of(data), named, with_weights=False)


def _named(names: Sequence[str] | None, recording: Recording, batch: InputRows) -> Recording:
    return describe_columns(recording, batch, names)


def _record(
    log_dir: str | os.PathLike[str],
    model: Any,
    batch: InputRows,
    name: _Naming,
    preprocessing: Preprocessing | None = None,
    *,
    with_weights: bool = True,
) -> str:
    with _same_random_state():
        live = _live(model)
        with live.predicting():
            recording = _checked_recording(live, live.bind(sample_of(batch)), name, preprocessing)
            return files.write(os.fspath(log_dir), recording, live.weights() if with_weights else None)


def _live(model: Any) -> LiveModel:
    if hasattr(model, "predict_on_batch"):
        from tb_featimp.training.recording.keras_model import KerasModel

        return KerasModel(model)
    if is_torch_module(model):
        from tb_featimp.training.recording.torch_model import TorchModel

        return TorchModel(model)
    raise UsageError(
        f"record takes a PyTorch module or a Keras model, not a {type(model).__name__}. "
        "tb_featimp.log_importance measures any predict function."
    )


def _checked_recording(
    live: LiveModel, batch: InputRows, name: _Naming, preprocessing: Preprocessing | None
) -> Recording:
    """Returns the recording from the first exporter whose graph computes what the model does."""
    trials = checking.trials(live, batch)
    failures = []
    for title, export in live.exporters().items():
        try:
            recording = files.assemble(export(batch), batch, trials[0].outputs, live.weights())
            recording = name(recording, batch)
            if preprocessing:
                recording = replace(
                    recording, columns=RecordedColumns(recording.columns.inputs, {}, preprocessing.stored)
                )
            fed = partial(preprocessing.feeds if preprocessing else feeds, recording)
            network = checking.check(recording, trials, fed)
            return with_rows(recording, network, fed(network, batch))
        except (ExportError, UnreadableError, CannotRunError) as error:
            failures.append(f"With {title}: {str(error).rstrip('.')}.")
    raise CannotRunError(
        f"The model was not recorded. {' '.join(failures)} tb_featimp.log_importance can still measure it."
    )


@contextmanager
def _same_random_state() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
