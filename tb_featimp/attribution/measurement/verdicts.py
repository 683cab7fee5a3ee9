"""Says whether a feature is shown to be useful, shown to be harmless, or neither."""

import math

from tb_featimp.attribution.measurement.trial import Scoring
from tb_featimp.attribution.permutation import Effect, Mean
from tb_featimp.results.measurement import Verdict

_FLOOR_IN_ERRORS = 3.0  # Of a thousand useless features, about one passes this by chance.
_BOUND_IN_ERRORS = 2.0  # A feature whose harm equals the tolerance passes as harmless once in forty times.
_ROUNDING = 1e-6  # Of a float32 loss, as a share of it.
_FEWEST_ROWS = 30  # With fewer, a standard error is itself too uncertain.
_FEWEST_IN_MINORITY = 10  # The same, for the rows outside the most common class.
# By the rule of three, n rows may lack a case that makes up 3/n of all rows, which no error bar then shows.
_UNSEEN_ROWS = 3


class Criteria:
    """Judges rises in loss on `rows` rows. `tolerance` is a share of what the model gains over a guess."""

    def __init__(self, scoring: Scoring | None, rows: int, tolerance: float) -> None:
        self._rows, self.tolerance = rows, tolerance
        self.baseline, guessing = (scoring.baseline, scoring.guessing) if scoring else (math.nan, math.nan)
        self.has_learned = self.baseline < guessing
        self.tolerated = tolerance * (guessing - self.baseline) if self.has_learned else math.nan
        """The harm that counts as none."""
        minority = scoring.minority if scoring else math.inf
        self._fewest = max(_FEWEST_ROWS, rows * _FEWEST_IN_MINORITY / max(minority, 1))
        self._fewest_for_harmless = max(self._fewest, _UNSEEN_ROWS / tolerance)
        self.notes = list(scoring.notes) if scoring else []
        if scoring and self.baseline >= guessing and minority:
            self.notes.append(
                f"The model's loss, {self.baseline:.3g}, is no better than that of a constant guess, "
                f"{guessing:.3g}, so nothing can be shown harmless. It may be barely trained, or the label "
                "or columns may differ from those of training."
            )
        if scoring and rows < _FEWEST_ROWS:
            self.notes.append(f"Verdicts need at least {_FEWEST_ROWS} rows.")
        elif minority < _FEWEST_IN_MINORITY:
            self.notes.append(
                f"Verdicts need at least {_FEWEST_IN_MINORITY} rows outside the most common class, and these "
                f"have {minority}."
            )

    def withhold(self) -> None:
        """Makes every verdict unknown, for rows that the model was not made for."""
        self.has_learned, self.tolerated, self._fewest = False, math.nan, math.inf

    def floor(self, loss: Mean, errors: float = _FLOOR_IN_ERRORS) -> float:
        """Returns the rise below which this one could be chance."""
        return max(errors * loss.error, _ROUNDING * abs(self.baseline))

    def harm_bound(self, effect: Effect) -> float:
        """Returns an upper bound on what going without the features adds to the loss.

        A shuffle also adds noise, so it overstates the harm. That margin is given up only where the model
        clearly does better with the features averaged out, as it does with a memorised id.
        """
        loss, averaged = effect.loss, effect.averaged_loss
        if loss is None or averaged is None or self._rows < self._fewest:
            return math.nan
        if effect.shift.value == 0:
            return 0.0
        bound, without = (own.value + _BOUND_IN_ERRORS * own.error for own in (loss, averaged))
        bound = min(bound, without) if without < 0 else bound
        unseen = self.tolerated * self._fewest_for_harmless / self._rows
        return max(bound, unseen) if self._rows < self._fewest_for_harmless else bound

    def is_harmless(self, effect: Effect) -> bool:
        return self.harm_bound(effect) <= self.tolerated

    def verdict(self, effect: Effect, on_train: Effect | None = None) -> Verdict:
        loss, trained = effect.loss, on_train.loss if on_train else None
        if loss is None or not math.isfinite(loss.value) or self._rows < self._fewest:
            return "unknown"
        if loss.value > self.floor(loss):
            return "useful"
        if trained:
            gap = Mean(trained.value - loss.value, math.hypot(trained.error, loss.error))
            if gap.value > self.floor(gap) and trained.value > self.floor(trained):
                return "memorised"
        return "not_useful" if self.is_harmless(effect) else "unknown"

    def rows_needed(self, effect: Effect) -> int | None:
        """Returns about how many rows would settle a feature, if its rise stayed what it is on these."""
        loss = effect.loss
        if loss is None or not self.has_learned or not math.isfinite(loss.value):
            return None
        if self.verdict(effect) != "unknown":
            return None
        rise, room = max(loss.value, 0), self.tolerated - max(loss.value, 0)
        useful = self._rows * (_FLOOR_IN_ERRORS * loss.error / rise) ** 2 if rise else math.inf
        harmless = self._rows * (_BOUND_IN_ERRORS * loss.error / room) ** 2 if room > 0 else math.inf
        needed = max(min(useful, max(harmless, self._fewest_for_harmless)), self._fewest, self._rows + 1)
        unit = 10 ** (int(math.log10(needed)) - 1)
        return int(math.ceil(needed / unit) * unit)
