"""What changed between two rankings."""

from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.importance import Direction, Finding, Method, Trust
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import StepUnit

ComparedFigure = Literal["importance", "share"]
Outcome = Literal["rose", "fell", "came", "went", "within_noise", "tied", "unknown"]
"""A "tied" feature is judged with its group. "unknown" is where the two figures cannot be compared."""
Trigger = Literal["rose", "fell", "came", "went", "flipped", "alarm", "advice", "note"]
"""What can fail a comparison. A severity stands for the findings that are at least that serious."""

DEFAULT_NOISE = 0.25
"""How far a retraining may move a figure, as a fraction of it; `benchmarks/retraining.py` measures this."""


@dataclass(frozen=True)
class ComparedSide:
    """One of the two rankings."""

    name: str
    """The model, the step or the file: whatever tells it from the other."""
    checkpoint: str | None
    step: int | None
    step_unit: StepUnit
    method: Method
    trust: Trust
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FeatureChange:
    """One feature, or one group of tied features, on both sides."""

    name: str
    outcome: Outcome
    before: float | None
    after: float | None
    rank_before: int | None
    rank_after: int | None
    direction_before: Direction | None
    direction_after: Direction | None
    change: float | None = None
    """How much its size grew: from -1 to -3 is +2."""
    noise: float | None = None
    """The largest change that retraining and sampling would explain."""
    flipped: bool = False
    """True where it matters on both sides, and moves the output in opposite ways."""
    members: tuple[str, ...] = ()
    """Those of a group."""


@dataclass(frozen=True)
class Comparison(Drawn):
    """What `tb_featimp.compare` returns and `tb-featimp compare --format json` prints."""

    before: ComparedSide
    after: ComparedSide
    by: ComparedFigure
    output: str | None
    """The class or output that the figures are of; None for all together."""
    is_comparable: bool
    """False where the sides hold different measures, so that only names and ranks are given."""
    features: tuple[FeatureChange, ...]
    """The largest rise first and the largest fall last, then those with no change to tell."""
    rose: tuple[str, ...]
    """Like the next four, names, with the largest change first."""
    fell: tuple[str, ...]
    came: tuple[str, ...]
    went: tuple[str, ...]
    flipped: tuple[str, ...]
    findings: tuple[Finding, ...] | None
    """Those of `after`. None for a step other than its newest, and for a file that holds none."""
    new_findings: tuple[Finding, ...]
    """Those that `before` is known not to have had."""
    notes: tuple[str, ...]
    failures: tuple[str, ...] = ()
    """A sentence for each threshold that was crossed; empty where the comparison passes."""
    problems: tuple[Problem, ...] = ()
