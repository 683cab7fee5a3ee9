"""The Keras callback. Importing this module imports Keras."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from tb_featimp.attribution.measurement.study import Settings
from tb_featimp.errors import UsageError
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Task
from tb_featimp.training.logger import Recorder, never_failing


class FeatureImportance(keras.callbacks.Callback):  # type: ignore[misc]
    """Logs permutation importance and per-feature weight histograms at the end of epochs.

    After the first epoch it also records the model as `record` does, but without its weights.
    Once training has begun it never raises: a failure is logged as a warning, and training goes on.

    Args:
        log_dir: The summaries go into its subfolder `feature_importance`.
        validation_data: Held-back rows: an (x, y) pair, a `tf.data` dataset, a data frame, a dict of arrays
            or a file.
        every: Measures at every so many epochs, and at the last.

    The other arguments are those of `log_importance`.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        validation_data: Any,
        *,
        every: int = 1,
        label: str | None = None,
        feature_names: Sequence[str] | None = None,
        tables: Mapping[str, Any] | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        task: Task | None = None,
        loss: str | None = None,
        repeats: int = DEFAULT_REPEATS,
        sample_weight: str | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> None:
        super().__init__()
        if every < 1:
            raise UsageError(f"every must be at least 1, not {every}.")
        if isinstance(validation_data, list):  # To Keras, [x, y] is a pair too.
            validation_data = tuple(validation_data)
        self._log_dir, self._every = log_dir, every
        self._arguments = (
            validation_data,
            label,
            feature_names,
            tables,
            Settings(task, loss, groups or {}, repeats, tolerance=tolerance),
            sample_weight,
        )
        self._recorder: Recorder | None = None

    def on_train_begin(self, logs: Mapping[str, Any] | None = None) -> None:
        self._recorder = None  # This may be another model, and it may be built only by its first batch.

    def on_epoch_end(self, epoch: int, logs: Mapping[str, Any] | None = None) -> None:
        with never_failing():
            if self._recorder is None:
                self._recorder = Recorder(self.model, *self._arguments)
                self._recorder.record(self._log_dir)
            is_last = epoch + 1 == self.params.get("epochs") or self.model.stop_training
            if is_last or (epoch + 1) % self._every == 0:
                self._recorder.log(self._log_dir, epoch, "epoch")
