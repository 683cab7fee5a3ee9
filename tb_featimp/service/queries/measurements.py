"""Importance measured on the user's rows, at one checkpoint or at all."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tb_featimp.attribution.measurement import VERSION
from tb_featimp.results.measurement import DEFAULT_TOLERANCE, Measurement
from tb_featimp.service.entries import Entry, FilesGoneError, files_of
from tb_featimp.service.history.shown import name_steps
from tb_featimp.service.indexing import format_1
from tb_featimp.service.indexing.topics import Topic, measurement_topic
from tb_featimp.service.logged import read_logged
from tb_featimp.service.model import Model
from tb_featimp.service.options import DataOptions
from tb_featimp.service.views.importance import Measurements
from tb_featimp.store.keys import digest
from tb_featimp.version import __version__

if TYPE_CHECKING:
    from tb_featimp.attribution.measurement.experiment import Experiment
    from tb_featimp.data.tables import Table

_NAMES = Topic("names", tuple[str, ...])
"""Stored beside a measurement: what the features were called, in the model's order."""
_OTHER_SETTING = (
    "This checkpoint is gone. When it was measured, the model was described otherwise (by another mapping, "
    "vocabulary, preprocessor or release)."
)


@dataclass(frozen=True)
class _Question:
    """What is being measured, as digests of the very rows and options that the experiment gets."""

    topic: Topic[Measurement]
    """Stands for the values and the options."""
    setting: str
    """Stands for the model, and for which column feeds which input."""
    wording: str


def measure(model: Model, step: int | None) -> Measurement:
    entry = model.entry(step)
    if model.files.has_data_in_memory:
        return _measure(model, entry)
    if measurement := _stored(model, entry):
        return measurement
    measurement, question = _measure(model, entry), _question(model)
    values = {"": measurement, _NAMES.name: [feature.name for feature in model.description.features]}
    model.results.put(entry, question.topic, _key(question, entry), values, question.setting)
    return measurement


def measure_all(model: Model) -> Iterator[int]:
    """Measures every checkpoint that can be, newest first, yielding how many are left."""
    for left, entry in reversed(list(enumerate(model.entries, 1))):
        yield left
        with suppress(FilesGoneError):  # `measurements` notes these.
            measure(model, entry.step)


def measurements(model: Model, is_complete: bool = True) -> Measurements:
    """Returns those stored so far from the given data, or else what the training callback logged."""
    if model.files.options.data and model.entries[-1].path:
        found = {entry.step: (entry, _stored(model, entry)) for entry in model.entries}
        measured = tuple(replace(each, step=step) for step, (_, each) in found.items() if each)
        missing = [step for step, (entry, each) in found.items() if not each and not entry.checkpoint]
        note = (
            f"There is no measurement of {name_steps(model.timeline.unit, missing, found)}: the files were "
            "deleted before being measured on these rows with these options."
        )
        if measured or can_measure(model):
            return Measurements("data", measured, (note,) if missing and is_complete else ())
    for run in model.timeline.runs:
        if history := read_logged(model.summaries, run):
            return Measurements("callback", tuple(logged.measurement for logged in history.values()))
    return Measurements(None, ())


def can_measure(model: Model) -> bool:
    return model.files.options.data is not None and model.newest.checkpoint is not None


def _measure(model: Model, entry: Entry) -> Measurement:
    files_of(model.newest)  # The network is read from these.
    with model.indexer.weights.open(entry) as reader:
        return _experiment(model).measure(reader, entry.path, _own_step(model, entry))


def _stored(model: Model, entry: Entry) -> Measurement | None:
    question = _question(model)
    key = _key(question, entry)
    if found := model.results.read(entry, question.topic, key, "").get(""):
        model.results.put(entry, question.topic, key, {}, question.setting)
    elif entry.checkpoint is None:
        found = _from_history(model, entry, question)
    # Results are stored by content, so they may come from a copy under another path and step.
    return found and replace(found, checkpoint=entry.path, step=_own_step(model, entry))


def _from_history(model: Model, entry: Entry, question: _Question) -> Measurement | None:
    """Returns what was measured on the same rows before the files were deleted, in today's names."""
    results, names = model.results, [feature.name for feature in model.description.features]
    data = model.files.data
    had_such_options = data.sample_weight is None and data.tolerance == DEFAULT_TOLERANCE
    if had_such_options and not results.references(entry, question.topic):
        old_topic = measurement_topic(format_1.measurement_name(model.files.options, model.files.data))
        for old in results.references(entry, old_topic)[:1]:
            results.put(entry, question.topic, old.key, {}, old.setting)  # From now on it goes by content.
    for reference in results.references(entry, question.topic, question.setting):
        found = results.read(entry, question.topic, reference.key, "").get("")
        before = results.read(entry, _NAMES, reference.key, _NAMES.name).get(_NAMES.name)
        if found and before and reference.setting == question.setting:
            return _renamed(found, dict(zip(before, names, strict=True)))
        if found and {feature.name for feature in found.features} <= set(names):
            return replace(found, notes=(*found.notes, _OTHER_SETTING))
    return None


def _renamed(measurement: Measurement, names: dict[str, str]) -> Measurement:
    if all(old == new for old, new in names.items()):
        return measurement

    def new(old: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(names.get(name, name) for name in old)

    features = (
        replace(
            f,
            name=names.get(f.name, f.name),
            correlated_with=new(f.correlated_with),
            conditional=f.conditional and replace(f.conditional, given=new(f.conditional.given)),
        )
        for f in measurement.features
    )
    groups = tuple(replace(group, columns=new(group.columns)) for group in measurement.groups)
    advice = measurement.advice and replace(measurement.advice, features=new(measurement.advice.features))
    findings = tuple(replace(f, feature=f.feature and new((f.feature,))[0]) for f in measurement.findings)
    note = "This checkpoint is gone, so these sentences call the features what they were called at the time."
    return replace(
        measurement,
        features=tuple(features),
        groups=groups,
        advice=advice,
        notes=(*measurement.notes, note),
        findings=findings,
    )


def _question(model: Model) -> _Question:
    def make() -> _Question:
        files, described = model.files, model.indexer.described
        tables = list(filter(None, [files.rows(), files.train_rows()]))
        # Only options that were set count, so that one added by a later release leaves the topic as it is.
        defaults = vars(DataOptions(None))
        given = vars(files.data) | {
            "rows": None,
            "train_rows": None,
            "label": _position(tables[0], files.data.label),
        }
        options = sorted((name, value) for name, value in given.items() if value != defaults[name])
        values = [(t.form, t.decimal_mark, t.count, list(t.sample.columns.values())) for t in tables]
        network = described.description.network
        feeds = [[_position(table, name) for name in network.inputs] for table in tables] if network else []
        return _Question(
            measurement_topic(digest(values, options)),
            digest(described.setting, feeds),
            digest(described.wording, [(table.name, table.columns, table.notes) for table in tables]),
        )

    return model.keep("question", make)


def _position(table: "Table", name: str | None) -> str | None:
    """Returns a word for the column's place in the table, or the name itself if it is no column's."""
    column = table.find(name) if name else None
    return f"#{table.columns.index(column)}" if column else name


def _key(question: _Question, entry: Entry) -> str:
    return digest(
        __version__, VERSION, question.topic.name, question.setting, question.wording, entry.fingerprint
    )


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
            tolerance=data.tolerance,
        ),
    )
