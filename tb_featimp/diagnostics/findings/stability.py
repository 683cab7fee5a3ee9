"""Weights that turn NaN, explode or stand still. These rules need only the stored statistics."""

import math
from collections.abc import Callable, Iterator, Sequence

from tb_featimp.diagnostics.findings.history import History, Snapshot
from tb_featimp.results.findings import Case, figure, merge
from tb_featimp.results.importance import Finding
from tb_featimp.results.statistics import Block, Statistics

_EXPLODED_SIZE = 100.0  # Weights start under 1, so growth below this is ordinary.
_EXPLODED_GROWTH = 20.0  # Over what its slowest pace so far would give, so beyond any speeding up.
_ABSURD_SIZE = 1e9  # No scale of labels explains this.
_LARGE_SIZE = 1e4  # Only raw labels of a large scale explain this.
_LOWER_THE_RATE = "A lower learning rate, gradient clipping or standardised inputs usually cure this."


def non_finite(history: History) -> Finding | None:
    for before, snapshot in zip([None, *history.snapshots], history.snapshots, strict=False):
        blamed = _blame(history, snapshot, history.weights, lambda each: each.non_finite / max(each.count, 1))
        if not blamed:
            continue
        cases = [
            Case(f"{each.non_finite:,} of {each.count:,} values", feature, key, snapshot.step)
            for feature, key, each in blamed
        ]
        clean = f"All were finite at {history.at(before)}." if before else "No earlier checkpoint is known."
        advice = "Check the data for missing values, or lower the learning rate."
        one = f"The weights of {{}} hold NaN or infinite values, first at {history.at(snapshot)}."
        then = f"{clean} {advice if history.broken else 'The newest checkpoint has none.'}"
        return merge(cases, "non_finite", "alarm", "histograms", one=one, then=then)
    return None


def exploding(history: History) -> Finding | None:
    """Finds weights that outgrow the number of updates, which healthy ones never do at any scale."""
    slowest: dict[str, tuple[float, Snapshot]] = {}
    for snapshot in history.snapshots:
        blown = {}
        for key, size in _sizes(history, snapshot):
            pace, earlier = slowest.get(key, (math.inf, None))
            limit = max(_EXPLODED_SIZE, _EXPLODED_GROWTH * pace * max(snapshot.step, 1))
            if size >= min(limit, _ABSURD_SIZE):
                blown[key] = earlier
            if snapshot.step > 0 and max(size, 1) / snapshot.step < pace:
                slowest[key] = max(size, 1) / snapshot.step, snapshot
        if blown:
            cases = _large_cases(history, snapshot, blown, _EXPLODED_SIZE)
            one = f"The weights of {{}} have exploded, first at {history.at(snapshot)}."
            return merge(cases, "exploding", "alarm", "histograms", one=one, then=_LOWER_THE_RATE)
    newest = history.snapshots[-1]
    large = dict.fromkeys(key for key, size in _sizes(history, newest) if size >= _LARGE_SIZE)
    return merge(
        _large_cases(history, newest, large, _LARGE_SIZE), "large_weights", "advice", "histograms",
        one="The weights of {} are very large.",
        then="Unless the label is on that scale too, training has diverged.",
    )  # fmt: skip


def frozen(history: History) -> Finding | None:
    """Finds weights that stopped moving, by exact statistics, as a sample can miss the few that move."""
    snapshots, cases = history.snapshots, []
    if history.barely_trained or history.broken or len(snapshots) < 2:
        return None
    if all(_same(snapshots[-2], snapshots[-1], Block(key)) for key in history.weights):
        return None
    for feature in history.description.features:
        tables = (part.table_block for part in feature.parts if part.kind == "embedding")
        for block in filter(None, dict.fromkeys(tables)):
            start = len(snapshots) - 1
            while start and _same(snapshots[start - 1], snapshots[-1], block):
                start -= 1
            if start == 0 or start <= len(snapshots) - 3:
                evidence = f"the same from {history.at(snapshots[start])} to {history.at(snapshots[-1])}"
                cases.append(Case(evidence, feature.name, block.variable, snapshots[start].step))
    return merge(
        cases, "frozen", "advice", "histograms",
        one="The embedding of {} is not changing while the rest of the model trains.",
        many="The embeddings of {} are not changing while the rest of the model trains.",
        then="Unless that is on purpose, check `trainable` and that gradients reach the optimizer.",
    )  # fmt: skip


def _same(a: Snapshot, b: Snapshot, block: Block) -> bool:
    if block not in a.statistics or block not in b.statistics:
        return False
    old, new = a.statistics[block], b.statistics[block]
    pairs = (old.mean_abs, new.mean_abs), (old.std, new.std), (old.min, new.min), (old.max, new.max)
    # The compiled and the NumPy scan differ in the last digits.
    return all(math.isclose(x or 0, y or 0, rel_tol=1e-12) for x, y in pairs)


def _size(statistics: Statistics) -> float:
    return max(-(statistics.min or 0), statistics.max or 0)


def _sizes(history: History, snapshot: Snapshot) -> Iterator[tuple[str, float]]:
    """Measures kernels and tables alone, as biases and statistics rightly take the scale of the data."""
    for key in history.weights:
        variable = history.description.variables[key]
        statistics = snapshot.statistics.get(Block(key))
        if statistics and len(variable.shape) > 1 and "float" in variable.dtype:
            yield key, _size(statistics)


def _large_cases(
    history: History, snapshot: Snapshot, earlier: dict[str, Snapshot | None], least: float
) -> list[Case]:
    cases = []
    for feature, key, each in _blame(
        history, snapshot, list(earlier), lambda s: _size(s) * (_size(s) >= least)
    ):
        evidence = f"up to ±{figure(_size(each))}"
        if before := earlier[key]:
            evidence += (
                f", from at most ±{figure(_size(before.statistics[Block(key)]))} at {history.at(before)}"
            )
        cases.append(Case(evidence, feature, key, snapshot.step))
    return cases


def _blame(
    history: History, snapshot: Snapshot, keys: Sequence[str], badness: Callable[[Statistics], float]
) -> list[tuple[str | None, str, Statistics]]:
    """Lists the features with bad weights in these variables, worst first, then the other bad variables."""
    known = snapshot.statistics
    bad = {key: known[Block(key)] for key in keys if Block(key) in known and badness(known[Block(key)])}
    if not bad:
        return []
    found: list[tuple[str | None, str, Statistics]] = []
    claimed: set[str] = set()
    for feature in history.description.features:
        blocks = (b for b in history.description.blocks(feature) if b.variable in bad and b in known)
        if own := [block for block in blocks if badness(known[block])]:
            worst = max(own, key=lambda block: badness(known[block]))
            found.append((feature.name, worst.variable, known[worst]))
            claimed.update(block.variable for block in own)
    found += [(None, key, statistics) for key, statistics in bad.items() if key not in claimed]
    return sorted(found, key=lambda each: (each[0] is None, -badness(each[2])))
