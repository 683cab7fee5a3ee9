"""What every importance method takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from tb_featimp.analysis.inputs import Inputs
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.model.description import Description, Feature
from tb_featimp.results.importance import Trust
from tb_featimp.results.statistics import Block, Change, Statistics


@dataclass(frozen=True, eq=False)
class Subject:
    """One checkpoint, and what is already known about it."""

    description: Description
    reader: Reader
    inputs: Inputs
    statistics: Mapping[Block, Statistics]
    movement: Mapping[Block, Change]
    """Since the first checkpoint; empty where there is only one."""


@dataclass(frozen=True)
class Estimate:
    """One feature's figure. It may be NaN, which `rank` reports as weights that are not finite."""

    value: float | None
    basis: str
    trust: Trust = "low"
    error: float | None = None
    per_output: Sequence[float] | None = None


@dataclass(frozen=True)
class Estimates:
    """In the order of the description's features."""

    features: Sequence[Estimate]
    notes: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()


def least_trust(*trusts: Trust) -> Trust:
    return max(trusts, key=get_args(Trust).index)


def from_statistics(
    subject: Subject, feature: Feature, figure: Callable[[Sequence[Statistics]], float], basis: str
) -> Estimate:
    """A figure of the statistics of the feature's own weights, which need not be read again."""
    blocks = subject.description.blocks(feature)
    found = [subject.statistics[block] for block in blocks if block in subject.statistics]
    if not any(statistics.count for statistics in found):
        return Estimate(None, "no weights are known to be its own")
    broken = any(statistics.non_finite for statistics in found)
    return Estimate(float("nan") if broken else figure(found), basis)
