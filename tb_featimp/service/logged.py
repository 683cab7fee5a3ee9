"""What the training callback wrote, also shown as a model where a run has no checkpoints."""

from dataclasses import replace

from tb_featimp.errors import UnreadableError
from tb_featimp.results.importance import Method, Ranking, Score
from tb_featimp.results.measurement import Measurement
from tb_featimp.service.entries import Entry
from tb_featimp.service.indexing.indexer import Indexer
from tb_featimp.service.indexing.outlines import Described, described_by
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, Outline, VariableOutline, ranking_topic
from tb_featimp.service.indexing.weights import by_name
from tb_featimp.service.model import Model
from tb_featimp.service.timeline import Timeline
from tb_featimp.service.user_files import UserFiles
from tb_featimp.store.database import Database
from tb_featimp.summaries.ours import Logged, decode
from tb_featimp.summaries.source import Summaries

_MEASURED = Method(
    "measured",
    "Measured output shift",
    "How much the output moved when the feature was shuffled across the validation rows, during training.",
    "A feature that the model has memorised moves the output too; its loss increase tells the two apart.",
)
_SAVE_CHECKPOINTS = "Save checkpoints into the logdir to see categories, findings and what-if as well."


def read_logged(summaries: Summaries, run: str) -> dict[int, Logged]:
    """Returns what a run logged by step, or by epoch counted from 1 as checkpoints are."""
    found = {}
    for (tag, kind), track in summaries.runs[run].tracks.items():
        if kind == "importance":
            for datum in summaries.read(run, tag, kind):
                logged = decode(track.plugin_content, datum.value)
                step = datum.step + (logged.step_unit == "epoch")
                found[step] = replace(logged, measurement=replace(logged.measurement, step=step))
    return dict(sorted(found.items()))


def logged_model(run: str, runs: tuple[str, ...], summaries: Summaries, files: UserFiles) -> Model:
    history = read_logged(summaries, run)
    if not history:
        raise UnreadableError(f"The run {run} holds no importance summaries any more. Reload.")
    newest = history[max(history)]
    outline, entries = _outline(newest), tuple(Entry(str(step), step, "", "", None) for step in history)
    described = Described.of(described_by(outline, _SAVE_CHECKPOINTS))
    results = StoredResults(Database(None), run, described.setting)
    for entry, logged in zip(entries, history.values(), strict=True):
        ranking = _ranking(logged.measurement, [name for name, _ in outline.features])
        results.put(entry, ranking_topic(_MEASURED.name), f"ranking {entry.id}", {"": ranking})
        results.put(entry, DISTRIBUTIONS, f"weights {entry.id}", by_name(logged.weights))
    timeline = Timeline.of({other: summaries.runs[other] for other in runs}, newest.step_unit)
    indexer = Indexer(described, (), results, outline)  # It has nothing to read.
    return Model(run, run, entries, True, {_MEASURED.name: _MEASURED}, indexer, timeline, summaries, files)


def _outline(logged: Logged) -> Outline:
    names = dict.fromkeys([*logged.parts, *(feature.name for feature in logged.measurement.features)])
    explanation = "Weights whose histograms the training callback logged."
    return Outline(
        tuple((name, logged.parts.get(name, ())) for name in names),
        {
            key: VariableOutline(shape, "float32", "weight", explanation)
            for key, shape in logged.shapes.items()
        },
        "Features and importance as the training callback logged them.",
        logged.step_unit,
        counts_saves=False,
    )


def _ranking(measurement: Measurement, names: list[str]) -> Ranking:
    total = sum(feature.output_shift or 0 for feature in measurement.features)
    basis = f"measured on {measurement.rows:,} rows"
    scores = {
        f.name: Score(
            f.name,
            f.output_shift,
            f.output_shift / total if total and f.output_shift is not None else None,
            f.output_shift_error,
            basis,
            "high",
        )
        for f in measurement.features
    }
    ordered = (scores.get(name) or Score(name, None, None, None, "not scored", "low") for name in names)
    return Ranking(_MEASURED.name, tuple(ordered), "high", measurement.notes)
