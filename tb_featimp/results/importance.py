"""Importance read from a checkpoint, with no data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Trust = Literal["high", "medium", "low"]
TRUST_LEVELS: tuple[Trust, ...] = get_args(Trust)
"""Highest first."""
Direction = Literal["up", "down", "mixed"]
"""Which way the output moves as a number rises."""


def overall_trust(trusts: Iterable[Trust]) -> Trust:
    """Returns the level that three quarters of them reach."""
    ranks = sorted(map(TRUST_LEVELS.index, trusts))
    return TRUST_LEVELS[ranks[math.ceil(0.75 * len(ranks)) - 1]] if ranks else "low"


def least_trust(*trusts: Trust) -> Trust:
    return max(trusts, key=TRUST_LEVELS.index)


@dataclass(frozen=True)
class Method:
    """A way to rank features."""

    name: str
    title: str
    meaning: str
    """One sentence on what the figure is."""
    caveat: str
    """One sentence on where it misleads."""
    signed: bool = False


@dataclass(frozen=True)
class Score:
    """One feature's importance by one method at one checkpoint."""

    feature: str
    value: float | None
    """None where the method cannot tell; `basis` then says why."""
    share: float | None
    """Its absolute value over the sum across features."""
    error: float | None
    """Standard error from sampling; None for an exact method."""
    basis: str
    """What it rests on, such as "scale from Adam's state"."""
    trust: Trust
    per_output: tuple[float | None, ...] | None = None
    """One value per class or output, where there are several."""
    members: tuple[str, ...] = ()
    """Those of a group, which `feature` then names."""
    direction: Direction | None = None
    """None for what is no number, and where the method cannot tell."""
    directions: tuple[Direction | None, ...] | None = None
    """In its place, one for each class or output, where there are several."""


@dataclass(frozen=True)
class Ranking:
    """Every feature's score, in the model's own order of features."""

    method: str
    scores: tuple[Score, ...]
    trust: Trust
    notes: tuple[str, ...] = ()
    """Sentences that qualify the whole ranking: a fallback and its reason, a barely trained model."""
    outputs: tuple[str, ...] = ()
    """Names for `Score.per_output`."""
    stand_in: Method | None = None
    """What the figures really are, where the method had to fall back on something else."""
    groups: tuple[Score, ...] = ()
    """Features that move together, scored as one. Alone, each may look far larger than it is."""
    is_provisional: bool = False
    """True where a back end failed, so that the next reading tries again."""


@dataclass(frozen=True)
class Finding:
    """Something about the model that its owner should know."""

    kind: str
    severity: Literal["alarm", "advice", "note"]
    message: str
    evidence: str
    """The figures behind the message."""
    view: Literal["feature", "categories", "geometry", "histograms", "history"] | None = None
    """Where the tab shows the evidence."""
    feature: str | None = None
    variable: str | None = None
    step: int | None = None
