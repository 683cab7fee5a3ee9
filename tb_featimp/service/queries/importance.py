"""Rankings over steps, and the findings drawn from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tb_featimp.diagnostics.comparison.changes import for_output
from tb_featimp.diagnostics.findings import History, Snapshot, find
from tb_featimp.errors import UsageError
from tb_featimp.results.importance import Finding, Ranking, Score
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.statistics import Block, Statistics
from tb_featimp.service.entries import Entry, reading
from tb_featimp.service.history.shown import name_steps
from tb_featimp.service.indexing.indexer import CAPTURE, DEFAULT_METHOD, Goal
from tb_featimp.service.indexing.rankings import StoredRanking
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, FINDINGS, Findings, block_name
from tb_featimp.service.indexing.weights import ByBlock
from tb_featimp.service.model import Model
from tb_featimp.service.views.importance import FeatureSeries, ImportanceSeries

T = TypeVar("T")

_REGROUPED = "the features were grouped otherwise, so some have no score there"
_OTHER_SETTING = "the model was described otherwise (by another mapping, vocabulary, preprocessor or release)"
_OTHER_MEASURE = "this checkpoint had to be ranked by another measure than the newest"
_OTHER_EVIDENCE = "the evidence about the inputs was of another kind"


def rankings(model: Model, method: str | None) -> dict[Entry, StoredRanking]:
    """Returns those stored so far, oldest first."""
    name = model.method(method).name
    return {entry: found for entry in model.entries if (found := model.indexer.rankings.get(entry, name))}


def gap_notes(model: Model, method: str | None, scored: Mapping[Entry, StoredRanking]) -> Iterator[str]:
    """Yields sentences on the deleted checkpoints whose ranking is missing, or is unlike the newest's."""
    yield from _missing_notes(model, method, scored)
    caveats = _caveats(model, scored)
    for caveat in dict.fromkeys(caveats.values()):
        steps = _named(model, [entry for entry in caveats if caveats[entry] == caveat])
        yield f"The files of {steps} are gone. When they were read, {caveat}."


def importance_series(model: Model, method: str | None, output: int | None = None) -> ImportanceSeries:
    scored = rankings(model, method)
    found = [each.ranking for each in scored.values()]
    newest = scored[model.newest].ranking if model.newest in scored else next(reversed(found), None)
    found = [_like(newest, ranking) for ranking in found if newest]
    outputs = newest.outputs if newest else ()
    if output is not None and newest and output >= len(outputs):
        raise UsageError(
            f"This method gives {len(outputs)} separate outputs, so there is no output {output}."
        )
    by_feature = zip(*(ranking.scores for ranking in found), strict=True)
    features = tuple(map(partial(_series, output), newest.scores if newest else (), by_feature))
    notes = step_notes(model, method, scored)
    return ImportanceSeries(
        (newest and newest.stand_in) or model.method(method),
        tuple(entry.step for entry in scored),
        features,
        tuple(ranking.trust for ranking in found),
        tuple(notes[entry] for entry in scored),
        outputs,
        tuple(_series(output, own, group_history(own, found)) for own in (newest.groups if newest else ())),
    )


def step_notes(
    model: Model, method: str | None, scored: Mapping[Entry, StoredRanking]
) -> dict[Entry, tuple[str, ...]]:
    """Returns, for each checkpoint, the sentences that qualify its ranking or say why it has none."""
    missing, caveats = tuple(_missing_notes(model, method, scored)), _caveats(model, scored)

    def notes(entry: Entry) -> tuple[str, ...]:
        own = [f"This checkpoint is gone. When it was read, {caveats[entry]}."] if entry in caveats else []
        return *(scored[entry].ranking.notes if entry in scored else ()), *own, *missing

    return {entry: notes(entry) for entry in model.entries}


def group_history(group: Score, rankings: Iterable[Ranking]) -> list[Score]:
    """Returns a group's score in each ranking, with no value where it was not scored as one."""
    unscored = replace(group, value=None, error=None, per_output=None)
    return [next((own for own in each.groups if own.members == group.members), unscored) for each in rankings]


def findings(model: Model) -> tuple[Finding, ...]:
    """Returns what the checkpoints up to the newest on disk show; nothing until each has been read."""
    newest, indexer = model.newest, model.indexer
    if DEFAULT_METHOD not in model.methods or indexer.due(CAPTURE):
        return ()
    scored = {entry: found for entry, found in rankings(model, None).items() if entry.step <= newest.step}
    if newest not in scored or not model.description.variables:
        return ()
    drawn_from = [(entry.step, found.key) for entry, found in scored.items()]
    key = indexer.key(FINDINGS.name, indexer.described.wording, model.timeline.unit, drawn_from)
    if newest.checkpoint is None and (last := model.results.get(newest, FINDINGS)):
        return last.findings  # These were drawn from more than is left.
    return model.results.ensure(newest, FINDINGS, key, lambda: _find(model, scored)).findings


