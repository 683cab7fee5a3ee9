"""Tells which features rose, fell, came and went, and which changes are within noise.

Two trainings of one model differ by tens of sampling errors, so most of the noise is an allowance for
retraining: a fraction of the feature's own figure, and of a typical feature's.
"""

import math
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tb_featimp.phrases import listed
from tb_featimp.results.comparison import (
    DEFAULT_NOISE,
    ComparedFigure,
    ComparedSide,
    Comparison,
    FeatureChange,
    Outcome,
)
from tb_featimp.results.importance import Finding, Score

T = TypeVar("T")

_TYPICAL_WEIGHT = 2  # A feature that does nothing still gets a figure, which varies with the others' size.
_DOUBTED_WEIGHT = 3  # In its place, where trust is not high or a tied feature is judged alone.
_MATTERS = 0.75  # Of the typical figure. A smaller feature's direction can differ between retrainings.
_STANDARD_ERRORS = 3
_POSITIONAL = re.compile(r".*\[\d+\]")


@dataclass(frozen=True)
class Ranked:
    """One side of a comparison, wherever it comes from."""

    side: ComparedSide
    scores: Sequence[Score]
    """Of features and of groups."""
    outputs: tuple[str, ...] = ()
    findings: tuple[Finding, ...] | None = None


def compare(
    before: Ranked, after: Ranked, by: ComparedFigure, output: int | None, noise: float = DEFAULT_NOISE
) -> Comparison:
    methods = before.side.method, after.side.method
    is_comparable = len({(method.name, method.title) for method in methods}) == 1
    outputs = _matching_outputs(before.outputs, after.outputs, output)
    sides = [
        [_of_output(s, own) for s in each.scores] for each, own in zip((before, after), outputs, strict=True)
    ]
    groups = [{s.members for s in side if s.members and s.value is not None} for side in sides]
    # With less trust, a group's figure varies severalfold between retrainings, and its members' do not.
    shared = groups[0] & groups[1] if before.side.trust == after.side.trust == "high" else set()
    earlier, later = (_Figures(side, shared, by) for side in sides)
    rule = _Rule(noise, max(earlier.typical, later.typical), earlier.tied | later.tied, is_comparable)
    features = [rule.judge(name, earlier, later) for name in later.scores | earlier.scores]
    features.sort(key=lambda each: math.inf if each.change is None else -each.change)
    by_size = sorted(features, key=lambda each: -abs(each.change or each.after or each.before or 0))

    def named(outcome: Outcome) -> tuple[str, ...]:
        return tuple(each.name for each in by_size if each.outcome == outcome)

    notes = [*_output_notes(before, after, output, outputs[1]), *_name_notes(named("came") + named("went"))]
    if before.side == after.side:
        notes.append("Both sides are the same checkpoint.")
    if is_comparable:
        notes += _unknown_notes(named("unknown"), earlier, later)
    else:
        notes.append(
            f"{before.side.name} is ranked by “{methods[0].title}” and {after.side.name} by "
            f"“{methods[1].title}”. These are different measures, so only the ranks are given."
        )
    return Comparison(
        before=before.side,
        after=after.side,
        by=by,
        output=None if outputs[1] is None else after.outputs[outputs[1]],
        is_comparable=is_comparable,
        features=tuple(features),
        rose=named("rose"),
        fell=named("fell"),
        came=named("came"),
        went=named("went"),
        flipped=tuple(each.name for each in by_size if each.flipped),
        findings=after.findings,
        new_findings=_new_findings(before.findings, after.findings or ()),
        notes=(*notes, *_side_notes(before.side, after.side)),
    )


def for_output(figures: Sequence[T | None] | None, output: int) -> T | None:
    """Returns one output's entry of a score's `per_output` or `directions`, if it has one."""
    return figures[output] if figures and output < len(figures) else None


class _Figures:
    """One side's scores by name, with each of the given groups ranked in place of its members."""

    def __init__(self, scores: Sequence[Score], groups: Collection[tuple[str, ...]], by: ComparedFigure):
        self.tied = {name for score in scores for name in score.members}
        self.grouped = {name for members in groups for name in members}
        kept = {s.feature: s for s in scores if not s.members or s.members in groups}
        sizes = {n: abs(s.value) for n, s in kept.items() if s.value is not None and n not in self.grouped}
        total = sum(sizes.values()) if by == "share" else 1
        self.scores = {name: _divided(score, total) for name, score in kept.items()}
        self.typical = _typical(list(sizes.values())) / (total or 1)
        places = reversed(list(enumerate(sorted(sizes.values(), reverse=True), 1)))
        rank_of = {size: rank for rank, size in places}  # Equal sizes share the first of their ranks.
        self.ranks = {name: rank_of[size] for name, size in sizes.items()}


