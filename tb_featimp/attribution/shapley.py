"""Splits the outputs of rows among their features, against a background of real or simulated rows.

A *walk* turns a background row into the row to explain, one feature at a time in a random order, and credits
each feature with the change at its step. The steps add up to the whole difference, so the values do too.
Each order is walked forwards and backwards, which is exact where features interact in pairs at most.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.background import Background
from tb_featimp.network import ops
from tb_featimp.network.provenance import MIXED
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner, split

_FEWEST_ORDERS = 16  # For an error that means something, a small background is walked several times.
_MOST_TERMS = 1 << 25  # 128 MB for what each feature of each row adds to the first layers.
_MOST_ROWS = 256  # Explained at once.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Shapley:
    """For each row, the baseline and the values add up to its output."""

    baselines: Array
    values: Array
    """[rows, features], with NaN throughout a row whose output is not finite."""
    errors: Array
    """Standard errors, from the choice of background rows and of orders."""


def shapley_values(
    runner: Runner, rows: Rows, background: Background, features: Sequence[str], outputs: Array
) -> Shapley:
    """Explains one output of each row. `features` must cover all that differs between rows."""
    parts = [
        _Walks(runner, rows.take(block), background, features).shapley(outputs[block])
        for block in split(len(rows), _MOST_ROWS)
    ]
    return Shapley(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))


class _Walks:
    """Holds the rows to explain, followed by the background, with each feature encoded once."""

    def __init__(self, runner: Runner, rows: Rows, background: Background, features: Sequence[str]) -> None:
        self._runner, self._count, self._steps = runner, len(rows), len(features)
        pool = _encoded(runner, rows.followed_by(background.rows), features)
        self._ends = runner.outputs(pool).astype(np.float64)
        self._background, size = background, len(background.rows)
        orders = size * math.ceil(_FEWEST_ORDERS / size)
        turns = np.random.default_rng(0).permuted(np.tile(np.arange(self._steps), (orders, 1)), axis=1)
        self._turns = np.concatenate([turns, self._steps - 1 - turns])
        """[walks, features]: the step at which each feature changes."""
        self._orders = np.argsort(self._turns).T
        """[steps, walks]: the feature that changes."""
        self._starts = len(rows) + np.arange(2 * orders) % size
        self._sums = _first_sums(runner, pool, features)
        needed = runner.network.upstream(runner.targets, stop_at=[*pool.values, *self._sums])
        self._pool = replace(pool, values={i: pool.values[i] for i in needed if i in pool.values})
        self._turn_at: dict[Location, Array] = {}
        for name, turn in zip(features, self._turns.T, strict=True):
            for at in (at for at in pool.features[name] if at.node in self._pool.values):
                # A cross that was simulated apart from its columns changes with the last of them.
                self._turn_at[at] = np.maximum(turn, self._turn_at.get(at, turn))

    def shapley(self, outputs: Array) -> Shapley:
        blocks = split(self._count, max(1, self._runner.block_rows // len(self._starts)))
        found = self._runner.map(
            lambda block: self._explained(np.arange(block.start, block.stop), outputs[block]), blocks
        )
        values, errors = np.concatenate(found, axis=1)
        baselines = (self._ends[self._count :] - self._background.excess.sum(axis=1)).mean(axis=0)
        return Shapley(baselines[outputs], values, errors)

    def _explained(self, rows: Array, outputs: Array) -> Array:
        """Returns the values and their errors."""
        paths, walks = self._paths(rows, outputs), len(self._starts)
        with np.errstate(all="ignore"):
            steps = np.diff(paths, axis=0)[
                self._turns, :, np.arange(walks)[:, None]
            ]  # [walks, features, rows]
            excess = self._background.excess[self._starts[: walks // 2] - self._count][:, :, outputs]
            pairs = (steps[: walks // 2] + steps[walks // 2 :]) / 2 + excess
            is_finite = np.isfinite(pairs).all(axis=1, keepdims=True)
            count = is_finite.sum(axis=0)
            means = pairs.sum(axis=0, where=is_finite) / count
            variances = np.square(pairs - means).sum(axis=0, where=is_finite) / (count - 1) / count
            variances += self._background.variance[:, outputs]
            whole = (paths[-1] - paths[0]).mean(axis=1) + excess.sum(axis=1).mean(axis=0)
            # Walks that met no finite output are left out, and all features share what that leaves over.
            rest = (whole - means.sum(axis=0)) / self._steps
            return np.array([(means + rest).T, np.sqrt(variances + rest**2).T])

    def _paths(self, rows: Array, outputs: Array) -> Array:
        """Returns the output after each step, as [steps + 1, rows, walks]."""
        size = len(rows) * len(self._starts)
        paths = np.empty((self._steps + 1, len(rows), len(self._starts)))
        paths[0], paths[-1] = self._ends[self._starts][:, outputs].T, self._ends[rows, outputs][:, None]
        states = {i: np.tile(own.values[self._starts], (len(rows), 1, 1)) for i, own in self._sums.items()}
        for some in split(self._steps - 1, max(1, self._runner.block_rows // size)):
            steps = np.arange(some.start, some.stop)
            donors = {
                at: np.where(turn <= steps[:, None, None], rows[:, None], self._starts).ravel()
                for at, turn in self._turn_at.items()
            }
            mixed = self._pool.mixed(np.tile(np.repeat(rows, len(self._starts)), len(steps)), donors)
            sums = {}
            for i, own in self._sums.items():
                walked = own.walked(states[i], rows, self._starts, self._orders[some])
                states[i], sums[i] = walked[-1], walked.reshape(len(steps) * size, -1)
            found = self._runner.outputs(mixed.with_values(sums)).reshape(
                len(steps), len(rows), len(self._starts), -1
            )
            paths[1 + steps] = found[:, np.arange(len(rows)), :, outputs].swapaxes(0, 1)
        return paths


@dataclass(frozen=True)
class _Sum:
    """A first layer whose values are a sum of one term for each feature, so that a step only swaps a term."""

    values: Array
    terms: Array
    """[rows, features, units]"""

    def walked(self, state: Array, rows: Array, starts: Array, features: Array) -> Array:
        """Returns the values after each of some steps, given the feature that each walk changes at each."""
        own, walked = self.terms[rows], np.empty((len(features), *state.shape), state.dtype)
        for after, changing in zip(walked, features, strict=True):
            np.take(own, changing, axis=1, out=after, mode="clip")  # Which, unlike "raise", makes no copy.
            after -= self.terms[starts, changing]
            after += state
            state = after
        return walked


def _encoded(runner: Runner, rows: Rows, features: Sequence[str]) -> Rows:
    """Returns the rows as the last values that each feature alone decides, such as its embedding."""
    batch, everyone = runner.batch(rows), np.arange(len(rows))
    taken = {name: batch.taken([name], everyone) for name in features}
    values = {
        at.node: own for changes in taken.values() for at, own in changes.items() if at.positions is None
    }
    return replace(
        rows.with_values(values), features={name: tuple(changes) for name, changes in taken.items()}
    )


def _first_sums(runner: Runner, rows: Rows, features: Sequence[str]) -> dict[int, _Sum]:
    """Finds the first dense layers in which the features only add, which the rows themselves must confirm."""
    network = runner.network
    layers = [
        i
        for i in network.upstream(runner.targets, stop_at=rows.values)
        if isinstance(network.nodes[i].op, ops.Dense) and network.nodes[i].is_vector and i not in rows.values
        if network.provenance.columns[i]
        and (network.provenance.origins_at(network.nodes[i].inputs[0]) != MIXED).all()
    ]
    widths = [network.nodes[i].width for i in layers]
    if rows.ragged or not 0 < len(rows) * len(features) * sum(widths) <= _MOST_TERMS:
        return {}
    first = runner.ending_at(layers)
    batch, values = first.batch(rows), first.outputs(rows)
    last = np.full(len(rows), len(rows) - 1)  # Terms are differences from this background row.
    terms = np.stack([values - batch.swapped([name], last) for name in features], axis=1)
    edges = np.cumsum(widths)[:-1]
    sums = map(_Sum, np.split(values, edges, axis=1), np.split(terms, edges, axis=2))
    return {i: own for i, own in zip(layers, sums, strict=True) if _adds_up(own)}


def _adds_up(found: _Sum) -> bool:
    misses = found.values - found.values[-1] - found.terms.sum(axis=1)
    return bool(np.abs(misses).max() <= _ROUNDING * np.abs(found.values[-1]).max())
