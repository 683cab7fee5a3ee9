"""The Lightning callback. Importing this module imports Lightning, if that is installed."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tb_featimp.attribution.measurement.study import Settings
from tb_featimp.errors import UsageError
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Task
from tb_featimp.training.logger import Recorder, never_failing


def _callback_class() -> Any:
    """Returns the class to derive the callback from.

    Lightning goes by two names, and a trainer takes only the callbacks of its own.
    """
    if "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules:
        return sys.modules["pytorch_lightning"].Callback
    for package, module in (("lightning", "lightning.pytorch"), ("pytorch_lightning", "pytorch_lightning")):
        if importlib.util.find_spec(package):
            return importlib.import_module(module).Callback
    return object  # So that `from tb_featimp import *` needs no Lightning.


class LightningFeatureImportance(_callback_class()):  # type: ignore[misc]
    """Records the module as `record` does, and logs permutation importance at the end of epochs.

    It calls the module's `forward`. Once training has begun it never raises: a failure is logged as a
    warning, and training goes on.

    Args:
        validation_data: Held-back rows: an (x, y) pair, a data frame, or a `DataLoader` whose batches end
            with the label.
        log_dir: By default the trainer's own, which holds its checkpoints.
        every: Measures at every so many epochs, and at the last.

    The other arguments are those of `log_importance`.

    Example:
        >>> trainer = Trainer(callbacks=[LightningFeatureImportance((x, y), feature_names=columns)])
    """

    def __init__(
        self,
        validation_data: Any,
        *,
        log_dir: str | os.PathLike[str] | None = None,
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
        if every < 1:
            raise UsageError(f"every must be at least 1, not {every}.")
        settings = Settings(task, loss, groups or {}, repeats, tolerance=tolerance)
        self._arguments = (validation_data, label, feature_names, tables, settings, sample_weight)
        self._log_dir, self._every = log_dir, every
        self._recorder: Recorder | None = None

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self._recorder = None
        self._folder = self._log_dir or trainer.log_dir  # Every process must ask, since it is broadcast.

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        with never_failing():
            if self._recorder is None:
                self._recorder = Recorder(module, *self._arguments)
                self._recorder.record(self._folder)
            epochs = trainer.current_epoch + 1
            is_last = epochs == trainer.max_epochs or trainer.global_step == trainer.max_steps
            if is_last or trainer.should_stop or epochs % self._every == 0:
                self._recorder.log(self._folder, trainer.global_step, "step")
