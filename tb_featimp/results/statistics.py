"""Figures that describe a set of weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    """A variable, or a range of its rows."""

    variable: str
    rows: tuple[int, int] | None = None
    """[start, stop), or None for the whole variable."""
    axis: int = 0
    """The axis that rows run along: 1 for a kernel stored as [units, inputs]."""


@dataclass(frozen=True)
class Histogram:
    """Counts of every finite value. Bins are even across the bulk; wider ones at the ends hold outliers."""

    edges: tuple[float, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Statistics:
    """Moments and norms are of the finite values, and None where there are none."""

    count: int
    non_finite: int
    mean: float | None
    std: float | None
    min: float | None
    max: float | None
    mean_abs: float | None
    l2: float | None
    max_row_norm: float | None
    zero_share: float | None


@dataclass(frozen=True)
class Distribution:
    """What one pass over a block yields."""

    statistics: Statistics
    histogram: Histogram


@dataclass(frozen=True)
class Change:
    """How far weights moved between two checkpoints."""

    rms: float | None
    """Root mean square of the differences."""
    relative: float | None
    """Norm of the difference over the earlier norm."""
    approximate: bool
    """True where it rests on a sample of rows."""
