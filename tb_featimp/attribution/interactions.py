"""Finds the pairs of features whose effects do not simply add.

One shuffle of each feature shows how much it interacts with all others together, which bounds each of its
pairs. Pairs are tried among the features that interact most: all on a few rows, and the best on many.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from tb_featimp.arrays import Array, row_means
from tb_featimp.attribution.context import Context
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed
from tb_featimp.results.effects import Interactions, Pair
from tb_featimp.runtime.budget import rows_for_question
from tb_featimp.runtime.runner import split

_GROUP = 4  # Rows that exchange values with one another in the screening.
_FEWEST_ROWS, _TRIAL_ROWS, _MOST_ROWS = 128, 256, 4096
_MOST_FEATURES = 60  # Which make 1,770 pairs.
_MOST_REFINED = 120
_ROUNDING = 2e-5  # Of the output's size: what float32 leaves over in an additive model.
_NOTABLE = 0.01  # Of the output's variance.
_CLEAR = 2.0  # In standard errors.


def find_interactions(context: Context, checkpoint: str, limit: int) -> Interactions:
    sample, outputs = context.sample, context.outputs.astype(np.float64)
    if len(outputs) < 2:
        raise UsageError("Finding interactions takes at least two rows that the model can answer for.")
    names, variance = list(sample.players), float(outputs.var(axis=0).mean())
    rounding = _ROUNDING * float(np.sqrt(np.square(outputs).mean()))
    if variance <= rounding**2:
        return Interactions(checkpoint, (), None, "The output is the same for every row.", sample.source())
    totals, additive = _screened(context)
    order = [i for i in np.argsort(-totals, kind="stable").tolist() if totals[i] > rounding]
    pairs = list(combinations([names[i] for i in order[:_MOST_FEATURES]], 2))
    found = _strengths(context, pairs, variance, _TRIAL_ROWS) if len(pairs) > _MOST_REFINED else []
    best = [pair.features for pair in found[:_MOST_REFINED]] or pairs
    found = _strongest_first([*_strengths(context, best, variance, _MOST_ROWS), *found[_MOST_REFINED:]])
    found = [pair for pair in found if pair.strength > rounding]
    notes = _ties(context, found[:limit])
    if len(order) > _MOST_FEATURES:
        notes.append(
            f"Pairs were tried among the {_MOST_FEATURES} of {len(names):,} features that interact most. "
            f"No other pair can be much stronger than {totals[order[_MOST_FEATURES]]:.2g}."
        )
    source = sample.source()
    return Interactions(
        checkpoint,
        tuple(found[:limit]),
        additive,
        _summary(found, additive),
        replace(source, notes=(*notes, *source.notes)),
    )


def _screened(context: Context) -> tuple[Array, float]:
    """Returns each feature's interaction with all others, and the share of the variance that is additive."""
    runner, features = context.runner, list(context.sample.players.values())
    count = rows_for_question(runner, context.rows, (_GROUP - 1) * len(features), _FEWEST_ROWS, _MOST_ROWS)
    drawn = _drawn(len(context.rows), count - count % _GROUP, seed=0)
    own = context.outputs[drawn].astype(np.float64)

    def work(groups: slice) -> Array:
        """Returns by row each feature's squared interaction, and then each donor's residuals."""
        block = slice(groups.start * _GROUP, groups.stop * _GROUP)
        batch, before = runner.batch(context.rows.take(drawn[block])), own[block]
        # In each shuffle, rows trade values in pairs.
        donors = np.arange(len(before)) ^ np.arange(1, _GROUP)[:, None]
        squares, summed = [], np.zeros((*donors.shape, before.shape[1]))
        for name in features:
            changes = batch.swapped([name], donors.ravel()).reshape(summed.shape) - before
            given = np.take_along_axis(changes, donors[:, :, None], axis=1)
            squares.append(np.square(changes + given).mean(axis=(0, 2)))
            summed += given
        # What a row's features do one by one in another row falls short of the difference between the two.
        residuals = before - before[donors] - summed
        return np.hstack([np.array(squares).T, residuals.swapaxes(0, 1).reshape(len(before), -1)])

    with np.errstate(all="ignore"):
        found = np.vstack(
            runner.map(work, split(len(drawn) // _GROUP, max(1, runner.block_rows // _GROUP**2)))
        )
    is_finite = np.isfinite(found).all(axis=1)
    if is_finite.sum() < 2:
        raise UsageError(
            "The model's output is not finite once features are shuffled, so pairs cannot be told."
        )
    squares, residuals = np.split(found[is_finite], [len(features)], axis=1)
    residuals = residuals.reshape(len(squares), _GROUP - 1, -1)
    residuals = residuals - residuals.mean(axis=(0, 1))
    # A row's residuals from different partners share only what is not additive in the row itself.
    rest = np.mean(
        [(residuals[:, j] * residuals[:, k]).mean() for j, k in combinations(range(_GROUP - 1), 2)]
    )
    variance = own[is_finite].var(axis=0).mean()
    return np.sqrt(squares.mean(axis=0)), float(np.clip(1 - rest / variance, 0, 1)) if variance else 1.0


def _strengths(
    context: Context, pairs: Sequence[tuple[str, str]], variance: float, most_rows: int
) -> list[Pair]:
    """Measures the pairs, with independent shuffles of their two features. The strongest comes first."""
    if not pairs:
        return []
    runner, players = context.runner, context.sample.players
    count = rows_for_question(runner, context.rows, len(pairs), _FEWEST_ROWS, most_rows, seconds=2)
    drawn = _drawn(len(context.rows), count, seed=1)

    def work(block: slice) -> Array:
        batch, size = runner.batch(context.rows.take(drawn[block])), block.stop - block.start
        sides = []
        for shift, names in enumerate(zip(*pairs, strict=True), 1):
            changes = {
                name: batch.taken([players[name]], np.roll(np.arange(size), shift)) for name in set(names)
            }
            sides.append({name: (own, batch.replaced(own, size)) for name, own in changes.items()})
        squares = np.empty((len(pairs), size))
        for row, (first, second) in zip(squares, pairs, strict=True):
            (one, with_one), (other, with_other) = sides[0][first], sides[1][second]
            both = batch.replaced(one | other, size)
            row[:] = row_means(
                np.square(both - with_one - with_other + context.outputs[drawn[block]], dtype=np.float64)
            )
        return squares

    with np.errstate(all="ignore"):
        squares = np.hstack(
            runner.map(work, split(count, max(_GROUP, min(runner.block_rows, _MOST_ROWS // 2))))
        )
    independent = min(count, len(context.rows))
    return _strongest_first(
        [_pair(*each, variance, independent) for each in zip(pairs, squares, strict=True)]
    )


def _pair(features: tuple[str, str], squares: Array, variance: float, rows: int) -> Pair:
    squares = squares[np.isfinite(squares)]
    strength = float(np.sqrt(squares.mean())) if len(squares) else 0.0
    error = float(squares.std() / np.sqrt(rows)) / (2 * strength) if strength else 0.0
    # The four terms of the strength each carry the pair's own variance once.
    is_notable = max(strength - _CLEAR * error, 0) ** 2 / 4 >= _NOTABLE * variance
    return Pair(features, strength, error, min(strength**2 / 4 / variance, 1), is_notable)


def _strongest_first(pairs: list[Pair]) -> list[Pair]:
    return sorted(pairs, key=lambda pair: -pair.strength)


def _drawn(available: int, count: int, seed: int) -> Array:
    """Draws positions in random order, each as often as any other."""
    return np.random.default_rng(seed).permutation(np.resize(np.arange(available), count))


def _ties(context: Context, pairs: Sequence[Pair]) -> list[str]:
    names = dict.fromkeys(name for pair in pairs if pair.is_notable for name in pair.features)
    if tied := [name for name in names if context.sample.tied_with(name)]:
        return [
            f"Other columns move together with {listed(tied, str)}. Shuffling those alone makes rows "
            "that never occur, so their pairs may look stronger than they are."
        ]
    return []


def _summary(pairs: Sequence[Pair], additive: float) -> str:
    if not pairs:
        return "The model is additive: no feature's effect depends on another."
    share = f"The features' separate effects explain about {additive:.0%} of how the output varies."
    if notable := [" × ".join(pair.features) for pair in pairs if pair.is_notable]:
        return f"{share} Notable pairs: {listed(notable, str, 3)}."
    return f"{share} No single pair accounts for {_NOTABLE:.0%} of it."
