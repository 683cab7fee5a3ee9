"""The findings that need rows: a feature that gives the label away, and an output that never moves."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.trial import Trial
from tb_featimp.data.association import codes, ranks
from tb_featimp.data.samples.numbers import holds_one_number
from tb_featimp.results.findings import Case, constant_output_finding, merge
from tb_featimp.results.importance import Finding

# Shares of the label's variance. The best honest predictors, as a diamond's weight is of its price, stay
# below them. Classes get the lower bar because 2% of wrong answers already cost 8%.
_LEAK_OF_NUMBER, _LEAK_OF_CLASSES = 0.95, 0.85
_CLEAR = 3.0  # In standard errors.
_FEWEST_ROWS, _FEWEST_IN_MINORITY = 50, 10
_SCREENED_ROWS, _PROMISING = 1000, 0.5  # Most features are ruled out on so many rows, by this share.
_MOST_LABEL_VALUES = 1 << 20  # Bounds the work where there are very many classes.
_WIDEST = 256  # A feature with more values in a row, such as an image, is not judged.
_COMMON = 5  # A value in fewer rows may be one row that was copied, as by oversampling.
_FEW_VALUES = 50
_NEIGHBOURS = (1, 8)  # On each side: one finds a rare class, and several average out noise.
_ROUNDING = 1e-6  # Of a float32 output, as a share of it.


def leaks(columns: Mapping[str, Array], categorical: Collection[str], trial: Trial) -> Finding | None:
    """Finds the features from which alone a label can be told."""
    if trial.scoring is None or len(columns) < 2:
        return None
    found = []
    for term, target in zip(trial.scoring.objective.terms, trial.scoring.targets, strict=True):
        counted = np.flatnonzero(target.weights)[: _MOST_LABEL_VALUES // term.head.width]
        rows, label = trial.order[counted], target.values[counted].astype(np.float64)
        is_number = term.task == "regression"
        if is_number:  # Ranks keep a few extreme rows from deciding.
            label = np.column_stack([ranks(values) for values in label.T])
        for name, values in columns.items():
            if values[:1].size > _WIDEST:
                continue
            is_ordered = name not in categorical and holds_one_number(values)
            some = slice(_SCREENED_ROWS)
            if _explained(values[rows[some]], is_ordered, label[some])[0] < _PROMISING:
                continue
            share, error = _explained(values[rows], is_ordered, label)
            if share - _CLEAR * error >= (_LEAK_OF_NUMBER if is_number else _LEAK_OF_CLASSES):
                evidence = f"explains {share:.1%} of the variation in {term.label}, out of sample"
                found.append((share, Case(evidence, name)))
    return merge(
        [case for _, case in sorted(found, key=lambda pair: -pair[0])], "leak", "alarm", "feature",
        one="{} alone all but gives the label, which is likely a leak.",
        many="{} each all but give the label, which is likely a leak.",
        then="If a value is known only after the outcome, the model will do far worse in use than here. "
        "Retrain without it before you drop any other feature.",
    )  # fmt: skip


def constant_output(outputs: Array) -> Finding | None:
    """Reports a model that gives many different rows the same output."""
    if len(outputs) < _FEWEST_ROWS or (np.ptp(outputs, axis=0) > _ROUNDING * np.abs(outputs[0])).any():
        return None
    return constant_output_finding(f"The raw output is {outputs[0, 0]:.4g} for all {len(outputs):,} rows.")


def _explained(values: Array, is_ordered: bool, label: Array) -> tuple[float, float]:
    """Returns the share of the label's variance that a feature explains, and its standard error.

    Each row is predicted from other rows alone, so a unique id explains nothing. Both figures are NaN where
    the rows are too few to tell.
    """
    unusual = (label != np.median(label, axis=0)).any(axis=1).sum() if len(label) >= _FEWEST_ROWS else 0
    if unusual < _FEWEST_IN_MINORITY:
        return math.nan, math.nan
    groups = np.unique(values.ravel(), return_inverse=True)[1] if is_ordered else codes(values)
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    groups, label = groups[order], label[order] - label.mean(axis=0)
    sums = np.vstack([np.zeros_like(label[:1]), np.cumsum(label, axis=0)])
    size, stop = sizes[groups], np.cumsum(sizes)[groups]
    start = stop - size
    alike = sums[stop] - sums[start]
    # Among many numbers, one that merely repeats is the same customer again, unlike a code for "missing".
    is_common = size >= _COMMON * (np.median(sizes) if is_ordered and len(sizes) > _FEW_VALUES else 1)

    def errors(reach: int) -> Array:
        """Predicts by the other rows of a common value, or else by the rows with the nearest values."""
        low, high = np.maximum(start - reach, 0), np.minimum(stop + reach, len(label))
        total = np.where(is_common[:, None], alike - label, sums[high] - sums[low] - alike)
        count = np.where(is_common, size - 1, high - low - size)
        return np.asarray(np.square(label - total / np.maximum(count, 1)[:, None]).sum(axis=1))

    best = min(map(errors, _NEIGHBOURS if is_ordered else (0,)), key=np.sum) / np.square(label).sum()
    return 1 - float(best.sum()), float(best.std()) * math.sqrt(len(best))
