"""Lines up summaries with checkpoints for a training loop of the user's own, as PyTorch's are.

Such a loop logs each tag by the epoch or by the batch, as its author likes, and says nowhere which.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.results.report import StepUnit

_NAMES_BATCHES = re.compile("batch|step|iter", re.IGNORECASE)
# A tag that is logged every so many batches ends a little before the checkpoint, or runs on a little past it.
_NEARLY, _BARELY_MORE = 0.8, 1.25


@dataclass(frozen=True)
class LatestProgress:
    """How far the newest checkpoint had come."""

    epochs: int | None
    """How many were complete."""
    updates: int | None
    first_epoch: int
    """The number that the checkpoints give the first epoch."""

    @classmethod
    def of(cls, checkpoints: Sequence[Checkpoint], unit: StepUnit | None) -> "LatestProgress | None":
        points = [
            (c.step if unit == "epoch" else c.progress.epoch, c.progress.updates)
            for c in checkpoints
            if c.progress
        ]
        if not points or unit is None:
            return None
        (start, started), (epoch, updates) = points[0], points[-1]
        if epoch is None:
            return cls(None, updates, 0)
        if start is not None and start != epoch and started and updates and updates > started:
            from_zero = updates * (epoch - start) / (updates - started) > epoch + 0.5
        else:
            from_zero = epoch == 0 or bool(updates and updates % epoch and not updates % (epoch + 1))
        return cls(epoch + from_zero, updates, int(not from_zero))

    @property
    def batches(self) -> float | None:
        """Returns how many updates make an epoch."""
        return self.updates / self.epochs if self.updates and self.epochs else None

    def unit_of(self, tag: str, steps: Sequence[int], unit: StepUnit) -> StepUnit | None:
        """Returns what a tag's steps count, or None if that cannot be told. `unit` is the checkpoints'."""
        last, is_consecutive = steps[-1], len(steps) > 1 and steps[-1] - steps[-2] == 1
        if self.epochs is None:
            return unit
        if self.batches is None or self.updates is None:
            # Training may go on past its last checkpoint, but hardly for this long.
            return "step" if last > 3 * self.epochs + 10 else "epoch"
        if last < _NEARLY * self.updates:
            return "epoch" if unit == "epoch" or is_consecutive else "step"
        if last <= _BARELY_MORE * self.updates or not is_consecutive or _NAMES_BATCHES.search(tag):
            return "step"
        return "epoch" if "epoch" in tag.lower() else "step" if unit == "step" else None
