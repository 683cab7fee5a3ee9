"""What the findings are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.model.description import Description
from tb_featimp.results.importance import Ranking
from tb_featimp.results.report import StepUnit
from tb_featimp.results.statistics import Block, Change, Statistics

if TYPE_CHECKING:
    from tb_featimp.analysis.inputs import Inputs


@dataclass(frozen=True)
class Snapshot:
    """One checkpoint's results."""

    step: int
    ranking: Ranking
    """By the default method."""
    statistics: Mapping[Block, Statistics]
    movement: Mapping[Block, Change] | None = None
    """Since the first checkpoint."""


@dataclass(frozen=True)
class History:
    """A model over training. `inputs` and `newest` are None once its files are gone."""

    description: Description
    inputs: "Inputs | None"
    newest: Reader | None
    step_unit: StepUnit
    snapshots: Sequence[Snapshot]
    """Oldest first."""
