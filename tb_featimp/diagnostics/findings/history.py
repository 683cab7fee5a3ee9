"""What the findings are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.slots import BARELY_TRAINED_UPDATES, count_updates
from tb_featimp.data.inference import Inputs, RowUsage
from tb_featimp.network.description import Description, Part
from tb_featimp.results.importance import Ranking
from tb_featimp.results.report import StepUnit
from tb_featimp.results.statistics import Block, Statistics


@dataclass(frozen=True)
class Snapshot:
    """One checkpoint's results."""

    step: int
    ranking: Ranking
    """By the default method."""
    statistics: Mapping[Block, Statistics]
    """Of every weight, and of each feature's blocks."""


@dataclass(frozen=True, eq=False)
class History:
    """A model over training. `inputs` and `newest` are None once its files are gone."""

    description: Description
    inputs: Inputs | None
    newest: Reader | None
    step_unit: StepUnit
    snapshots: Sequence[Snapshot]
    """Oldest first."""

    @cached_property
    def weights(self) -> list[str]:
        return [key for key, variable in self.description.variables.items() if variable.role == "weight"]

    @cached_property
    def parameters(self) -> int:
        return sum(self.description.size(Block(key)) for key in self.weights)

    @cached_property
    def barely_trained(self) -> bool:
        """Says whether the newest checkpoint is known to have only a few updates behind it."""
        updates = count_updates(self.description, self.newest) if self.newest else None
        return updates is not None and updates < BARELY_TRAINED_UPDATES

    @cached_property
    def broken(self) -> bool:
        """Says whether the newest weights hold NaN or infinities, which void what is inferred from them."""
        newest = self.snapshots[-1].statistics
        return any(newest[block].non_finite for block in map(Block, self.weights) if block in newest)

    @property
    def constants(self) -> Mapping[str, str]:
        """Returns the numbers that never varied, each with its evidence."""
        return self.inputs.constants if self.inputs else {}

    def usage(self, part: Part) -> RowUsage | None:
        return self.inputs.usage(part) if self.inputs else None

    def at(self, snapshot: Snapshot) -> str:
        return f"{self.step_unit} {snapshot.step:,}"
