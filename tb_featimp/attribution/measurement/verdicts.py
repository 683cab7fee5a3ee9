"""Tells a rise in loss from chance."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.objective import Objective
from tb_featimp.attribution.permutation import Mean

_FLOOR_IN_ERRORS = 3.0  # Of a thousand useless features, about one passes this by chance.
_HARM_IN_ERRORS = 2.0  # Lower, since dropping a useful feature is the costlier mistake.
_ROUNDING = 1e-6  # Of a float32 loss, as a share of it.
_FEWEST_ROWS = 30  # With fewer, a standard error is itself too uncertain.
_TOO_MUCH_TO_MISS = 0.1  # As a share of the loss of a constant guess.

Verdict = Literal["useful", "not_useful", "memorised", "unknown"]


class SignificanceTest:
    """Judges rises in loss against the loss of the unshuffled rows."""

    def __init__(self, objective: Objective | None, outputs: Array, targets: Sequence[Array]) -> None:
        self._has_enough_rows = len(outputs) >= _FEWEST_ROWS
        self.baseline = self._guessing = math.nan
        self.notes: list[str] = []
        if objective:
            self.baseline = float(objective.losses(outputs, targets).mean(dtype=np.float64))
            self._guessing = float(objective.losses_of_guessing(targets).mean())
            self.notes += objective.notes
        self.has_learned = self.baseline < self._guessing
        if objective and not self.has_learned:
            self.notes.append(
                f"The model's loss, {self.baseline:.3g}, is no better than that of a constant guess, "
                f"{self._guessing:.3g}. It may be barely trained, or the label or columns may differ from "
                "those of training."
            )
        if objective and not self._has_enough_rows:
            self.notes.append(f"Verdicts need at least {_FEWEST_ROWS} rows.")

    def floor(self, loss: Mean, errors: float = _FLOOR_IN_ERRORS) -> float:
        """Returns the rise below which this one could be chance."""
        return max(errors * loss.error, _ROUNDING * abs(self.baseline))

    def verdict(self, loss: Mean | None, on_train: Mean | None) -> Verdict:
        if loss is None or not math.isfinite(loss.value) or not self._has_enough_rows:
            return "unknown"
        if loss.value > self.floor(loss):
            return "useful"
        if on_train:
            gap = Mean(on_train.value - loss.value, math.hypot(on_train.error, loss.error))
            if gap.value > self.floor(gap) and on_train.value > self.floor(on_train):
                return "memorised"
        # No evidence of use is not evidence of no use, unless the error bar is narrow.
        is_sure = loss.value + self.floor(loss) <= _TOO_MUCH_TO_MISS * self._guessing
        return "not_useful" if is_sure else "unknown"

    def is_harmless(self, loss: Mean | None) -> bool:
        """Says whether a rise is small enough for dropping to be advised, which takes more than a verdict."""
        return loss is not None and loss.value <= self.floor(loss, _HARM_IN_ERRORS)
