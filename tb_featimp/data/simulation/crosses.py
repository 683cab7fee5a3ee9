"""Makes crossed columns agree with their sources, and their sources agree with each other."""

from collections.abc import Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.simulation.categorical import Encoding
from tb_featimp.data.simulation.result import Simulation, strata
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network

_CANDIDATES_PER_ROW = 12  # Most pairs never occur, so many must be tried for each one kept.
_FITTING_ROUNDS = 8  # Proportional fitting settles within a few.
# If fewer candidates fall in trained buckets, the cross is not being computed as in training.
_LEAST_SEEN = 0.02


def fit_to_crosses(
    network: Network,
    weights: ops.WeightSource,
    simulation: Simulation,
    crosses: Sequence[Encoding],
    columns: Sequence[str],
    random: np.random.Generator,
) -> bool:
    """Redraws the columns' rows so that each cross's buckets are as frequent as training found them.

    Columns drawn one by one form pairs that never occur, whose buckets hold untrained weights. Returns False,
    and changes nothing, where the crosses cannot be computed from the columns' values.
    """
    count = _CANDIDATES_PER_ROW * simulation.count
    picks = {name: random.permutation(count) % simulation.count for name in columns}
    nodes = {location.node: name for name in columns for location in simulation.locations[name]}
    candidates = {i: simulation.values[i][picks[name]] for i, name in nodes.items()}
    try:
        values = Evaluation(network, weights, candidates, targets=[cross.node for cross in crosses]).values
    except CannotRunError:
        return False
    known = [cross for cross in crosses if cross.usage.basis.trust != "low" and cross.usage.complete]
    buckets = [values[cross.node].reshape(count, -1)[:, 0] for cross in known]
    wanted = [np.nan_to_num(cross.usage.frequency_of(ids)) for cross, ids in zip(known, buckets, strict=True)]
    if not np.all([shares > 0 for shares in wanted], axis=0).mean() >= _LEAST_SEEN:
        return False
    if known:
        passed = np.cumsum(_proportional_fit(buckets, wanted))
        chosen = np.searchsorted(passed, strata(simulation.count, random) * passed[-1])
        simulation.values.update({i: value[chosen] for i, value in candidates.items()})
    return True


def _proportional_fit(buckets: Sequence[Array], wanted: Sequence[Array]) -> Array:
    """Weighs the candidates, by iterative proportional fitting to each cross in turn."""
    groups = [np.unique(ids, return_inverse=True)[1] for ids in buckets]
    weights = np.ones(len(groups[0]))
    for _ in range(_FITTING_ROUNDS):
        for group, shares in zip(groups, wanted, strict=True):
            weights *= shares / np.maximum(np.bincount(group, weights)[group], 1e-300)
    return weights
