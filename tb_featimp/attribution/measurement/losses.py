"""Losses per row, of raw outputs and targets that are both [rows, values]. Each equals Keras's."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array, row_means
from tb_featimp.attribution.measurement.metrics import METRICS
from tb_featimp.errors import UsageError
from tb_featimp.network.graph import Link, LossSettings
from tb_featimp.network.ops.arithmetic import sigmoid, softmax
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import Task

Loss: TypeAlias = Callable[[Array, Array, Link | None, LossSettings], Array]

_EPSILON = 1e-7  # Keras's, at which it clips probabilities and divisors.
SMALLEST_CHANCE = 1e-300  # In its place, keeps apart the probabilities that a loss would clip.


def are_chances(values: Array) -> bool:
    return not ((values < 0) | (values > 1)).any()


def add_up_to_one(values: Array) -> bool:
    """Says whether each row could be a softmax, even one computed in 16 bits."""
    return values.shape[1] > 1 and bool(np.allclose(values.sum(axis=1), 1, atol=1e-2))


def linked(raw: Array, link: Link | None) -> Array:
    return raw if link is None else sigmoid(raw) if link == "sigmoid" else softmax(raw)


def unlinked(chances: Array, link: Link | None, least: float = _EPSILON) -> Array:
    """Returns the logits behind probabilities, centred for a softmax, which loses a constant per row."""
    if link is None:
        return chances
    chances = np.clip(chances, 0, 1 if link == "sigmoid" else None, dtype=np.float64)
    logs = np.log(np.maximum(chances, least))
    rest = np.log(np.maximum(1 - chances, least)) if link == "sigmoid" else logs.mean(1, keepdims=True)
    return np.asarray(logs - rest)


def _of_predictions(penalty: Callable[[Array, Array], Array]) -> Loss:
    return lambda raw, target, link, _: row_means(penalty(linked(raw, link), target))


def _of_margins(power: int) -> Loss:
    return lambda raw, target, *_: row_means(np.maximum(1 - raw * (2 * target - 1), 0) ** power)


def _smoothed(target: Array, settings: LossSettings, classes: int) -> Array:
    share = settings.label_smoothing
    return target * (1 - share) + share / classes if share else target


def _logistic(raw: Array, target: Array) -> Array:
    return np.asarray(np.maximum(raw, 0) - raw * target + np.log1p(np.exp(-np.abs(raw))))


def _binary_crossentropy(raw: Array, target: Array, link: Link | None, settings: LossSettings) -> Array:
    return row_means(_logistic(raw, _smoothed(target, settings, 2)))


def _binary_focal(raw: Array, target: Array, link: Link | None, settings: LossSettings) -> Array:
    target, chances, alpha = _smoothed(target, settings, 2), sigmoid(raw), settings.alpha
    missed = target * (1 - chances) + (1 - target) * chances
    balance = 1 if alpha is None else target * alpha + (1 - target) * (1 - alpha)
    return row_means(balance * missed**settings.gamma * _logistic(raw, target))


def _categorical_crossentropy(raw: Array, target: Array, link: Link | None, settings: LossSettings) -> Array:
    raw, target = raw - raw.max(axis=1, keepdims=True), _smoothed(target, settings, raw.shape[1])
    return np.asarray(((np.log(np.exp(raw).sum(axis=1, keepdims=True)) - raw) * target).sum(axis=1))


def _error_rate(raw: Array, target: Array, link: Link | None, settings: LossSettings) -> Array:
    if link == "softmax":
        return np.asarray(raw.argmax(axis=1) != target.argmax(axis=1), np.float32)
    return np.asarray(((raw > 0) != (target > 0.5)).mean(axis=1))


def _huber(raw: Array, target: Array, link: Link | None, settings: LossSettings) -> Array:
    errors, delta = np.abs(linked(raw, link) - target), settings.delta
    return row_means(np.where(errors < delta, errors * errors / 2, delta * (errors - delta / 2)))


def _log1p(values: Array) -> Array:
    return np.asarray(np.log1p(np.maximum(values, _EPSILON)))


TASKS: tuple[Task, ...] = ("regression", "binary", "multiclass")
LOSSES: dict[str, tuple[Loss, tuple[Task, ...]]] = {
    "binary_crossentropy": (_binary_crossentropy, ("binary",)),
    "categorical_crossentropy": (_categorical_crossentropy, ("multiclass",)),
    "mean_squared_error": (_of_predictions(lambda p, y: np.square(p - y)), TASKS),
    "mean_absolute_error": (_of_predictions(lambda p, y: np.abs(p - y)), TASKS),
    "huber": (_huber, TASKS),
    "log_cosh": (_of_predictions(lambda p, y: np.logaddexp(p - y, y - p) - np.log(2)), TASKS),
    "mean_absolute_percentage_error": (
        _of_predictions(lambda p, y: 100 * np.abs(p - y) / np.maximum(np.abs(y), _EPSILON)),
        ("regression",),
    ),
    "mean_squared_logarithmic_error": (
        _of_predictions(lambda p, y: np.square(_log1p(p) - _log1p(y))),
        ("regression",),
    ),
    "poisson": (_of_predictions(lambda p, y: p - y * np.log(p + _EPSILON)), ("regression",)),
    "binary_focal_crossentropy": (_binary_focal, ("binary",)),
    "hinge": (_of_margins(1), ("binary",)),
    "squared_hinge": (_of_margins(2), ("binary",)),
    "error_rate": (_error_rate, ("binary", "multiclass")),
}
"""With the tasks that each suits. A task's default is the first that suits it."""

_ALIASES = {
    "ap": "average_precision",
    "auc": "roc_auc",
    "logcosh": "log_cosh",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "pr_auc": "average_precision",
    "r²": "r2",
    "sparse_categorical_crossentropy": "categorical_crossentropy",
}


def canonical(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower())


def tasks_suited(name: str) -> tuple[Task, ...]:
    """Returns the tasks that a loss or metric suits, and none for an unknown name."""
    name = canonical(name)
    return LOSSES[name][1] if name in LOSSES else tuple(METRICS.get(name, ()))


def check_choice(task: str | None, loss: str | None) -> None:
    if task is not None and task not in TASKS:
        raise UsageError(f"There is no task {task!r}. The tasks are {listed(TASKS, str)}.")
    if loss is not None and not tasks_suited(loss):
        names = [*LOSSES, *METRICS]
        raise UsageError(f"There is no loss {loss!r}. The losses are {listed(names, str, len(names))}.")
