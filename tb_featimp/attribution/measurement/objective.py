"""Works out the task and the loss from a model's outputs and the labels."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.metrics import METRICS
from tb_featimp.attribution.measurement.term import Head, Target, Term
from tb_featimp.data.binding.labels import Label
from tb_featimp.data.tables.table import plain
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import Task
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner

__all__ = ["Head", "Objective", "check_output", "heads_of", "spans"]

_MOST_CLASSES_RANKED = 100  # Each class takes a sort of all rows.


def heads_of(runner: Runner, rows: Rows) -> list[Head]:
    """Returns the outputs of a network, as wide as they turn out to be for the first row."""
    _, row = next(rows.take(slice(1)).unpadded())
    values = runner.values(row, runner.targets)
    return [
        Head(o.name, values[o.node].size, o.link, o.loss, o.loss_settings) for o in runner.network.outputs
    ]


def check_output(output: int, heads: Sequence[Head]) -> None:
    if not 0 <= output < (count := sum(head.width for head in heads)):
        raise UsageError(f"There is no output {output}. The outputs run from 0 to {count - 1}.")


def spans(heads: Sequence[Head]) -> list[slice]:
    """Says where each head lies among the outputs side by side."""
    stops = accumulate(head.width for head in heads)
    return [slice(stop - head.width, stop) for head, stop in zip(heads, stops, strict=True)]


class Objective:
    """The loss of a whole model: the weighted sum over those of its heads that have a label."""

    def __init__(
        self,
        heads: Sequence[Head],
        labels: Sequence[Label],
        outputs: Array,
        task: Task | None,
        loss: str | None,
    ) -> None:
        paired = [each for each in zip(heads, spans(heads), _pair(heads, labels), strict=True) if each[2]]
        self._spans, self._owned = [span for _, span, _ in paired], [owned for *_, owned in paired]
        self.terms = [
            Term(head, _merged(labels, owned), outputs[:, span], task, loss) for head, span, owned in paired
        ]
        tasks = {term.task for term in self.terms}
        self.task = tasks.pop() if len(tasks) == 1 else None
        self.name = " + ".join(term.name for term in self.terms)
        self.first = self.terms[0]
        self.needs_all_rows = any(term.loss in METRICS for term in self.terms)
        self.notes = [note for term in self.terms for note in term.notes]
        if len(heads) > 1:
            pairs = [f"{term.head.name} against {term.label}" for term in self.terms]
            self.notes.append(f"The loss is the sum for {listed(pairs, str)}.")

    def targets(self, labels: Sequence[Label], weights: Array | None = None) -> list[Target]:
        pairs = zip(self.terms, self._owned, strict=True)
        return [term.target(_merged(labels, owned), weights) for term, owned in pairs]

    def losses(self, outputs: Array, targets: Sequence[Target]) -> Array:
        parts = zip(self.terms, self._spans, targets, strict=True)
        return np.asarray(sum(term.losses(outputs[:, span], target) for term, span, target in parts))

    def losses_of_guessing(self, targets: Sequence[Target]) -> Array:
        """Returns what a constant answer would cost on each row."""
        pairs = zip(self.terms, targets, strict=True)
        return np.asarray(sum(term.losses_of_guessing(target) for term, target in pairs))

    def scores(self, outputs: Array, targets: Sequence[Target]) -> dict[str, Array]:
        """Returns, for a model with one labelled head, each metric that suits it as a figure per row."""
        term, *others = self.terms
        names = [name for name, by_task in METRICS.items() if term.task in by_task and not others]
        if term.head.width > _MOST_CLASSES_RANKED:
            names = [name for name in names if name == "accuracy"]
        return {name: term.scores(name, outputs[:, self._spans[0]], targets[0]) for name in names}

    def predictions(self, outputs: Array) -> Array:
        """Returns the first labelled head's outputs on the scale of its label."""
        return self.terms[0].predictions(outputs[:, self._spans[0]])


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
