"""Features that the model ignores, that never vary, that are too large, or whose importance swings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tb_featimp.data.association import is_constant
from tb_featimp.diagnostics.findings.history import History, Snapshot
from tb_featimp.network.description import Feature
from tb_featimp.results.findings import Case, constant_output_finding, figure, merge, percent
from tb_featimp.results.importance import Finding

_IGNORED = 0.01  # Of the top feature's effect: less than an estimate's own error.
_NO_EFFECT = 1e-6  # Of the raw output: what rounding in float32 gives.
_SCALE_RATIO = 30.0  # Well beyond what an error in estimating the scale gives.
_SETTLING = 0.2
"""The share of training in which importance is expected to move."""
_SWING_RATIO = 3.0  # Healthy training rarely moves a settled feature this far.
_SWING_SHARE = 0.1  # A smaller move in a feature's share of all importance is not worth a note.
_SWING_EVEN_SHARES = 5  # With many features, five times an even share is as notable.


class _Point(NamedTuple):
    """A feature's importance at one checkpoint."""

    share: float
    value: float
    snapshot: Snapshot


def ignored(history: History) -> Finding | None:
    newest = history.snapshots[-1]
    scores = [(score.value, score) for score in newest.ranking.scores if score.value is not None]
    top = max((value for value, score in scores), default=0.0)
    if top <= _NO_EFFECT or history.barely_trained or history.broken:
        return None
    by_name = {feature.name: feature for feature in history.description.features}
    cases = []
    for value, score in sorted(scores, key=lambda pair: pair[0]):
        if score.feature in history.constants:
            continue
        if "low" in (score.trust, newest.ranking.trust) or value + 2 * (score.error or 0) >= _IGNORED * top:
            continue
        if value > 0:
            cases.append(Case(f"{percent(value / top)} of the top feature's estimated effect", score.feature))
        # No effect at all from weights that are not zero means that the simulated values never varied.
        elif _is_zeroed(history, by_name[score.feature]):
            cases.append(Case("its weights are all zero", score.feature))
    return merge(
        cases, "ignored", "advice", "feature",
        one="The model all but ignores {}.",
        then="That is an estimate: go by a measurement on labelled rows to drop a feature.",
    )  # fmt: skip


def constant_output(history: History) -> Finding | None:
    """Reports a model whose output no feature moves, provided that the simulated rows did differ."""
    ranking = history.snapshots[-1].ranking
    values = [score.value for score in ranking.scores]
    simulation = history.inputs.simulation if history.inputs else None
    if simulation is None or ranking.stand_in or history.barely_trained or history.broken:
        return None
    if any(value is None or value > _NO_EFFECT for value in values):
        return None
    if all(is_constant(own) for own in simulation.values.values()):
        return None
    evidence = f"No shuffle of simulated rows moves the raw output by {_NO_EFFECT:g}."
    if ranking.trust != "low" or all(_is_zeroed(history, each) for each in history.description.features):
        return constant_output_finding(evidence)
    message = (
        "The model gives every simulated row the same output, so the scores say nothing. Either its units "
        "have died, or its real inputs are on a scale that the files do not show."
    )
    return Finding("constant_output", "note", message, evidence)


def constant_inputs(history: History) -> Finding | None:
    return merge(
        [Case(evidence, name) for name, evidence in history.constants.items()],
        "constant_input", "advice", "feature",
        one="{} seems to have been constant throughout training, which teaches the model nothing.",
        many="{} seem to have been constant throughout training, which teaches the model nothing.",
        then="Check how the data is read, or drop the input: another value would meet untrained weights.",
    )  # fmt: skip


def single_valued(history: History) -> Finding | None:
    if history.barely_trained or history.broken:
        return None
    cases = []
    for feature in history.description.features:
        usages = [(part, history.usage(part)) for part in feature.parts]
        single = [(part, usage) for part, usage in usages if usage and usage.seen == 1]
        if single and len(single) == len(usages):
            part, usage = single[0]
            row = int(usage.rows[0])
            value = f"“{part.labels[row]}”" if row in part.labels else f"row {row:,}"
            cases.append(Case(f"only {value} was looked up", feature.name))
    return merge(
        cases, "single_valued", "advice", "categories",
        one="Training saw only one category of {}, so the model has nothing to learn there.",
        then="Check that the data's values match the vocabulary or the bucket edges.",
    )  # fmt: skip


