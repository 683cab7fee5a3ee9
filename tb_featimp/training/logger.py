"""Measures a model while it trains, and writes the result where the tab reads it."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.study import Settings
from tb_featimp.data.binding.columns import label_columns
from tb_featimp.data.tables import read_table
from tb_featimp.diagnostics.scan import describe_values, scan_checkpoint
from tb_featimp.errors import FeatimpError
from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.live import LiveReader
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Measurement, Task
from tb_featimp.results.report import StepUnit
from tb_featimp.results.statistics import Block
from tb_featimp.summaries import ours
from tb_featimp.training.adapters import function_box, keras_box, matrix_box
from tb_featimp.training.black_box import BlackBoxExperiment
from tb_featimp.training.keras_outputs import compile_config
from tb_featimp.training.recording import record_in_training
from tb_featimp.training.recording.live import as_array, is_torch_module
from tb_featimp.training.torch_adapters import array_function, module_function, without_tensors

_LOG = logging.getLogger("tb_featimp")


def log_importance(
    log_dir: str | os.PathLike[str],
    predict: Callable[[Any], Any],
    data: Any,
    *,
    step: int,
    label: str | None = None,
    feature_names: Sequence[str] | None = None,
    tables: Mapping[str, Any] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    task: Task | None = None,
    loss: str | None = None,
    repeats: int = DEFAULT_REPEATS,
    sample_weight: str | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> Measurement | None:
    """Measures permutation importance on `data` and logs it for the Feature Importance tab.

    It never raises: on a failure it logs a warning and returns None, and training goes on.

    Args:
        log_dir: The summary goes into its subfolder `feature_importance`.
        predict: A Keras model, a PyTorch module, or a function from a batch of inputs to outputs. A batch
            has the form of `data`: a data frame, a matrix or a tuple of arrays, else a dict of arrays.
        data: Held-back rows: a data frame, a dict of arrays, a `tf.data` dataset, a file or an (x, y) pair.
            Tensors may stand for arrays.
        step: The training step.
        label: The column that holds the label, where `data` is not a pair. With none, only the shift of
            the output is measured.
        feature_names: Names for the columns of a matrix, or the variables of a series.
        tables: Either framework's embedding layers, or their tables, by feature, for histograms of a model
            that cannot be traced.
        groups: Features to shuffle together, by the group's name.
        task: "regression", "binary" or "multiclass"; inferred by default.
        loss: A Keras loss by name, or "roc_auc", "average_precision", "accuracy" or "r2". By default the
            model's own, or else the task's usual one.
        repeats: Shuffles per feature.
        sample_weight: The column that says what each row counts for; (x, y, weights) needs none.
        tolerance: The harm that counts as none, as a share of what the model gains over a constant guess.
    """
    with never_failing():
        settings = Settings(task, loss, groups or {}, repeats, tolerance=tolerance)
        recorder = Recorder(predict, data, label, feature_names, tables, settings, sample_weight)
        return recorder.log(log_dir, int(step), "step")
    return None


@contextmanager
def never_failing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _LOG.warning(
            "Feature importance was not logged: %s", error, exc_info=not isinstance(error, FeatimpError)
        )


def _values_of(table: Any) -> Array:
    return as_array(getattr(table, "embeddings", getattr(table, "weight", table))).astype(
        np.float32, copy=False
    )


class Recorder:
    """Reads the rows and traces the model once, to log it at any number of steps."""

    def __init__(
        self,
        predict: Any,
        data: Any,
        label: str | None,
        names: Sequence[str] | None,
        tables: Mapping[str, Any] | None,
        settings: Settings,
        sample_weight: str | None = None,
    ) -> None:
        data, had_tensors = without_tensors(data)
        table = read_table(data).weighted_by(sample_weight)
        labels = label_columns(table, label)
        columns = [column for column in table.columns if column not in (*labels, *table.labels)]
        self._model, self._tables = predict, tables or {}
        if hasattr(predict, "predict_on_batch"):
            box = keras_box(predict, describe(LiveReader(predict)), table, columns, names)
            box = replace(box, training=compile_config(predict))
        elif is_torch_module(predict) and table.form in ("frame", "text"):
            box = matrix_box(module_function(predict), table, columns, names)
        else:
            function = (
                module_function(predict) if is_torch_module(predict) else array_function(predict, had_tensors)
            )
            box = function_box(function, data, table, columns, names)
        self._box, self._description = box, box.description
        self._experiment = BlackBoxExperiment(box, table, labels, settings)

    def record(self, log_dir: str | os.PathLike[str]) -> None:
        """Records the model with the rows that it is measured on. A failure is only logged."""
        box, network = self._box, self._description.network if self._description else None
        try:
            record_in_training(log_dir, self._model, box.pack(dict(box.inputs)), box.column_names())
        except Exception as error:  # Measuring must go on, whatever went wrong here.
            # The files of a model that we can trace say enough without a recording.
            level = logging.INFO if network and not network.opaque else logging.WARNING
            _LOG.log(
                level, "No recording was written: %s", error, exc_info=not isinstance(error, FeatimpError)
            )

    def log(self, log_dir: str | os.PathLike[str], step: int, unit: StepUnit) -> Measurement:
        measurement = replace(self._experiment.measure(), step=step)
        logged = ours.Logged(measurement, unit, {}, {}, {})
        with never_failing():
            logged = self._with_given_tables(self._with_layout(logged))
        ours.write(os.fspath(log_dir), step, logged)
        return measurement

    def _with_layout(self, logged: ours.Logged) -> ours.Logged:
        description = self._description
        if description is None:
            return logged
        blocks = list(
            dict.fromkeys(b for feature in description.features for b in description.blocks(feature))
        )
        parts = {
            feature.name: tuple(
                ours.LoggedPart(p.kind, p.kernel, p.rows, p.table, p.categories, p.axis)
                for p in feature.parts
            )
            for feature in description.features
        }
        shapes = {block.variable: description.variables[block.variable].shape for block in blocks}
        return replace(
            logged, parts=parts, shapes=shapes, weights=scan_checkpoint(LiveReader(self._model), blocks)
        )

    def _with_given_tables(self, logged: ours.Logged) -> ours.Logged:
        parts, shapes, weights = dict(logged.parts), dict(logged.shapes), dict(logged.weights)
        for feature, table in self._tables.items():
            key, values = f"{feature}/embeddings", _values_of(table)
            parts[feature] = (ours.LoggedPart("embedding", table=key, categories=len(values)),)
            shapes[key], weights[Block(key)] = values.shape, describe_values(values)
        return replace(logged, parts=parts, shapes=shapes, weights=weights)
