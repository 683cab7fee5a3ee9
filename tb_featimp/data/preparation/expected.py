"""The size of the numbers that a model was trained on, and whether a stated preparation agrees with it."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.simulation.drawing import Drawing
from tb_featimp.data.simulation.numeric import ASSUMED, CENTRED
from tb_featimp.errors import CannotRunError
from tb_featimp.importers.preprocessors.columns import Column, Spread, bounds
from tb_featimp.network.description import Description

# By how many times a column's size may exceed what a scaler gives it. Gradients weigh outliers up.
_TOO_LARGE = {"moments": 4.0, "bounds": 2.5, "quartiles": 20.0}
_ROUGHNESS = 4.0  # Rough evidence gets this much more room.
_TOO_SMALL = 20.0  # The same downwards, where only a column that is nearly always 0 should get.
# Shares of the columns. Values that are far too large are the surer sign, so fewer of them refute a scaler.
_SHARE_TOO_LARGE, _SHARE_AMISS = 0.15, 0.6


class ExpectedSize(NamedTuple):
    """What the checkpoint says of one of the model's own columns."""

    mean: float
    deviation: float
    is_rough: bool
    is_bounded: bool
    """True where it seems to lie between 0 and 1."""

    @property
    def value(self) -> float:
        """Returns the root mean square."""
        return math.hypot(self.mean, self.deviation)

    @property
    def is_standardised(self) -> bool:
        return abs(self.mean) < 0.1 and abs(self.deviation - 1) < 0.1


class Expected:
    """Reads the evidence on a model's own columns when it is first needed."""

    def __init__(self, description: Description, reader: Reader) -> None:
        self.description, self.reader = description, reader

    @cached_property
    def sizes(self) -> Mapping[int, ExpectedSize]:
        """Returns by `Input` node the size of each single number that there is evidence on."""
        description, network = self.description, self.description.network
        if network is None:
            return {}
        slots = Slots(description, self.reader)
        try:
            with np.errstate(all="ignore"):
                simulation = Drawing(network, description.features, {}, slots, [self.reader]).draw()
        except CannotRunError:
            return {}
        sizes = {}
        for feature in description.features:
            bases = simulation.bases.get(feature.name)
            if not bases or bases[0] in (ASSUMED, CENTRED) or any(p.kind != "numeric" for p in feature.parts):
                continue
            values = simulation.values.get(feature.nodes[0])
            if values is not None and values[0].size == 1 and values.dtype.kind == "f":
                mean, deviation = (float(f(values, dtype=np.float64)) for f in (np.mean, np.std))
                if math.isfinite(mean + deviation):
                    is_rough, is_bounded = (
                        any(b.is_rough for b in bases),
                        0 <= values.min() <= values.max() <= 1,
                    )
                    sizes[feature.nodes[0]] = ExpectedSize(mean, deviation, is_rough, bool(is_bounded))
        return sizes

    def share_of_ones(self, node: int) -> float | None:
        """Returns how often a column was 1, supposing that it is a dummy. None if it cannot be one."""
        size = self.sizes.get(node)
        return size.value**2 if size and size.is_bounded else None

    def contradiction(self, spreads: Mapping[int, Spread]) -> str | None:
        """Returns what the checkpoint shows instead, if its columns cannot have had these spreads."""
        pairs = [(spread, self.sizes[node]) for node, spread in spreads.items() if node in self.sizes]
        large = sum(
            size.value > _reach(spread) * _TOO_LARGE[spread.kind] * (_ROUGHNESS if size.is_rough else 1)
            for spread, size in pairs
        )
        if large > _SHARE_TOO_LARGE * len(pairs) and (large > 1 or len(pairs) <= 3):
            return "was trained on far larger values"
        bounded = [size.is_standardised and not size.is_rough for s, size in pairs if s == bounds(0, 1)]
        if len(bounded) > 1 and np.mean(bounded) > _SHARE_AMISS:
            return "was trained on standardised values, not on ones from 0 to 1"
        small = [
            (size.is_bounded and not size.is_rough) or size.value < _reach(spread) / _TOO_SMALL
            for spread, size in pairs
            if spread.kind == "moments"
        ]
        if len(small) > 1 and np.mean(small) > _SHARE_AMISS:
            return "was trained on smaller values, such as ones from 0 to 1"
        return None


def spread_of(column: Column) -> Spread | None:
    """Returns where a column's values lie, which for unscaled codes follows from the codes."""
    if column.spread or not column.categories or column.is_scaled:
        return column.spread
    return bounds(0, max([1, *(code for code in column.codes.values() if math.isfinite(code))]))


def _reach(spread: Spread) -> float:
    """Returns the root mean square of such values, or for bounds the greatest that it can be."""
    return (
        abs(spread.centre) + spread.width
        if spread.kind == "bounds"
        else math.hypot(spread.centre, spread.width)
    )
