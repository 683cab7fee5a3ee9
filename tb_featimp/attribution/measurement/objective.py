"""Works out the task and the loss from a model's outputs and the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import LOSSES, are_chances, canonical, linked, unlinked
from tb_featimp.data.binding.labels import Label, match_classes
from tb_featimp.data.tables.table import plain
from tb_featimp.errors import UsageError
from tb_featimp.network.graph import Link
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import Task
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner


@dataclass(frozen=True)
class Head:
    """One output of a model."""

    name: str
    width: int
    link: Link | None = None
    trained_with: str | None = None


def heads_of(runner: Runner, rows: Rows) -> list[Head]:
    """Returns the outputs of a network, as wide as they turn out to be for the first row."""
    _, row = next(rows.take(slice(1)).unpadded())
    values = runner.values(row, runner.targets)
    return [Head(o.name, values[o.node].size, o.link, o.loss) for o in runner.network.outputs]


def check_output(output: int, heads: Sequence[Head]) -> None:
    if not 0 <= output < (count := sum(head.width for head in heads)):
        raise UsageError(f"There is no output {output}. The outputs run from 0 to {count - 1}.")


def spans(heads: Sequence[Head]) -> list[slice]:
    """Says where each head lies among the outputs side by side."""
    stops = accumulate(head.width for head in heads)
    return [slice(stop - head.width, stop) for head, stop in zip(heads, stops, strict=True)]


class Objective:
    """The loss of a whole model: the sum over those of its heads that have a label."""

    def __init__(
        self,
        heads: Sequence[Head],
        labels: Sequence[Label],
        outputs: Array,
        task: Task | None,
        loss: str | None,
    ) -> None:
        self._owned = _pair(heads, labels)
        self._terms = [
            _Term(head, span, _merged(labels, owned), outputs[:, span], task, loss)
            for head, span, owned in zip(heads, spans(heads), self._owned, strict=True)
            if owned
        ]
        tasks = {term.task for term in self._terms}
        self.task = tasks.pop() if len(tasks) == 1 else None
        self.name = " + ".join(term.loss for term in self._terms)
        self.notes = [note for term in self._terms for note in term.notes]
        if len(heads) > 1:
            pairs = [f"{term.head.name} against {term.label}" for term in self._terms]
            self.notes.append(f"The loss is the sum for {listed(pairs, str)}.")

    def targets(self, labels: Sequence[Label]) -> list[Array]:
        merged = (_merged(labels, owned) for owned in self._owned if owned)
        return [term.encode(label) for term, label in zip(self._terms, merged, strict=True)]

    def losses(self, outputs: Array, targets: Sequence[Array]) -> Array:
        pairs = zip(self._terms, targets, strict=True)
        return np.asarray(sum(term.losses(outputs[:, term.span], target) for term, target in pairs))

    def losses_of_guessing(self, targets: Sequence[Array]) -> Array:
        """Returns what always answering the labels' mean would cost on each row."""
        total = np.zeros(len(targets[0]))
        for term, target in zip(self._terms, targets, strict=True):
            guess = unlinked(target.mean(axis=0, keepdims=True), term.link)
            total += term.losses(np.broadcast_to(guess, target.shape), target)
        return total


class _Term:
    def __init__(
        self, head: Head, span: slice, label: Label, outputs: Array, task: Task | None, loss: str | None
    ) -> None:
        self.head, self.span, self.label = head, span, label.name
        self.notes: list[str] = []
        suits = LOSSES[canonical(loss)][1] if loss else ()
        self.task = task or (suits[0] if len(suits) == 1 else self._infer(label))
        if (
            self.task == "binary"
            and head.width == 2
            and (head.link == "softmax" or label.values.shape[1] == 1)
        ):
            self.task, loss = "multiclass", None if suits == ("binary",) else loss
        self.loss = canonical(loss) if loss else next(n for n, (_, ts) in LOSSES.items() if self.task in ts)
        if self.task not in LOSSES[self.loss][1]:
            raise UsageError(f"The loss {self.loss} does not suit a {self.task} task. Change one of them.")
        if self.task == "multiclass" and head.width == 1:
            raise UsageError(f"{head.name} is a single value, so the task cannot be multiclass.")
        links: dict[Task, Link | None] = {
            "regression": head.link,
            "binary": "sigmoid",
            "multiclass": "softmax",
        }
        self.link = links[self.task]
        self._classes: dict[str | float, int] | None = None
        if self._needs_numbering(label):
            chances = linked(outputs, self.link)
            self._classes, note = match_classes(
                label, np.c_[1 - chances, chances] if head.width == 1 else chances
            )
            self.notes.append(note)
        if head.trained_with and not loss and canonical(head.trained_with) != self.loss:
            self.notes.append(f"Training used {head.trained_with}; the loss here is {self.loss}.")

    def losses(self, raw: Array, target: Array) -> Array:
        return LOSSES[self.loss][0](raw, target, self.link)

    def encode(self, label: Label) -> Array:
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
            f"No task is recorded. {label.name} holds yes or no, so it is taken as {task}, with the "
            "outputs as logits. Name the task if that is wrong."
        )
        return task

    def _needs_numbering(self, label: Label) -> bool:
        values, width = label.values, self.head.width
        if self.task == "regression" or values.shape[1] > 1 or (self.task == "binary" and width > 1):
            return False
        if label.why_words:
            return True
        return not (are_chances(values) if width == 1 else np.isin(values, np.arange(width)).all())


def _pair(heads: Sequence[Head], labels: Sequence[Label]) -> list[list[int]]:
    """Returns for each head the positions of its labels: by name, else in order."""
    if len(heads) == 1:
        return [list(range(len(labels)))]
    names = [plain(label.name.removesuffix(" (label)")) for label in labels]
    by_name = [[i for i, name in enumerate(names) if name == plain(head.name)] for head in heads]
    if sum(map(len, by_name)) == len(labels):
        return by_name
    if len(labels) == len(heads) and all(owned in ([], [i]) for i, owned in enumerate(by_name)):
        return [[i] for i in range(len(heads))]
    raise UsageError(
        f"The model has the outputs {listed([head.name for head in heads])}. Name a label column for each, "
        "in that order with commas between, or call the column after its output."
    )


def _merged(labels: Sequence[Label], owned: Sequence[int]) -> Label:
    why_words = next(filter(None, (labels[i].why_words for i in owned)), None)
    if why_words and len(owned) > 1:
        raise UsageError(f"{why_words}. Several label columns for one output must all be numbers.")
    values = np.hstack([labels[i].values for i in owned])
    return Label(",".join(labels[i].name for i in owned), values, why_words)
