"""How frequent the categories are that enter a network as scaled dummies or as ordinal numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.layer import FirstLayer, layer_at
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.evidence.usage import Basis, RowUsage
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Part
from tb_featimp.network.graph import Network

_RECORDED = Basis("frequencies from the scaler's means", "high")
_FITTED = Basis("frequencies fitted to the scaler's mean and variance", "high", counts=False)
_LEAST_REST = 0.03  # An estimate of what the others leave over is too noisy to call a category absent.
_SURE_REST = 0.2  # Below this, that noise can double or halve a feature's spread.
_ROUNDS = 50  # A fixed number, so that the fit ends even where no shares give the means.


def coded_usages(
    description: Description, slots: Slots, readers: Sequence[Reader]
) -> Iterator[tuple[int, RowUsage]]:
    """Yields by node the frequencies of each `Codes` that a scaler or the optimizer's state tells about."""
    network = description.network
    coded: dict[int, list[Part]] = {}
    for part in (part for feature in description.features for part in feature.parts):
        if part.is_coded and part.node is not None:
            coded.setdefault(part.node, []).append(part)
    for node, parts in coded.items() if network else ():
        assert network
        op = network.nodes[node].op
        assert isinstance(op, ops.Codes)
        with np.errstate(all="ignore"):
            found = _recorded(op) or _from_squares(op, _first_layer(network, node, parts, slots, readers))
        if found and np.isfinite(found[0]).all() and found[0].any():
            rows = np.flatnonzero(found[0] > 0)
            yield node, RowUsage(None, rows, found[0][rows] / found[0].sum(), False, found[1])


def _recorded(op: ops.Codes) -> tuple[Array, Basis] | None:
    table, (means, variances) = op.table[:-1].astype(np.float64), op.moments.T
    known = np.isfinite(means)
    if not known.any():
        return None
    if _are_dummies(table):
        # A scaler records nothing of a dummy that was never set.
        return _from_dummies(table, np.where(known, means, table.min(0)), least_rest=0)[0], _RECORDED
    powers = np.hstack([table[:, known], np.square(table[:, known])])
    return _flattest(powers, np.append(means[known], (variances + means**2)[known])), _FITTED


def _from_squares(op: ops.Codes, found: tuple[FirstLayer, Array] | None) -> tuple[Array, Basis] | None:
    squares = found[0].mean_squares(found[1]) if found else None
    if not found or squares is None:
        return None
    layer, table = found[0], np.square(op.table[:-1].astype(np.float64))
    squares, text = squares / layer.inflation**2, f"frequencies from {layer.state}"
    if not _are_dummies(table):
        return _flattest(table, squares), Basis(text, "medium", counts=False)
    shares, rest = _from_dummies(table, squares, _LEAST_REST)
    slot = layer.slots.squares(layer.op.kernel)
    is_sure = slot and not slot.forgetful and (rest is None or rest >= _SURE_REST)
    return shares, Basis(text, "high" if is_sure else "medium")


def _first_layer(
    network: Network, node: int, parts: Sequence[Part], slots: Slots, readers: Sequence[Reader]
) -> tuple[FirstLayer, Array] | None:
    """Returns the dense layer that takes a node's values unchanged, and their rows of its kernel."""
    reached = [node]
    for i in reached:
        for j in network.consumers[i]:
            op = network.nodes[j].op
            if isinstance(op, ops.Dense):
                rows = [
                    row for part in parts if part.kernel == op.kernel for row in range(*part.rows or (0,))
                ]
                if len(rows) == network.nodes[node].width:
                    return layer_at(network, j, slots, readers), np.array(rows)
            elif (op.rearranges or isinstance(op, ops.Cast)) and j not in reached:
                reached.append(j)
    return None


def _are_dummies(table: Array) -> bool:
    """Says whether each column has two values at most, and no category has the higher one in two."""
    is_high = table > table.min(0)
    return bool((~is_high | (table == table.max(0))).all() and is_high.sum(1).max() <= 1)


def _from_dummies(table: Array, means: Array, least_rest: float) -> tuple[Array, float | None]:
    """Returns the shares, and that of the categories which set no dummy. Those that share one split it."""
    is_high, low = table > table.min(0), table.min(0)
    set_shares = np.clip(np.nan_to_num((means - low) / (table.max(0) - low)), 0, 1)
    shares, is_dropped = is_high @ (set_shares / np.maximum(is_high.sum(0), 1)), ~is_high.any(1)
    if not is_dropped.any():
        return shares, None
    rest = max(1 - float(shares.sum()), least_rest)
    return np.where(is_dropped, rest / is_dropped.sum(), shares), rest


def _flattest(values: Array, means: Array) -> Array:
    """Returns the shares of greatest entropy under which each column of `values` has its mean."""
    usable = np.isfinite(values).all(1)
    gaps = (values[usable] - means) / (values[usable].std(0) + 1e-30)
    tilt, shares = np.zeros(len(means)), np.zeros(len(values))
    for _ in range(_ROUNDS if usable.any() and np.isfinite(gaps).all() else 0):
        weights = np.exp(gaps @ tilt - (gaps @ tilt).max())
        shares[usable] = weights = weights / weights.sum()
        miss = weights @ gaps
        covariance = (gaps.T * weights) @ gaps - np.outer(miss, miss)
        # Newton's method, damped so that a mean which no shares can give still ends somewhere near.
        step = np.linalg.solve(covariance + 0.01 * np.eye(len(means)), miss)
        tilt -= step / max(1, float(np.abs(step).max()))
    return shares
