"""Scores of a whole set of rows, such as ROC AUC, written as one figure for each row.

A row's figure is the score plus the row's influence on it. So the figures' mean is the score, and their
spread gives its standard error (DeLong's, for ROC AUC) by the formula that serves any mean over rows.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.results.measurement import Task

ScoreFunction: TypeAlias = Callable[[Array, Array, Array], Array]
"""Takes predictions (for classes, log odds) and targets as [rows, values], and weights whose mean is 1."""


def _mean_over_columns(score: Callable[[Array, Array, Array], Array]) -> ScoreFunction:
    """Averages over classes or outputs, leaving out those whose target never varies."""

    def mean(predictions: Array, targets: Array, weights: Array) -> Array:
        varying = np.flatnonzero(np.ptp(targets[weights > 0], axis=0))
        if not len(varying) or not np.isfinite(predictions).all():
            return np.full(len(targets), np.nan)
        return np.asarray(np.mean([score(predictions[:, i], targets[:, i], weights) for i in varying], 0))

    return mean


def _by_level(predictions: Array, target: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Returns each row's level among the predictions, and each level's share of positives and negatives."""
    level = np.unique(predictions, return_inverse=True)[1]
    positive, negative = (np.bincount(level, weights * own) / len(level) for own in (target, 1 - target))
    return level, positive, negative


def _roc_auc(predictions: Array, target: Array, weights: Array) -> Array:
    level, positive, negative = _by_level(predictions, target, weights)
    beaten = (np.cumsum(negative) - negative / 2) / negative.sum()
    beating = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
    area = positive @ beaten / positive.sum()
    as_positive, as_negative = (beaten - area) / positive.sum(), (beating - area) / negative.sum()
    return np.asarray(area + weights * (target * as_positive[level] + (1 - target) * as_negative[level]))


def _average_precision(predictions: Array, target: Array, weights: Array) -> Array:
    level, positive, negative = _by_level(-predictions, target, weights)
    flagged = np.maximum(np.cumsum(positive + negative), 1e-300)
    precision = np.cumsum(positive) / flagged
    area = positive @ precision / positive.sum()
    # A row also changes the precision of every positive that ranks at or below it.
    raises, lowers = (np.cumsum((positive * own / flagged)[::-1])[::-1] for own in (1, precision))
    influence = target * (precision - area + raises)[level] - lowers[level]
    return np.asarray(area + weights * influence / positive.sum())


def _r2(predictions: Array, target: Array, weights: Array) -> Array:
    errors = weights * np.square(predictions - target, dtype=np.float64)
    spread = weights * np.square(target - np.average(target, weights=weights))
    unexplained = errors.sum() / spread.sum()
    return np.asarray(1 - unexplained - (errors - unexplained * spread) / spread.mean())


def _accuracy(predictions: Array, targets: Array, weights: Array) -> Array:
    return _weighted_share(((predictions > 0) == (targets > 0.5)).mean(axis=1), weights)


def _top_class_accuracy(predictions: Array, targets: Array, weights: Array) -> Array:
    return _weighted_share(predictions.argmax(axis=1) == targets.argmax(axis=1), weights)


def _weighted_share(right: Array, weights: Array) -> Array:
    share = np.average(right, weights=weights)
    return np.asarray(share + weights * (right - share))


_CLASSES: tuple[Task, ...] = ("binary", "multiclass")
METRICS: dict[str, dict[Task, ScoreFunction]] = {
    "roc_auc": dict.fromkeys(_CLASSES, _mean_over_columns(_roc_auc)),
    "average_precision": dict.fromkeys(_CLASSES, _mean_over_columns(_average_precision)),
    "accuracy": {"binary": _accuracy, "multiclass": _top_class_accuracy},
    "r2": {"regression": _mean_over_columns(_r2)},
}
"""By name and task. Higher is better, so the loss that stands for one is 1 minus it."""
