"""Tells a rise in loss from chance."""

import math
from typing import Literal

import numpy as np

from tb_featimp.attribution.shuffling import Estimate, Names, Trial
from tb_featimp.results.measurement import MeasuredFeature

_FLOOR_IN_ERRORS = 3.0
_HARM_IN_ERRORS = 2.0
_ROUNDING = 1e-6
_LEAST_ROWS_TO_JUDGE = 30
_TOO_MUCH_TO_MISS = 0.1

Verdict = Literal["useful", "not_useful", "memorised", "unknown"]


class Judge:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.baseline = self._guessing = math.nan
        self.notes: list[str] = []
        if trial.objective:
            self.baseline = float(trial.objective.losses(trial.outputs, trial.targets).mean(dtype=np.float64))
            self._guessing = trial.objective.loss_of_guessing(trial.targets)
            self.notes += trial.objective.notes
        self.has_learned = self.baseline < self._guessing
        if trial.objective and not self.has_learned:
            self.notes.append(
                f"The model's loss, {self.baseline:.3g}, is no better than that of a constant guess, "
                f"{self._guessing:.3g}. It may be barely trained, or the label or columns may differ from "
                "those of training."
            )
        if trial.objective and len(trial.rows) < _LEAST_ROWS_TO_JUDGE:
            self.notes.append(f"Verdicts need at least {_LEAST_ROWS_TO_JUDGE} rows.")

    def floor(self, loss: Estimate, errors: float = _FLOOR_IN_ERRORS) -> float:
        return max(errors * loss.error, _ROUNDING * abs(self.baseline))

    def verdict(self, loss: Estimate | None, on_train: Estimate | None) -> Verdict:
        if loss is None or not math.isfinite(loss.value) or len(self._trial.rows) < _LEAST_ROWS_TO_JUDGE:
            return "unknown"
        if loss.value > self.floor(loss):
            return "useful"
        if on_train:
            gap = Estimate(on_train.value - loss.value, math.hypot(on_train.error, loss.error))
            if gap.value > self.floor(gap) and on_train.value > self.floor(on_train):
                return "memorised"
        # No evidence of use is not evidence of no use, unless the error bar is narrow.
        is_sure = loss.value + self.floor(loss) <= _TOO_MUCH_TO_MISS * self._guessing
        return "not_useful" if is_sure else "unknown"

    def is_idle(self, feature: MeasuredFeature) -> bool:
        """By the stricter bar of `is_harmless`, which a noisy companion could otherwise help it past."""
        loss = Estimate(feature.loss_increase or 0.0, feature.loss_increase_error or 0.0)
        return feature.verdict in ("not_useful", "memorised") and self._does_no_harm(loss)

    def is_harmless(self, names: Names) -> bool:
        """A stricter bar than the verdict's, since dropping a useful feature is the costlier mistake."""
        loss = self._trial.effects([names])[0].loss
        return loss is not None and self._does_no_harm(loss)

    def _does_no_harm(self, loss: Estimate) -> bool:
        return loss.value <= self.floor(loss, _HARM_IN_ERRORS)
