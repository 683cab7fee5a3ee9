"""The whole logdir in one result."""

from collections.abc import Callable
from dataclasses import replace

from tb_featimp.errors import FeatimpError, UnreadableError, UsageError
from tb_featimp.network.description import Feature, Part
from tb_featimp.results.importance import Score
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import (
    FeatureReport,
    GroupReport,
    ModelReport,
    PartReport,
    Report,
    SummaryKind,
    SummaryReport,
    VariableReport,
    Weights,
)
from tb_featimp.results.statistics import Block, Change, Distribution, Statistics
from tb_featimp.service.entries import Entry
from tb_featimp.service.failures import explain
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, TRAINED_ROWS, PartFacts, block_name
from tb_featimp.service.logged import read_logged
from tb_featimp.service.model import Model
from tb_featimp.service.queries.importance import findings, gap_notes, rankings, with_measured
from tb_featimp.service.queries.structure import parameters
from tb_featimp.service.queries.summaries import crowded_note, shown_tracks
from tb_featimp.service.tags import TagMatcher
from tb_featimp.service.workspace import Workspace

_NO_NUMBERS = Statistics(0, 0, None, None, None, None, None, None, None, None)


def build_report(
    workspace: Workspace, method: str | None, on_turn: Callable[[Model], None] = lambda _: None
) -> Report:
    """Returns the report of every model. One that fails is listed under the problems."""
    models, problems = [], []
    matchers: dict[str, TagMatcher] = {}
    goal = Goal.of(method)
    for name in (*workspace.names, *workspace.remembered_names):
        try:
            model = workspace.indexed(name, goal, on_turn)
            models.append(_model_report(model, method))
            matchers = dict.fromkeys(model.timeline.runs, TagMatcher(model.description)) | matchers
        except UsageError:
            raise
        except Exception as error:
            if name in (
                *workspace.names,
                *workspace.remembered_names,
            ):  # Else each of its checkpoints is listed already.
                problems.append(Problem(name, explain(error)))
    if workspace.files.options.data:
        models, unmeasured = _measured(workspace, models)
        problems += unmeasured
    logged: dict[str, Measurement] = {}
    for run in sorted(workspace.summaries.runs_with_importance(workspace.summaries.runs)):
        try:
            history = read_logged(workspace.summaries, run)
            logged[run] = history[max(history)].measurement
        except FeatimpError as error:
            problems.append(Problem(run, str(error)))
    summaries = {run: _run_report(workspace, run, matchers.get(run)) for run in workspace.summaries.runs}
    return Report(tuple(models), summaries, logged, (*workspace.problems(), *problems))


def _measured(workspace: Workspace, models: list[ModelReport]) -> tuple[list[ModelReport], list[Problem]]:
    """Measures each model that the rows fit. Rows that fit none are a wrong call."""
    from tb_featimp.service.queries.measurements import measure

    reports, errors = [], {}
    for report in models:
        try:
            found = workspace.ask(report.name, measure, report.step)
            reports.append(replace(report, measurement=found, findings=with_measured(report.findings, found)))
        except FeatimpError as error:
            reports.append(report)
            errors[report.checkpoint] = error
    if len(errors) == len(models) and (wrong := [e for e in errors.values() if isinstance(e, UsageError)]):
        raise wrong[0]
    return reports, [Problem(path, f"It was not measured. {error}") for path, error in errors.items()]


def _run_report(workspace: Workspace, run: str, matcher: TagMatcher | None) -> dict[str, SummaryReport]:
    kinds: dict[str, list[SummaryKind]] = {}
    for tag, kind, _ in shown_tracks(workspace.summaries, run):
        kinds.setdefault(tag, []).append(kind)
    return {
        tag: SummaryReport(found[0], tuple(found), matcher.feature(tag) if matcher else None)
        for tag, found in kinds.items()
    }


