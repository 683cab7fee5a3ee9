"""Answers that run the model on the user's rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from tb_featimp.results.measurement import Measurement
from tb_featimp.results.prediction import Dependence, Form, Predictions, Value, WhatIf
from tb_featimp.runtime.weights import CheckpointWeights
from tb_featimp.service.indexer import files_of, reading
from tb_featimp.service.ledger import digest
from tb_featimp.service.lineage import Entry
from tb_featimp.service.logged import read_logged
from tb_featimp.service.model import Model
from tb_featimp.service.queries.inside import open_reader
from tb_featimp.service.views import Measurements
from tb_featimp.version import __version__

if TYPE_CHECKING:
    from tb_featimp.attribution.measurement.experiment import Experiment
    from tb_featimp.attribution.whatif import Explorer


def measure(model: Model, step: int | None) -> Measurement:
    entry = model.entry(step)
    if measurement := _stored(model, entry):
        return measurement
    with reading(files_of(entry)) as reader:
        measurement = _experiment(model).measure(reader, entry.path, _own_step(model, entry))
    if name := _stored_name(model):
        model.ledger.measurements.put(entry.fingerprint, measurement, name)
    return measurement


def measure_all(model: Model) -> Iterator[int]:
    """Measures every checkpoint on disk, newest first, yielding how many are left."""
    on_disk = [entry for entry in model.entries if entry.checkpoint]
    while on_disk:
        yield len(on_disk)
        measure(model, on_disk.pop().step)


def measurements(model: Model) -> Measurements:
    """Those stored so far from the given data, or else what the training callback logged."""
    if can_measure(model):
        found = ((entry, _stored(model, entry)) for entry in model.entries)
        return Measurements("data", tuple(replace(m, step=entry.step) for entry, m in found if m))
    for run in model.timeline.runs:
        if history := read_logged(model.summaries, run):
            return Measurements("callback", tuple(logged.measurement for logged in history.values()))
    return Measurements(None, ())


def can_measure(model: Model) -> bool:
    return model.files.options.data is not None and model.entries[-1].checkpoint is not None


def predict(model: Model, step: int | None) -> Predictions:
    from tb_featimp.attribution.predict import predict_rows

    entry = model.entry(step)
    with reading(files_of(entry)) as reader:
        return predict_rows(model.description, reader, model.files.rows(), model.files.data.label, entry.path)


def form(model: Model, row: int) -> Form:
    return _explorer(model).form(row)


def what_if(
    model: Model, row: int, changes: dict[str, Value], step: int | None, output: int | None
) -> WhatIf:
    return _explorer(model).what_if(_weights(model, step), row, changes, output)


def dependence(
    model: Model, column: str, row: int, changes: dict[str, Value], step: int | None, output: int
) -> Dependence:
    return _explorer(model).dependence(_weights(model, step), column, row, changes, output)


def _stored_name(model: Model) -> str | None:
    data = model.files.data_digest()
    return data and digest(__version__, data, model.files.options.dataset, model.files.options.vocabularies)


def _stored(model: Model, entry: Entry) -> Measurement | None:
    name = _stored_name(model)
    measurement = model.ledger.measurements.get(entry.fingerprint, name) if name else None
    # Results are stored by content, so they may come from a copy under another path and step.
    return measurement and replace(measurement, checkpoint=entry.path, step=_own_step(model, entry))


def _own_step(model: Model, entry: Entry) -> int | None:
    return entry.step if model.numbered else None


def _experiment(model: Model) -> "Experiment":
    from tb_featimp.attribution.measurement.experiment import Experiment

    files, data = model.files, model.files.data
    return model.keep(
        "experiment",
        lambda: Experiment(
            model.description,
            files.rows(),
            label=data.label,
            task=data.task,
            loss=data.loss,
            groups=data.groups,
            train=files.train_rows(),
            repeats=data.repeats,
        ),
    )


def _explorer(model: Model) -> "Explorer":
    from tb_featimp.attribution.whatif import Explorer

    return model.keep(
        "explorer", lambda: Explorer(model.description, model.files.rows(), model.files.data.label)
    )


def _weights(model: Model, step: int | None) -> CheckpointWeights:
    reader, network = open_reader(model, step), model.description.network
    return model.keep(
        ("weights", reader), lambda: CheckpointWeights(reader, network.constants if network else None)
    )
