"""One output's part of the loss: its task, its scale, and its label as numbers."""

from dataclasses import dataclass, field

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import (
    LOSSES,
    SMALLEST_CHANCE,
    add_up_to_one,
    are_chances,
    canonical,
    linked,
    tasks_suited,
    unlinked,
)
from tb_featimp.attribution.measurement.metrics import METRICS
from tb_featimp.data.binding.labels import Label, match_classes
from tb_featimp.errors import UsageError
from tb_featimp.network.graph import Link, LossSettings
from tb_featimp.results.measurement import Task

_LINKS: dict[Task, Link] = {"binary": "sigmoid", "multiclass": "softmax"}
_ROUNDING = 1e-6  # A mean or product of float32 probabilities may pass 1 by this much.


@dataclass(frozen=True)
class Head:
    """One output of a model."""

    name: str
    width: int
    link: Link | None = None
    trained_with: str | None = None
    settings: LossSettings = field(default_factory=LossSettings)


@dataclass(frozen=True)
class Target:
    """A label as [rows, values], with what each row counts for in the mean loss."""

    values: Array
    weights: Array

    def take(self, rows: Array) -> "Target":
        return Target(self.values[rows], self.weights[rows])


class Term:
    """Scores one head against its label. `outputs` are the head's on the rows as they are."""

    def __init__(self, head: Head, label: Label, outputs: Array, task: Task | None, loss: str | None) -> None:
        self.head, self.label = head, label.name
        self.notes: list[str] = []
        counted = self._counted(label)
        if not counted.any():
            raise UsageError(f"Every row's {label.name} is the class that the loss ignores. Give other rows.")
        label, outputs = label.take(counted), outputs[counted]
        suits = tasks_suited(loss) if loss else ()
        self.task = task or (suits[0] if len(suits) == 1 else self._infer(label))
        is_pair = head.width == 2 and (head.link == "softmax" or label.values.shape[1] == 1)
        if self.task == "binary" and is_pair:
            self.task, loss = "multiclass", None if suits == ("binary",) else loss
        if self.task == "multiclass" and head.width == 1:
            raise UsageError(f"{head.name} is a single value, so the task cannot be multiclass.")
        self.loss = canonical(loss) if loss else self._default_loss()
        if self.task not in tasks_suited(self.loss):
            raise UsageError(f"The loss {self.loss} does not suit a {self.task} task. Change one of them.")
        self.link = _LINKS.get(self.task, head.link)
        self._gives_chances = self._holds_chances(outputs)
        self._settings = head.settings if self.loss == canonical(head.trained_with or "") else LossSettings()
        self._classes: dict[str | float, int] | None = None
        if self._needs_numbering(label):
            chances = self.predictions(outputs)
            self._classes, note = match_classes(
                label, np.c_[1 - chances, chances] if head.width == 1 else chances
            )
            self.notes.append(note)
        if ignored := int((~counted).sum()):
            self.notes.append(
                f"As in training, the loss ignores the {ignored:,} row(s) whose {label.name} is "
                f"{head.settings.ignore_class}."
            )

    @property
    def name(self) -> str:
        if self.loss in METRICS:
            return f"1 - {self.loss}"
        weight = self.head.settings.weight
        return self.loss if weight == 1 else f"{weight:g} × {self.loss}"

    def target(self, label: Label, weights: Array | None) -> Target:
        counted = self._counted(label)
        values = np.zeros((len(counted), self.head.width), np.float32)
        values[counted] = self._encode(label.take(counted))
        shares = counted / np.float32(counted.mean() or 1)
        return Target(values, shares if weights is None else shares * weights)

    def predictions(self, outputs: Array) -> Array:
        """Returns the outputs on the label's scale: for classes, probabilities."""
        return linked(self._raw(outputs), self.link)

    def losses(self, outputs: Array, target: Target) -> Array:
        if self.loss in METRICS:
            return 1 - self.scores(self.loss, outputs, target)
        losses = LOSSES[self.loss][0](self._raw(outputs), target.values, self.link, self._settings)
        return np.asarray(losses * target.weights * self.head.settings.weight)

    def losses_of(self, predictions: Array, target: Target) -> Array:
        """Returns the losses of answers that are on the label's scale."""
        return self.losses(predictions if self._gives_chances else unlinked(predictions, self.link), target)

    def scores(self, metric: str, outputs: Array, target: Target) -> Array:
        """Returns a figure for each row, whose mean is the metric."""
        raw = self._raw(outputs, SMALLEST_CHANCE).astype(np.float64)
        if self.task == "multiclass":
            raw -= np.logaddexp.reduce(raw, axis=1, keepdims=True)
        weights = target.weights / target.weights.mean(dtype=np.float64)
        if self.task == "regression":
            return METRICS[metric][self.task](linked(raw, self.link), target.values, weights)
        return METRICS[metric][self.task](raw, (target.values > 0.5).astype(np.float64), weights)

    def losses_of_guessing(self, target: Target) -> Array:
        """Returns each row's loss under the better of always answering the mean, and the median."""
        counted = target.values[target.weights > 0]
        guesses = np.average(target.values, axis=0, weights=target.weights), np.median(counted, axis=0)
        found = (self.losses_of(np.broadcast_to(guess, target.values.shape), target) for guess in guesses)
        return min(found, key=lambda losses: float(losses.mean()))

    def _raw(self, outputs: Array, *least: float) -> Array:
        return unlinked(outputs, self.link, *least) if self._gives_chances else outputs

    def _counted(self, label: Label) -> Array:
        ignored = self.head.settings.ignore_class
        if ignored is None or label.why_words or label.values.shape[1] > 1:
            return np.ones(len(label.values), bool)
        return np.asarray(label.values[:, 0] != ignored)

    def _default_loss(self) -> str:
        trained_with = self.head.trained_with
        if trained_with and self.task in tasks_suited(trained_with) and canonical(trained_with) in LOSSES:
            return canonical(trained_with)
        usual = next(name for name, (_, tasks) in LOSSES.items() if self.task in tasks)
        if trained_with:
            self.notes.append(f"Training used {trained_with}; the loss here is {usual}.")
        return usual

    def _holds_chances(self, outputs: Array) -> bool:
        """Says whether a classifier that ends in no bare sigmoid or softmax still gives probabilities."""
        head, from_logits = self.head, self.head.settings.from_logits
        if head.link or self.task == "regression" or from_logits or "hinge" in self.loss:
            return False
        fits = are_chances(outputs * (1 - _ROUNDING)) and (self.task == "binary" or add_up_to_one(outputs))
        if from_logits is None:
            scale = "probabilities, as they all lie between 0 and 1" if fits else "logits"
            self.notes.append(f"The values of {head.name} are taken as {scale}.")
            return fits
        if not are_chances(outputs * (1 - _ROUNDING)):
            self.notes.append(
                f"Training took {head.name} as probabilities, yet some lie outside 0 to 1. The loss clips "
                "them, as Keras does. If they are logits, compile with from_logits=True."
            )
        return True

    def _encode(self, label: Label) -> Array:
        values = label.values
        if self._classes is not None:
            if strange := set(values[:, 0].tolist()) - set(self._classes):
                raise UsageError(f"The training rows have a label, {min(strange)!r}, that the others lack.")
            values = np.array([[self._classes[word]] for word in values[:, 0].tolist()], np.float32)
        elif label.why_words:
            raise UsageError(f"{label.why_words}. The label of a {self.task} task must be one.")
        if self.task == "multiclass" and values.shape[1] == 1:
            return np.asarray(values == np.arange(self.head.width))
        if values.shape[1] != self.head.width:
            raise UsageError(
                f"{label.name} has {values.shape[1]} value(s) per row, but {self.head.name} has "
                f"{self.head.width}. Give a list in each cell, or name the label columns with commas between."
            )
        if self.task != "regression" and not are_chances(values):
            raise UsageError(f"{label.name} must lie between 0 and 1 for a {self.task} task.")
        return values

    def _infer(self, label: Label) -> Task:
        head, values = self.head, label.values
        trained_with = head.trained_with or ""
        if head.link == "softmax" or "categorical" in trained_with:
            return "multiclass"
        if head.width > 1 and values.shape[1] == 1 and (head.link or not trained_with):
            return "multiclass"
        is_two_way = len(np.unique(values)) <= 2
        if "binary" in trained_with or "hinge" in trained_with or (head.link == "sigmoid" and is_two_way):
            return "binary"
        is_yes_or_no = is_two_way and (label.why_words or np.isin(values, (0, 1)).all())
        if trained_with or head.link or not is_yes_or_no:
            return "regression"
        task: Task = "multiclass" if head.width > 1 and (values.sum(axis=1) == 1).all() else "binary"
        self.notes.append(
            f"No task is recorded. {label.name} holds yes or no, so it is taken as {task}. "
            "Name the task if that is wrong."
        )
        return task

    def _needs_numbering(self, label: Label) -> bool:
        values, width = label.values, self.head.width
        if self.task == "regression" or values.shape[1] > 1 or (self.task == "binary" and width > 1):
            return False
        if label.why_words:
            return True
        return not (are_chances(values) if width == 1 else np.isin(values, np.arange(width)).all())
