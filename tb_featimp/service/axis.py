"""Puts a run's event steps on the same axis as a model's checkpoints."""

from dataclasses import dataclass, replace
from functools import cached_property

from tb_featimp.results.report import StepUnit
from tb_featimp.service.progress import LatestProgress
from tb_featimp.summaries.run import Run
from tb_featimp.summaries.track import Restart, Track


@dataclass(frozen=True)
class StepScale:
    factor: float = 1
    offset: int = 0
    note: str | None = None

    def __call__(self, step: int) -> float:
        # Rounded, so that an epoch's last batch meets its checkpoint.
        return round((step + self.offset) * self.factor, 9)


class RunAxis:
    """Keras numbers a checkpoint's epoch from 1 but logs it from 0, and logs some tags by batch instead."""

    def __init__(
        self,
        run: Run,
        unit: StepUnit | None,
        epochs: int | None,
        batches: float | None,
        pace: LatestProgress | None = None,
    ) -> None:
        """Sets up the axis of one run.

        `unit` is None where checkpoints are numbered by the save. `epochs` is how many Keras logged in any of
        the model's runs, and `batches` how many make an epoch.
        """
        self._run, self._unit, self._epochs, self._batches = run, unit, epochs, batches
        self._pace = pace
        self._is_keras = logged_epochs(run) is not None

    def scale(self, tag: str, track: Track) -> StepScale:
        if self._unit is None:
            return StepScale(note="The checkpoints store no step, so this tag cannot be lined up with them.")
        if self._epochs is None:
            return _by_pace(self._pace, tag, track, self._unit) if self._pace else StepScale()
        by_epoch = not _names_batches(tag) and track.steps[-1] <= self._epochs
        offset = int(by_epoch and (self._is_keras or track.steps[0] == 0))
        if by_epoch == (self._unit == "epoch"):
            return StepScale(offset=offset)
        if self._batches:
            return StepScale(self._batches if by_epoch else 1 / self._batches, offset)
        return _unaligned("epochs" if by_epoch else "batches")

    @cached_property
    def last_step(self) -> float | None:
        scaled = ((self.scale(tag, track), track) for (tag, _), track in self._run.tracks.items())
        return max((scale(track.steps[-1]) for scale, track in scaled if not scale.note), default=None)

    @cached_property
    def restarts(self) -> list[Restart]:
        """Lists those of the tag that is logged most often, which places them best."""
        scaled = [(self.scale(tag, track), track) for (tag, _), track in self._run.tracks.items()]
        restarted = [(scale, track) for scale, track in scaled if track.restarts and not scale.note]
        if not restarted:
            return []
        scale, track = max(restarted, key=lambda pair: len(set(pair[1].steps)))
        return [
            replace(r, step=round(scale(r.step)), reached=round(scale(r.reached))) for r in track.restarts
        ]


def _by_pace(pace: LatestProgress, tag: str, track: Track, unit: StepUnit) -> StepScale:
    own = pace.unit_of(tag, track.steps, unit)
    if own == unit:
        return StepScale()
    if own is None or pace.batches is None:
        return _unaligned("epochs or batches" if own is None else "epochs" if own == "epoch" else "batches")
    if own == "epoch":
        return StepScale(pace.batches, int(track.steps[0] == 0))
    return StepScale(1 / pace.batches, round((pace.first_epoch - 1) * pace.batches))


def _unaligned(unit: str) -> StepScale:
    return StepScale(note=f"This tag counts {unit}; the files do not tell how they line up with checkpoints.")


class ForeignAxis:
    """The axis of a run that is shown beside a model to which it does not belong."""

    def __init__(self, run: Run, unit: StepUnit | None, validation: Run | None) -> None:
        """Sets up the axis. With no `unit`, steps stay as they were logged."""
        epochs, batches = logged_epochs(run), batches_per_epoch(validation or run)
        self._keras = RunAxis(run, unit, epochs, batches) if unit and epochs else None
        self._other = _unaligned("epochs or batches") if unit == "epoch" else StepScale()

    def scale(self, tag: str, track: Track) -> StepScale:
        return self._keras.scale(tag, track) if self._keras else self._other


def logged_epochs(run: Run) -> int | None:
    """Counts the epochs of a run, if Keras's own callback wrote it."""
    by_epoch = (track for (tag, _), track in run.tracks.items() if tag.startswith("epoch_"))
    return max((max(track.steps[-1], 0) + 1 for track in by_epoch), default=None)


def batches_per_epoch(run: Run) -> float | None:
    """Returns the length of an epoch, which shows since Keras logs a validation by epoch and by batch."""
    epochs = logged_epochs(run)
    by_batch = (track for (tag, _), track in run.tracks.items() if tag.endswith("_vs_iterations"))
    return next((track.steps[-1] / epochs for track in by_batch), None) if epochs else None


def _names_batches(tag: str) -> bool:
    return tag.startswith("batch_") or tag.endswith("_vs_iterations")