def _model_report(model: Model, method: str | None) -> ModelReport:
    description, scored = model.description, rankings(model, method)
    newest = model.newest if model.newest in scored else next(reversed(scored), None)
    if newest is None:
        raise UnreadableError(" ".join(gap_notes(model, method, scored)))
    ranking, figures = scored[newest].ranking, _Figures(model, newest)
    steps = [scored[entry].ranking.scores if entry in scored else None for entry in model.entries]
    features = [
        _feature_report(
            model, feature, ranking.scores[i], [s[i].value if s else None for s in steps], facts, figures
        )
        for i, (feature, facts) in enumerate(zip(description.features, model.part_facts(), strict=True))
    ]
    features.sort(key=lambda feature: -abs(feature.importance) if feature.importance is not None else 1)
    variables = {
        key: VariableReport(
            **vars(figures.of(Block(key)) or _weights(None)),
            shape=variable.shape,
            dtype=variable.dtype,
            role=variable.role,
            explanation=variable.explanation,
            slot_of=variable.slot.weight if variable.slot else None,
        )
        for key, variable in description.variables.items()
    }
    return ModelReport(
        name=model.name,
        checkpoint=newest.path,
        steps=tuple(entry.step for entry in model.entries) if model.numbered else (),
        step_unit=model.timeline.unit,
        restarts=tuple(restart.step for restart in model.timeline.restarts),
        runs=tuple(model.timeline.runs),
        source=description.source,
        method=ranking.stand_in or model.method(method),
        trust=ranking.trust,
        outputs=ranking.outputs,
        notes=(
            *description.notes,
            *ranking.notes,
            *_crowded_tags(model),
            *_history_notes(model, newest),
            *gap_notes(model, method, scored),
        ),
        findings=findings(model),
        features=tuple(features),
        variables=variables,
        groups=tuple(
            GroupReport(g.feature, g.members, g.value, g.error, g.basis, g.trust) for g in ranking.groups
        ),
        step=newest.step if model.numbered else None,
    )


def _history_notes(model: Model, shown: Entry) -> tuple[str, ...]:
    if shown is model.entries[-1] or shown.checkpoint is None:
        return model.notes
    return *model.notes, f"The figures are of {model.timeline.unit} {shown.step:,}, the newest still on disk."


def _crowded_tags(model: Model) -> list[str]:
    tracks = (found for run in model.timeline.runs for found in shown_tracks(model.summaries, run))
    crowded = (
        crowded_note(tag, track) for tag, kind, track in tracks if kind == "histogram" and track.layers > 1
    )
    first = next(crowded, None)
    return [f"{first} Such histograms are set aside, and the checkpoints are used."] if first else []


class _Figures:
    """The stored figures of one checkpoint."""

    def __init__(self, model: Model, entry: Entry) -> None:
        self._scanned = model.results.all(entry, DISTRIBUTIONS)
        self._trained = model.results.all(entry, TRAINED_ROWS)
        weights = model.indexer.weights
        self._changes = [weights.changes(entry, earlier) for earlier in weights.earlier(entry)]

    def of(self, block: Block | None) -> Weights | None:
        found = self._scanned.get(block_name(block)) if block else None
        return _weights(found, *(each.get(block) for each in self._changes)) if block and found else None

    def trained(self, block: Block | None) -> Weights | None:
        rows = self._trained.get(block_name(block)) if block else None
        return _weights(rows.trained) if rows and rows.trained else None


def _weights(
    found: Distribution | None, since_previous: Change | None = None, since_first: Change | None = None
) -> Weights:
    return Weights(
        **vars(found.statistics if found else _NO_NUMBERS),
        histogram=found.histogram if found else None,
        since_previous=since_previous,
        since_first=since_first,
    )


def _feature_report(
    model: Model,
    feature: Feature,
    score: Score,
    history: list[float | None],
    facts: tuple[PartFacts, ...],
    figures: _Figures,
) -> FeatureReport:
    return FeatureReport(
        name=feature.name,
        importance=score.value,
        share=score.share,
        error=score.error,
        basis=score.basis,
        trust=score.trust,
        per_output=score.per_output,
        history=tuple(history) if model.numbered else (),
        parameters=parameters(model.description, feature),
        parts=tuple(
            _part_report(part, known, figures) for part, known in zip(feature.parts, facts, strict=True)
        ),
        direction=score.direction,
        directions=score.directions,
    )


def _part_report(part: Part, facts: PartFacts, figures: _Figures) -> PartReport:
    return PartReport(
        kind=part.kind,
        kernel=part.kernel,
        rows=part.rows,
        table=part.table,
        categories=part.categories,
        rows_seen=facts.rows_seen,
        kernel_weights=figures.of(part.kernel_block),
        table_weights=figures.of(part.table_block),
        trained_weights=figures.trained(part.table_block),
        effective_rank=facts.effective_rank,
        axis=part.axis,
    )
