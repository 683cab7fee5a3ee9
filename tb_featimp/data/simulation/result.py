"""Simulated rows, with what each feature's values rest on."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import Basis
from tb_featimp.runtime.rows import Location, Rows

_TIED_BY_SLOTS = Basis("correlation from the optimizer's state", "low")
_CONSTANT = Basis("constant in training", "medium")


@dataclass(frozen=True, eq=False)
class CategorySetter:
    """Says how to give a feature one of its categories."""

    location: Location
    values: Callable[[Array], Array]
    """From ids to what the location must hold for them. A negative id stands for no value."""
    rows: range = range(sys.maxsize)
    """The part's rows that it can select, the first being id 0."""


@dataclass(frozen=True)
class Scale:
    """A number as the first layer gets it."""

    mean: float
    deviation: float


@dataclass(eq=False)
class Simulation:
    """Is filled in column by column. Rows come in random order, and all but `values` is by feature."""

    count: int
    values: dict[int, Array] = field(default_factory=dict)
    locations: dict[str, list[Location]] = field(default_factory=lambda: defaultdict(list))
    setters: dict[tuple[str, int], list[CategorySetter]] = field(default_factory=lambda: defaultdict(list))
    """Also by the node of the part."""
    bases: dict[str, list[Basis]] = field(default_factory=lambda: defaultdict(list))
    scales: dict[str, Scale] = field(default_factory=dict)
    """The largest of a feature's numbers, where there is evidence."""
    hidden: dict[str, str] = field(default_factory=dict)
    """Why a feature cannot be told apart from others."""
    constants: dict[str, str] = field(default_factory=dict)
    """What states that a number had a single value."""
    ties: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of features that the evidence shows to be strongly correlated."""
    tie_basis: Basis = _TIED_BY_SLOTS
    """What the ties rest on. Even a recording keeps only their ranks' correlation, so trust is never high."""

    def hold(self, feature: str) -> None:
        """Gives a number that was constant in training the same value in every row."""
        for location in self.locations.get(feature, ()):
            if (values := self.values.get(location.node)) is not None and location.positions is None:
                values[:] = np.median(values, axis=0)
                self.bases[feature] = [_CONSTANT]

    @property
    def rows(self) -> Rows:
        return Rows(self.values, {name: tuple(own) for name, own in self.locations.items()})


def strata(rows: int, random: np.random.Generator) -> Array:
    """Returns evenly spaced quantiles in random order, which cover a distribution better than random ones."""
    return (random.permutation(rows) + 0.5) / rows
