"""Shuffles labelled rows through one set of weights, and scores the outputs against their labels."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import check_choice
from tb_featimp.attribution.measurement.objective import Head, Objective
from tb_featimp.attribution.measurement.term import Target
from tb_featimp.attribution.permutation import Effect, Names, Permutation
from tb_featimp.data.binding.labelled import LabelledRows
from tb_featimp.data.conditioning import Conditioning
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Task
from tb_featimp.runtime.runner import Runner

_MAX_REPEATS = 1000  # Far more than helps, so a larger number is a slip.
_CLEAR = 3.0  # In standard errors.
# Where putting the mean prediction right would add this share to what the model gains over a guess, a shuffle
# that happens to move that mean outweighs most features.
_MISCALIBRATED = 0.25


@dataclass(frozen=True)
class Settings:
    task: Task | None = None
    loss: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    repeats: int = DEFAULT_REPEATS
    seed: int = 0
    tolerance: float = DEFAULT_TOLERANCE

    def __post_init__(self) -> None:
        check_choice(self.task, self.loss)
        if not 1 <= self.repeats <= _MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {_MAX_REPEATS:,}, not {self.repeats}.")
        if not 0 < self.tolerance < 1:
            raise UsageError(f"tolerance is a share between 0 and 1, such as 0.02, not {self.tolerance:g}.")


class Scoring:
    """An objective with the labels of some rows, and how the model does on those rows as they are."""

    def __init__(self, objective: Objective, targets: Sequence[Target], outputs: Array) -> None:
        self.objective, self.targets, self._outputs = objective, targets, outputs
        self.needs_all_rows = objective.needs_all_rows
        self.notes = list(objective.notes)
        with np.errstate(all="ignore"):
            self.baseline = float(objective.losses(outputs, targets).mean(dtype=np.float64))
            self.guessing = float(objective.losses_of_guessing(targets).mean(dtype=np.float64))
            self._scores = objective.scores(outputs, targets)
        self.metrics = {
            name: float(own.mean()) for name, own in self._scores.items() if np.isfinite(own).all()
        }

    def at(self, positions: Array) -> Callable[[Array], Array]:
        return partial(self.objective.losses, targets=[target.take(positions) for target in self.targets])

    @property
    def minority(self) -> float:
        """Counts the rows outside the most common class, which are what a classifier can be judged by."""
        if self.objective.task not in ("binary", "multiclass"):
            return math.inf
        answers = [target.values[target.weights > 0] > 0.5 for target in self.targets]
        return max(int((own != (own.mean(axis=0) > 0.5)).any(axis=1).sum()) for own in answers)

    def miscalibration(self) -> str | None:
        """Says what is wrong with the probabilities of a classifier that nonetheless ranks the rows well."""
        areas = self._scores.get("roc_auc")
        if areas is None or not areas.mean() - 0.5 > _CLEAR * areas.std() / math.sqrt(len(areas)):
            return None
        [target] = self.targets
        chances = self.objective.predictions(self._outputs)
        said, seen = (np.average(own, axis=0, weights=target.weights) for own in (chances, target.values))
        worst = int(np.abs(said - seen).argmax())
        gaps = target.weights * (chances - target.values)[:, worst]
        if abs(gaps.mean()) > _CLEAR * gaps.std() / math.sqrt(len(gaps)) and self._is_costly(chances, seen):
            return (
                f"it predicts {said[worst]:.1%} for a class that has {seen[worst]:.1%} of the rows, as after "
                "training with class weights or resampling"
            )
        if self.baseline >= self.guessing:
            return (
                f"its loss, {self.baseline:.3g}, is above that of a constant guess, {self.guessing:.3g}, as "
                "when it is overfitted or these rows are unlike those of training"
            )
        return None

    def _is_costly(self, chances: Array, seen: Array) -> bool:
        """Says whether scaling each class's odds to its true share would lower the model's loss by much."""
        [target], is_binary = self.targets, self.objective.task == "binary"
        if is_binary:
            chances, seen = (np.stack([own, 1 - own], axis=-1) for own in (chances, seen))
        fitted = np.maximum(chances, 1e-12, dtype=np.float64)
        for _ in range(20):  # Proportional fitting has settled by then.
            fitted = fitted * (seen + 1e-12) / np.average(fitted, axis=0, weights=target.weights)
            fitted /= fitted.sum(axis=-1, keepdims=True)
        at_best = self.objective.first.losses_of(fitted[..., 0] if is_binary else fitted, target).mean()
        return bool(self.baseline - at_best > _MISCALIBRATED * (self.guessing - at_best))


class Trial:
    """Holds the shuffles of one set of rows. Training rows take the `objective` of the held-back ones."""

    def __init__(
        self,
        runner: Runner,
        data: LabelledRows,
        heads: Sequence[Head],
        settings: Settings,
        objective: Objective | None = None,
    ) -> None:
        self._permutation = Permutation(runner, data.rows, settings.repeats, settings.seed)
        order, outputs = self._permutation.order, self._permutation.outputs
        self.order, self.outputs, self.rows = order, outputs, len(order)
        if self.rows < 2:
            raise CannotRunError("The model's outputs are NaN or infinite. Check its weights and the data.")
        labels = [label.take(order) for label in data.labels]
        weights = None if data.weights is None else data.weights[order]

        def scoring(loss: str | None) -> Scoring:
            own = objective or Objective(heads, labels, outputs, settings.task, loss)
            return Scoring(own, own.targets(labels, weights), outputs)

        self.scoring = own = scoring(settings.loss) if labels else None
        if own and not (objective or settings.loss) and (why := own.miscalibration()):
            self.scoring = scoring("roc_auc")
            self.scoring.notes.append(
                f"The model ranks the rows better than chance (ROC AUC {own.metrics['roc_auc']:.3f}) but is "
                f"not calibrated: {why}. So it is judged by its ranking, and a loss increase is a fall in "
                "ROC AUC. To judge it otherwise, name the loss."
            )

    def effects(self, sets: Sequence[Names], numbers: Mapping[str, Array] = {}) -> dict[Names, Effect]:
        return dict(zip(sets, self._permutation.effects(sets, self.scoring, numbers), strict=True))

    def conditional_effects(self, conditionings: Mapping[str, Conditioning]) -> dict[str, Effect]:
        return self._permutation.conditional_effects(conditionings, self.scoring)
