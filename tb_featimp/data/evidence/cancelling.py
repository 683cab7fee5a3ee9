"""How much of a bias's gradient is left by batch normalization behind the layer's activation.

Normalization makes the gradients of a unit's rows sum to zero, also when weighted by the unit's values. Of
the activation's slope, the bias then feels only the part that is neither constant nor in line with those
values. The kernel's gradient from a column that varies is spared.
"""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.simulation.ranges import normal_quantiles
from tb_featimp.network import ops
from tb_featimp.network.ops.arithmetic import FUNCTIONS

_POINTS = 256  # Quantiles enough for the variance of a slope to settle.
_LEAST_SHARE = 0.01  # Keeps a unit that is all but linear from inflating a column without bound.


def surviving_share(activation: ops.Apply, mean: Array, variance: Array) -> Array:
    """Returns the share left of each unit's squared gradient, given its moments after the activation."""
    # Normal inputs of many centres and spreads; each unit is taken to have the one that fits it best.
    normal = normal_quantiles((np.arange(_POINTS) + 0.5) / _POINTS)
    inputs = np.geomspace(0.01, 1000, 60)[:, None, None] * (np.linspace(-2.5, 3, 45)[:, None] + normal)
    inputs = inputs.reshape(-1, _POINTS)
    values = FUNCTIONS[activation.function](inputs, *activation.arguments)
    slopes = np.diff(values) / np.diff(inputs)
    centred = values[:, 1:] - values[:, 1:].mean(1, keepdims=True)
    left = slopes.var(1) - np.square((slopes * centred).mean(1)) / (centred.var(1) + 1e-30)
    shares = np.nan_to_num(left / (np.square(slopes).mean(1) + 1e-30))
    known = _place(values.mean(1), values.var(1))
    nearest = [np.abs(known - unit).sum(1).argmin() for unit in _place(mean, variance)]
    return np.asarray(np.maximum(shares[nearest], _LEAST_SHARE))


def _place(mean: Array, variance: Array) -> Array:
    deviation = np.sqrt(np.maximum(variance, 1e-30))
    return np.stack([np.log(deviation), 3 * np.arcsinh(mean / deviation)], 1)
