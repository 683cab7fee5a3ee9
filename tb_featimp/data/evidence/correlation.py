"""Strong correlations between numeric columns, which give the two the same gradients.

Drawn apart, such columns form rows that training never saw, and on those other features seem to matter more.
"""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.split import live_units

_SQUARES_ALIKE, _MOMENTA_ALIKE = 0.5, 0.7  # Cosines that unrelated columns seldom reach both at once.
_FEWEST_UNITS = 8  # Over fewer, such cosines arise by chance.
_MOST_COLUMNS = 512  # Among more, some pairs pass by chance, and the cost grows with the cube.


def correlations(layer: FirstLayer, rows: Array, means: Array) -> Array | None:
    """Returns the columns' correlations where momenta and squared gradients both show one, or None."""
    if not 1 < len(rows) <= _MOST_COLUMNS or layer.slots.are_young:
        return None
    kernel, bias, momenta = layer.squares(rows), layer.bias_squares, layer.momenta(rows)
    if kernel is None or bias is None or momenta is None:
        return None
    live = live_units(bias)
    if live.sum() < _FEWEST_UNITS:
        return None
    profiles = np.log(kernel[:, live] / bias[live] + 1e-60)
    alike = _cosines(profiles - profiles.mean(1, keepdims=True))
    centred = momenta[0] - means[:, None] * momenta[1][:, None, :]
    together = _cosines(np.hstack(centred[:, :, live] / np.sqrt(bias[live])))
    strength = np.sign(together) * (alike + np.abs(together)) / 2
    found = np.where((alike > _SQUARES_ALIKE) & (np.abs(together) > _MOMENTA_ALIKE), strength, 0)
    np.fill_diagonal(found, 1)
    return found if np.count_nonzero(found) > len(rows) else None


def correlate(normals: Array, wanted: Array) -> Array:
    """Reorders each row of [columns, draws] so that the rows correlate about as wanted (Iman and Conover)."""
    values, vectors = np.linalg.eigh(wanted)
    mixed = (vectors * np.sqrt(np.maximum(values, 1e-3))) @ vectors.T @ normals
    return np.take_along_axis(np.sort(normals), mixed.argsort().argsort(), 1)


def _cosines(rows: Array) -> Array:
    units = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-60)
    return np.asarray(units @ units.T)