@dataclass(frozen=True)
class _Rule:
    """Judges each feature's change against what noise would explain."""

    noise: float
    typical: float
    tied: Collection[str]
    is_comparable: bool

    def judge(self, name: str, earlier: _Figures, later: _Figures) -> FeatureChange:
        old, new = earlier.scores.get(name), later.scores.get(name)
        before, after = (score.value if score and self.is_comparable else None for score in (old, new))
        found = FeatureChange(
            name=name,
            outcome="unknown" if old and new else "came" if new else "went",
            before=before,
            after=after,
            rank_before=earlier.ranks.get(name),
            rank_after=later.ranks.get(name),
            direction_before=old.direction if old else None,
            direction_after=new.direction if new else None,
            members=new.members if new else (),
        )
        if not old or not new or before is None or after is None:
            return found
        smaller, larger = sorted((abs(before), abs(after)))
        is_reversed = {old.direction, new.direction} == {"up", "down"}
        found = replace(found, flipped=is_reversed and smaller > _MATTERS * self.typical)
        if name in later.grouped:
            return replace(found, outcome="tied")
        is_trusted = old.trust == new.trust == "high"
        weight = _TYPICAL_WEIGHT if is_trusted and name not in self.tied else _DOUBTED_WEIGHT
        sampling = _STANDARD_ERRORS * math.hypot(old.error or 0, new.error or 0)
        noise = math.hypot(self.noise * (larger + weight * self.typical), sampling)
        change = abs(after) - abs(before)
        if abs(change) <= noise:
            return replace(found, outcome="within_noise", change=change, noise=noise)
        if old.basis != new.basis and not is_trusted:  # The evidence may have changed, and not the model.
            return found
        return replace(found, outcome="rose" if change > 0 else "fell", change=change, noise=noise)


def _typical(sizes: Sequence[float]) -> float:
    """Returns the median or, where most features are all but unused, a third of the mean."""
    return max(statistics.median(sizes), statistics.fmean(sizes) / 3) if sizes else 0


def _divided(score: Score, total: float) -> Score:
    if score.value is None:
        return score
    if not total:
        return replace(score, value=None, basis="every figure is zero, so there are no shares")
    return replace(score, value=score.value / total, error=score.error and score.error / total)


def _matching_outputs(
    before: Sequence[str], after: Sequence[str], output: int | None
) -> tuple[int, int] | tuple[None, None]:
    """Returns where each side has the later one's chosen output: by its name, or else by its place."""
    if output is None or output >= len(after):
        return None, None
    if after[output] in before:
        return before.index(after[output]), output
    # A framework numbers its layers' names, so a model that is built again may share none.
    return (output, output) if len(before) == len(after) and not set(before) & set(after) else (None, None)


def _of_output(score: Score, output: int | None) -> Score:
    if output is None:
        return score
    value, direction = for_output(score.per_output, output), for_output(score.directions, output)
    return replace(score, value=value, direction=direction, error=None)


def _new_findings(before: Sequence[Finding] | None, after: Sequence[Finding]) -> tuple[Finding, ...]:
    known = {(finding.kind, finding.feature) for finding in before or ()}
    return () if before is None else tuple(f for f in after if (f.kind, f.feature) not in known)


def _output_notes(before: Ranked, after: Ranked, wanted: int | None, found: int | None) -> Iterator[str]:
    if wanted is not None and found is None:
        lacking = before if wanted < len(after.outputs) else after
        name = after.outputs[wanted] if lacking is before else wanted
        yield f"{lacking.side.name} has no figures for output “{name}”, so all outputs are compared together."
    if found is None and len(before.outputs) != len(after.outputs):
        yield "The two have different outputs, which by itself can change what matters."


def _name_notes(came_or_went: Sequence[str]) -> Iterator[str]:
    if any(_POSITIONAL.fullmatch(name) for name in came_or_went):
        yield (
            "Some columns are known only by their position, and their number differs, so one name may stand "
            "for two different columns. Name them with tb_featimp.record or a mapping file."
        )


def _side_notes(before: ComparedSide, after: ComparedSide) -> Iterator[str]:
    """Yields what qualifies one side alone under its name, and what qualifies both once."""
    for side, other in ((before, after), (after, before)):
        yield from (f"For {side.name}: {note}" for note in side.notes if note not in other.notes)
    yield from (note for note in after.notes if note in before.notes)


def _unknown_notes(unknown: Sequence[str], earlier: _Figures, later: _Figures) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name in unknown:
        old, new = earlier.scores[name], later.scores[name]
        if unscored := next((score for score in (new, old) if score.value is None), None):
            reason = f"a figure is missing ({unscored.basis})"
        else:
            reason = (
                f"the figures rest on different evidence (“{old.basis}”, then “{new.basis}”), which may be "
                "all that changed. Comparing on data tells"
            )
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Not compared: {listed(names, str)}, since {reason}."
