"""Simulated rows, as values for nodes of the network."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import Basis


@dataclass(frozen=True, eq=False)
class Place:
    """Values of a node that belong to one feature."""

    node: int
    positions: Array | None = None
    """Within the flat row, where the node also holds other features."""


@dataclass(frozen=True, eq=False)
class Dial:
    """How to give a feature one of its categories."""

    place: Place
    values: Callable[[Array], Array]
    """From ids to what the place must hold for them. A negative id stands for no value."""
    rows: range = range(sys.maxsize)
    """The part's rows that it can select, the first being id 0."""


@dataclass(frozen=True)
class Scale:
    """A number as the first layer gets it."""

    mean: float
    deviation: float


@dataclass(eq=False)
class Sample:
    """Rows come in random order. All but `feeds` is by the feature's name."""

    rows: int
    feeds: dict[int, Array] = field(default_factory=dict)
    places: dict[str, list[Place]] = field(default_factory=lambda: defaultdict(list))
    """What to shuffle to remove the feature."""
    dials: dict[tuple[str, int], list[Dial]] = field(default_factory=lambda: defaultdict(list))
    """Also by the node of the part."""
    bases: dict[str, list[Basis]] = field(default_factory=lambda: defaultdict(list))
    scales: dict[str, Scale] = field(default_factory=dict)
    """The largest of a feature's numbers, where there is evidence."""
    hidden: dict[str, str] = field(default_factory=dict)
    """Why a feature cannot be told apart from others."""


def strata(rows: int, random: np.random.Generator) -> Array:
    """Evenly spaced quantiles in random order, which cover a distribution better than random ones."""
    return (random.permutation(rows) + 0.5) / rows
