"""Splits one row's output among its features, against a background of real or simulated rows."""

from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import finite_means
from tb_featimp.attribution.permutation import Names
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner

# An ordinary model runs these well within the tenth of a second that a form may take.
_ROWS_PER_ANSWER = 6000
_MOST_WALKS = 256  # One for each background row of a what-if.


@dataclass(frozen=True)
class Shapley:
    """The baseline and the values add up to the row's output."""

    baseline: float
    values: dict[Names, float]
    """By feature, or by several that can only change together."""


def shapley_values(runner: Runner, rows: Rows, output: int) -> Shapley:
    """Explains the first row against the others, each of which turns into it feature by feature.

    The order of the features is random. The steps of each walk add up to the whole difference, so the values
    do too.
    """
    players = _players(rows)
    count = len(players)
    walks = max(2, min(_MOST_WALKS, _ROWS_PER_ANSWER // (count + 1)))
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(count), (walks, 1)), axis=1)
    # Pairs of opposite orders cancel much of the error.
    turns[1::2] = count - 1 - turns[: walks - 1 : 2]
    starts, steps = 1 + np.arange(walks)[:, None] % (len(rows) - 1), np.arange(count + 1)
    donors = {
        at: np.where(steps > turn[:, None], 0, starts).ravel()
        for turn, locations in zip(turns.T, players, strict=True)
        for at in locations
    }
    mixed = rows.mixed(np.zeros(walks * (count + 1), np.int64), donors)
    paths = runner.outputs(mixed)[:, output].reshape(walks, count + 1).astype(np.float64)
    with np.errstate(invalid="ignore"):
        means = finite_means(np.c_[paths[:, 0], np.take_along_axis(np.diff(paths), turns, axis=1)])
    return Shapley(float(means[0]), dict(zip(players.values(), means[1:].tolist(), strict=True)))


def _players(rows: Rows) -> dict[frozenset[Location], Names]:
    """Groups the features by where they lie. A cross is no player, since it follows from its columns."""
    players: dict[frozenset[Location], Names] = {}
    for name, locations in rows.features.items():
        if locations and all(at.node in rows.values for at in locations):
            players[frozenset(locations)] = (*players.get(frozenset(locations), ()), name)
    return players
