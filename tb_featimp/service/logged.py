"""What the training callback wrote, also shown as a model where a run has no checkpoints."""

from dataclasses import replace

from tb_featimp.errors import UnreadableError
from tb_featimp.network.description import Description, Feature, Part, Variable
from tb_featimp.results.importance import Method, Ranking, Score
from tb_featimp.results.measurement import Measurement
from tb_featimp.service.indexer import Indexer
from tb_featimp.service.ledger import Ledger
from tb_featimp.service.lineage import Entry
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


def read_logged(summaries: Summaries, run: str) -> dict[int, Logged]:
    """By step, or by epoch counted from 1 as checkpoints are."""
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
    description, ledger = _description(newest), Ledger(Database(None))
    for step, logged in history.items():
        ledger.rankings.put(str(step), _ranking(logged.measurement), _MEASURED.name)
        ledger.store_scan(str(step), logged.weights)
    entries = tuple(Entry(step, "", str(step), None) for step in history)
    timeline = Timeline.of({other: summaries.runs[other] for other in runs}, newest.step_unit)
    indexer = Indexer(description, entries, ledger, "")
    methods = {_MEASURED.name: _MEASURED}
    return Model(
        run, run, description, entries, True, methods, ledger, indexer, timeline, summaries, False, files
    )


def _description(logged: Logged) -> Description:
    names = dict.fromkeys([*logged.parts, *(feature.name for feature in logged.measurement.features)])
    features = tuple(
        Feature(
            name,
            tuple(
                Part(p.kind, p.kernel, p.rows, p.table, p.categories, axis=p.axis)
                for p in logged.parts.get(name, ())
            ),
        )
        for name in names
    )
    explanation = "Weights whose histograms the training callback logged."
    variables = {
        key: Variable(shape, "float32", "weight", explanation) for key, shape in logged.shapes.items()
    }
    return Description(
        variables,
        features,
        None,
        "Features and importance as the training callback logged them.",
        ("Save checkpoints into the logdir to see categories, findings and what-if as well.",),
    )


def _ranking(measurement: Measurement) -> Ranking:
    total = sum(feature.output_shift or 0 for feature in measurement.features)
    basis = f"measured on {measurement.rows:,} rows"
    scores = tuple(
        Score(
            f.name,
            f.output_shift,
            f.output_shift / total if total and f.output_shift is not None else None,
            f.output_shift_error,
            basis,
            "high",
        )
        for f in measurement.features
    )
    return Ranking(_MEASURED.name, scores, "high", measurement.notes)
