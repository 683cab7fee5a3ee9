"""The mean and deviation of numbers that enter a first layer with nothing stated about them."""

from collections.abc import Sequence

import numpy as np

from tb_featimp.analysis.inputs.layer import FirstLayer
from tb_featimp.analysis.inputs.numeric import Moments, Number
from tb_featimp.analysis.inputs.usage import Basis
from tb_featimp.arrays import Array


def from_gradients(layer: FirstLayer, numbers: Sequence[Number], rows: Array) -> None:
    squares = layer.mean_squares(rows)
    if squares is None:
        return
    for number, square in zip(numbers, squares.tolist(), strict=True):
        if not 0.5 < square < 2:
            number.moments = Moments(0, square**0.5, Basis(f"scale from {layer.owner} state", "medium"))