def with_measured(estimated: Iterable[Finding], measurement: Measurement) -> tuple[Finding, ...]:
    """Returns a measurement's findings, and then those from the weights that it does not settle."""
    settled = {finding.kind for finding in measurement.findings} | (
        {"ignored"} if measurement.loss else set()
    )
    return *measurement.findings, *(finding for finding in estimated if finding.kind not in settled)


def _find(model: Model, scored: Mapping[Entry, StoredRanking]) -> Findings:
    def statistics(entry: Entry, block: Block) -> Statistics | None:
        found = model.results.get(entry, DISTRIBUTIONS, block_name(block))
        return found.statistics if found else None

    blocks, files = model.indexer.weights.blocks, model.newest.checkpoint
    usual = scored[model.newest].ranking.stand_in

    def comparable(ranking: Ranking) -> Ranking:
        return ranking if ranking.stand_in == usual else replace(ranking, scores=())

    snapshots = [
        Snapshot(entry.step, comparable(found.ranking), ByBlock(blocks, partial(statistics, entry)))
        for entry, found in scored.items()
    ]
    inputs = model.indexer.inputs() if files else None
    with reading(files) if files else nullcontext() as reader:
        return Findings(find(History(model.description, inputs, reader, model.timeline.unit, snapshots)))


def _like(newest: Ranking, ranking: Ranking) -> Ranking:
    """Returns the ranking, or none of its figures if they are of another measure than the newest's."""
    if (ranking.stand_in and ranking.stand_in.title) == (newest.stand_in and newest.stand_in.title):
        return ranking
    scores = tuple(Score(score.feature, None, None, None, _OTHER_MEASURE, "low") for score in ranking.scores)
    return replace(ranking, scores=scores, groups=(), trust="low")


def _series(output: int | None, newest: Score, scores: Sequence[Score]) -> FeatureSeries:
    if output is None:
        values, directions = [s.value for s in scores], [s.direction for s in scores]
    else:
        values = [for_output(score.per_output, output) for score in scores]
        directions = [for_output(score.directions, output) for score in scores]
    has_errors = output is None and any(score.error is not None for score in scores)
    errors = tuple(_brief(score.error) for score in scores) if has_errors else None
    return FeatureSeries(
        newest.feature,
        tuple(map(_brief, values)),
        errors,
        newest.basis,
        newest.trust,
        newest.members,
        _changes([score.basis for score in scores]),
        _changes([score.trust for score in scores]),
        _changes(directions),
    )


def _changes(values: Sequence[T]) -> tuple[tuple[int, T], ...]:
    """Returns the first value and each that differs from the one before it, with their indices."""
    return tuple((i, value) for i, value in enumerate(values) if i == 0 or value != values[i - 1])


def _brief(value: float | None) -> float | None:
    """Rounds to five digits, which halves the size of a reply that may hold a million figures."""
    return None if value is None else float(f"{value:.5g}")


def _missing_notes(model: Model, method: str | None, scored: Mapping[Entry, StoredRanking]) -> Iterator[str]:
    due = model.indexer.due(Goal.of(method))
    if missing := [e for e in model.entries if e not in scored and not e.checkpoint and e not in due]:
        yield (
            f"{model.method(method).title} cannot be had for {_named(model, missing)}: the files are gone, "
            "and what was stored of them is not enough for it."
        )


def _caveats(model: Model, scored: Mapping[Entry, StoredRanking]) -> dict[Entry, str]:
    """Returns, for each deleted checkpoint whose ranking is unlike the newest's, what was different."""
    caveats = {}
    usual = _evidence(scored[model.newest].ranking) if model.newest in scored else None
    for entry, found in scored.items():
        if found.unmatched:
            caveats[entry] = _REGROUPED
        elif found.setting != model.results.setting:
            caveats[entry] = _OTHER_SETTING
        elif usual and entry.path and not entry.checkpoint and _evidence(found.ranking) - usual:
            caveats[entry] = _OTHER_EVIDENCE
    return caveats


def _evidence(ranking: Ranking) -> set[str]:
    return {score.basis for score in ranking.scores if score.value is not None}


def _named(model: Model, entries: Sequence[Entry]) -> str:
    return name_steps(model.timeline.unit, (e.step for e in entries), (e.step for e in model.entries))
