"""Importance over steps, estimated and measured."""

from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.importance import Direction, Method, Trust
from tb_featimp.results.measurement import Measurement


@dataclass(frozen=True)
class FeatureSeries:
    """One value for each of the series' steps."""

    name: str
    values: tuple[float | None, ...]
    errors: tuple[float | None, ...] | None
    basis: str
    trust: Trust
    """Like `basis`, that of the newest checkpoint on disk."""
    members: tuple[str, ...] = ()
    """Those of a group."""
    bases: tuple[tuple[int, str], ...] = ()
    """The basis at every step, as pairs of an index into the steps and what holds from there on."""
    trusts: tuple[tuple[int, Trust], ...] = ()
    directions: tuple[tuple[int, Direction | None], ...] = ()


@dataclass(frozen=True)
class ImportanceSeries:
    """Every feature at every step scored so far, so that the slider needs no further request."""

    method: Method
    steps: tuple[int, ...]
    features: tuple[FeatureSeries, ...]
    trust: tuple[Trust, ...]
    notes: tuple[tuple[str, ...], ...]
    """Like `trust`, one entry per step."""
    outputs: tuple[str, ...]
    """Classes or outputs that can be asked for one by one."""
    groups: tuple[FeatureSeries, ...] = ()
    """The features that are tied at the newest step, scored as one."""


@dataclass(frozen=True)
class Measurements:
    """Measured importance at each step, from the given data or else from the training callback."""

    source: Literal["data", "callback"] | None
    measurements: tuple[Measurement, ...]
    notes: tuple[str, ...] = ()
    """Which steps have none, and why."""
