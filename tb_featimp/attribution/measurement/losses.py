"""Losses per row, of raw outputs and targets that are both [rows, values]."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array, row_means
from tb_featimp.errors import UsageError
from tb_featimp.network.graph import Link
from tb_featimp.network.ops.arithmetic import sigmoid, softmax
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import Task

Loss: TypeAlias = Callable[[Array, Array, Link | None], Array]

_LEAST_CHANCE = 1e-7  # Keras clips probabilities here too.


def are_chances(values: Array) -> bool:
    return not ((values < 0) | (values > 1)).any()


def linked(raw: Array, link: Link | None) -> Array:
    return raw if link is None else sigmoid(raw) if link == "sigmoid" else softmax(raw)


def unlinked(chances: Array, link: Link | None) -> Array:
    """Returns the logits behind probabilities, centred for a softmax, which loses a constant per row."""
    if link is None:
        return chances
    chances = np.asarray(chances, np.float64)
    logs = np.log(np.maximum(chances, _LEAST_CHANCE))
    rest = (
        np.log(np.maximum(1 - chances, _LEAST_CHANCE)) if link == "sigmoid" else logs.mean(1, keepdims=True)
    )
    return np.asarray(logs - rest)


def _of_errors(penalty: Callable[[Array], Array]) -> Loss:
    return lambda raw, target, link: row_means(penalty(np.abs(linked(raw, link) - target)))


def _binary_crossentropy(raw: Array, target: Array, link: Link | None) -> Array:
    return row_means(np.maximum(raw, 0) - raw * target + np.log1p(np.exp(-np.abs(raw))))


def _categorical_crossentropy(raw: Array, target: Array, link: Link | None) -> Array:
    raw = raw - raw.max(axis=1, keepdims=True)
    return np.asarray(((np.log(np.exp(raw).sum(axis=1, keepdims=True)) - raw) * target).sum(axis=1))


def _error_rate(raw: Array, target: Array, link: Link | None) -> Array:
    if link == "softmax":
        return np.asarray(raw.argmax(axis=1) != target.argmax(axis=1), np.float32)
    return np.asarray(((raw > 0) != (target > 0.5)).mean(axis=1))


_ANY: tuple[Task, ...] = ("regression", "binary", "multiclass")
LOSSES: dict[str, tuple[Loss, tuple[Task, ...]]] = {
    "binary_crossentropy": (_binary_crossentropy, ("binary",)),
    "categorical_crossentropy": (_categorical_crossentropy, ("multiclass",)),
    "error_rate": (_error_rate, ("binary", "multiclass")),
    "mean_squared_error": (_of_errors(np.square), _ANY),
    "mean_absolute_error": (_of_errors(np.asarray), _ANY),
    "huber": (_of_errors(lambda e: np.where(e < 1, e * e / 2, e - 0.5)), _ANY),
}
"""With the tasks that each suits. A task's default is the first that suits it."""

_ALIASES = {
    "mse": "mean_squared_error",
    "mae": "mean_absolute_error",
    "sparse_categorical_crossentropy": "categorical_crossentropy",
}


def canonical(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def check_choice(task: str | None, loss: str | None) -> None:
    if task is not None and task not in _ANY:
        raise UsageError(f"There is no task {task!r}. The tasks are {listed(_ANY, str)}.")
    if loss is not None and canonical(loss) not in LOSSES:
        raise UsageError(f"There is no loss {loss!r}. The losses are {listed(list(LOSSES), str)}.")
