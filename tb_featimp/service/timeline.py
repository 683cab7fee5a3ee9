"""A model's checkpoints and runs on one step axis, with restarts resolved in favour of the newer data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.results.report import StepUnit
from tb_featimp.service.axis import RunAxis, batches_per_epoch, logged_epochs
from tb_featimp.service.progress import LatestProgress
from tb_featimp.summaries.run import Run
from tb_featimp.summaries.track import Restart

_CLOCK_SLACK_SECONDS = 0.02  # File times come from a coarser clock than event times.


@dataclass(frozen=True)
class Timeline:
    unit: StepUnit
    runs: Mapping[str, Run]
    axes: Mapping[str, RunAxis]

    @classmethod
    def of(
        cls,
        runs: Mapping[str, Run],
        unit: StepUnit | None,
        counts_saves: bool = False,
        checkpoints: Sequence[Checkpoint] = (),
    ) -> "Timeline":
        """Returns the timeline. With no unit of its own, a model takes that of its runs."""
        pace = LatestProgress.of(checkpoints, unit)
        epochs = max(filter(None, map(logged_epochs, runs.values())), default=None)
        unit = unit or ("epoch" if epochs else "step")
        lengths = {round(length) for run in runs.values() if (length := batches_per_epoch(run))}
        batches = lengths.pop() if len(lengths) == 1 else None
        axes = {
            name: RunAxis(run, None if counts_saves else unit, epochs, batches, pace)
            for name, run in runs.items()
        }
        return cls(unit, runs, axes)

    @property
    def last_step(self) -> int:
        return round(max((axis.last_step or 0 for axis in self.axes.values()), default=0))

    @property
    def restarts(self) -> Sequence[Restart]:
        return self.axes[self._training_run].restarts if self.runs else ()

    def overtaken(self, checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
        """Returns the checkpoints that were abandoned when training resumed from an earlier step."""
        if not self.restarts:
            return []
        run = self._training_run
        was_copied = all(c.modified > self.runs[run].last_wall_time for c in checkpoints)

        def is_abandoned(step: int, modified: float, restart: Restart) -> bool:
            if was_copied:  # File times then say nothing, but training has not been here again.
                return (self.axes[run].last_step or 0) < step <= restart.reached
            return step > restart.step and modified < restart.wall_time - _CLOCK_SLACK_SECONDS

        lost = [
            c
            for c in checkpoints
            if c.step is not None and any(is_abandoned(c.step, c.modified, r) for r in self.restarts)
        ]
        return lost if len(lost) < len(checkpoints) else []

    @property
    def _training_run(self) -> str:
        """Names the run with the most values, since an evaluation that goes back is no restart."""
        return max(
            self.runs,
            key=lambda name: (sum(len(t.steps) for t in self.runs[name].tracks.values()), "train" in name),
        )
