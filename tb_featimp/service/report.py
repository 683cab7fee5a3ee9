"""The whole logdir in one result."""

from collections.abc import Callable

from tb_featimp.errors import FeatimpError, UsageError
from tb_featimp.network.description import Feature, Part
from tb_featimp.results.importance import Score
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import (
    FeatureReport,
    ModelReport,
    PartReport,
    Report,
    SummaryKind,
    SummaryReport,
    VariableReport,
    Weights,
)
from tb_featimp.results.statistics import Block, Distribution, Statistics
from tb_featimp.service.failures import explain
from tb_featimp.service.ledger import Detail, PartFacts, block_name
from tb_featimp.service.logged import read_logged
from tb_featimp.service.model import Model
from tb_featimp.service.queries.importance import findings, rankings
from tb_featimp.service.queries.structure import parameters
from tb_featimp.service.queries.summaries import crowded_note, shown_tracks
from tb_featimp.service.tags import TagMatcher
from tb_featimp.service.workspace import Workspace

_NO_NUMBERS = Statistics(0, 0, None, None, None, None, None, None, None, None)


def build_report(
    workspace: Workspace, method: str | None, on_turn: Callable[[Model], None] = lambda _: None
) -> Report:
    """One model that fails is listed under the problems, and the others are still reported."""
    models, problems = [], []
    matchers: dict[str, TagMatcher] = {}
    for name in workspace.names:
        try:
            model = workspace.indexed(name, on_turn)
            models.append(_model_report(model, method))
            matchers = dict.fromkeys(model.timeline.runs, TagMatcher(model.description)) | matchers
        except UsageError:
            raise
        except Exception as error:
            if name in workspace.names:  # Else each of its checkpoints is listed already.
                problems.append(Problem(name, explain(error)))
    logged: dict[str, Measurement] = {}
    for run in sorted(workspace.summaries.runs_with_importance()):
        try:
            history = read_logged(workspace.summaries, run)
            logged[run] = history[max(history)].measurement
        except FeatimpError as error:
            problems.append(Problem(run, str(error)))
    summaries = {run: _run_report(workspace, run, matchers.get(run)) for run in workspace.summaries.runs}
    return Report(tuple(models), summaries, logged, (*workspace.problems(), *problems))


def _run_report(workspace: Workspace, run: str, matcher: TagMatcher | None) -> dict[str, SummaryReport]:
    kinds: dict[str, list[SummaryKind]] = {}
    for tag, kind, _ in shown_tracks(workspace.summaries, run):
        kinds.setdefault(tag, []).append(kind)
    return {
        tag: SummaryReport(found[0], tuple(found), matcher.feature(tag) if matcher else None)
        for tag, found in kinds.items()
    }


def _model_report(model: Model, method: str | None) -> ModelReport:
    description, scored = model.description, list(rankings(model, method))
    newest, ranking = scored[-1]
    history = [{score.feature: score for score in each.scores} for _, each in scored]
    figures, facts = _Figures(model, newest.fingerprint), model.part_facts()
    features = [
        _feature_report(model, feature, [scores[feature.name] for scores in history], facts(feature), figures)
        for feature in description.features
    ]
    features.sort(key=lambda feature: -abs(feature.importance) if feature.importance is not None else 1)
    variables = {
        key: VariableReport(
            **vars(figures.of(Block(key)) or _weights(None, None)),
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
        steps=tuple(entry.step for entry, _ in scored) if model.numbered else (),
        step_unit=model.timeline.unit,
        restarts=tuple(restart.step for restart in model.timeline.restarts),
        runs=tuple(model.timeline.runs),
        source=description.source,
        method=ranking.stand_in or model.method(method),
        trust=ranking.trust,
        outputs=ranking.outputs,
        notes=(*description.notes, *ranking.notes, *_crowded_tags(model)),
        findings=findings(model),
        features=tuple(features),
        variables=variables,
    )


def _crowded_tags(model: Model) -> list[str]:
    tracks = (found for run in model.timeline.runs for found in shown_tracks(model.summaries, run))
    crowded = (
        crowded_note(tag, track) for tag, kind, track in tracks if kind == "histogram" and track.layers > 1
    )
    first = next(crowded, None)
    return [f"{first} Such histograms are set aside, and the checkpoints are used."] if first else []


class _Figures:
    """The stored figures of one checkpoint."""

    def __init__(self, model: Model, fingerprint: str) -> None:
        self._scanned = model.ledger.distributions.all(fingerprint)
        self._details = model.ledger.details.all(fingerprint)

    def of(self, block: Block | None) -> Weights | None:
        found = self._scanned.get(block_name(block)) if block else None
        return _weights(found, self._details.get(block_name(block))) if block and found else None

    def trained(self, block: Block | None) -> Weights | None:
        detail = self._details.get(block_name(block)) if block else None
        return _weights(detail.trained, None) if detail and detail.trained else None


def _weights(found: Distribution | None, detail: Detail | None) -> Weights:
    return Weights(
        **vars(found.statistics if found else _NO_NUMBERS),
        histogram=found.histogram if found else None,
        since_previous=detail.since_previous if detail else None,
        since_first=detail.since_first if detail else None,
    )


def _feature_report(
    model: Model, feature: Feature, scores: list[Score], facts: tuple[PartFacts, ...], figures: _Figures
) -> FeatureReport:
    score = scores[-1]
    return FeatureReport(
        name=feature.name,
        importance=score.value,
        share=score.share,
        error=score.error,
        basis=score.basis,
        trust=score.trust,
        per_output=score.per_output,
        history=tuple(each.value for each in scores) if model.numbered else (),
        parameters=parameters(model.description, feature),
        parts=tuple(
            _part_report(part, known, figures) for part, known in zip(feature.parts, facts, strict=True)
        ),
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