def large_scale(history: History) -> Finding | None:
    """Finds inputs far above the lower quartile in size, so that a few cannot hide each other."""
    if not history.inputs or history.broken:
        return None
    scales = history.inputs.scales
    sizes = {name: math.hypot(scale.mean, scale.deviation) for name, scale in scales.items()}
    # A one-hot or an embedding has a size of about one.
    categorical = [1.0 for f in history.description.features if any(p.kind != "numeric" for p in f.parts)]
    known = [*(size for size in sizes.values() if size > 0), *categorical]
    if len(known) < 2:
        return None
    usual = max(sorted(known)[(len(known) - 1) // 4], 1.0)
    cases = [
        Case(f"values of about {figure(size)} in size, against {figure(usual)} for other inputs", name)
        for name, size in sorted(sizes.items(), key=lambda item: -item[1])
        if _SCALE_RATIO * usual <= size < math.inf
    ]
    return merge(
        cases, "large_scale", "advice", "feature",
        one="{} enters the network on a far larger scale than other inputs.",
        many="{} enter the network on a far larger scale than other inputs.",
        then="Standardising numeric inputs usually makes training faster and steadier.",
    )  # fmt: skip


def swings(history: History) -> list[Finding | None]:
    newest = history.snapshots[-1]
    settled = [
        snapshot
        for snapshot in history.snapshots[1:]
        if snapshot.step >= _SETTLING * newest.step and snapshot.ranking.trust != "low"
    ]
    if len(settled) < 2 or settled[-1] is not newest or history.broken:
        return []
    rose, fell = _swing_cases(history, settled)
    return [
        merge(
            rose, "rose", "note", "history",
            one="The importance of {} rose sharply after the start of training.",
            then="A late rise can mean memorising, in which case the feature is of no use on held-back rows.",
        ),
        merge(fell, "fell", "note", "history", one="The importance of {} fell sharply in training."),
    ]  # fmt: skip


def _is_zeroed(history: History, feature: Feature) -> bool:
    statistics = history.snapshots[-1].statistics
    zeroed = {
        b for b in history.description.blocks(feature) if b in statistics and statistics[b].zero_share == 1
    }
    return all(part.kernel_block in zeroed or part.table_block in zeroed for part in feature.parts)


def _swing_cases(history: History, snapshots: Sequence[Snapshot]) -> tuple[list[Case], list[Case]]:
    """Finds features whose effect and share both moved, as a share also moves with other features."""
    series: dict[str, list[_Point]] = {}
    for snapshot in snapshots:
        for score in snapshot.ranking.scores:
            if score.share is not None and score.value is not None and score.trust != "low":
                series.setdefault(score.feature, []).append(_Point(score.share, score.value, snapshot))
    least_gap = min(_SWING_SHARE, _SWING_EVEN_SHARES / max(len(series), 1))
    rose: list[tuple[float, Case]] = []
    fell: list[tuple[float, Case]] = []
    for name, points in series.items():
        now = points[-1]
        lowest, highest = min(points, key=lambda p: p.share), max(points, key=lambda p: p.share)
        for cases, then, small, large in (rose, lowest, lowest, now), (fell, highest, now, highest):
            gap = large.share - small.share
            if (
                gap >= least_gap
                and large.share >= _SWING_RATIO * small.share
                and large.value >= _SWING_RATIO * small.value
            ):
                evidence = (
                    f"{percent(then.share)} of all importance at {history.at(then.snapshot)}, "
                    f"{percent(now.share)} at {history.at(now.snapshot)}"
                )
                cases.append((gap, Case(evidence, name, step=then.snapshot.step)))
    return _by_gap(rose), _by_gap(fell)


def _by_gap(cases: list[tuple[float, Case]]) -> list[Case]:
    return [case for _, case in sorted(cases, key=lambda pair: -pair[0])]
