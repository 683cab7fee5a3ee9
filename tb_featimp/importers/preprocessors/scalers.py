"""scikit-learn's steps that work on one number at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from tb_featimp.files.pickles import Global
from tb_featimp.importers.preprocessors.columns import STANDARDISED, Column, Spread, Step, bounds
from tb_featimp.importers.preprocessors.fitted import Fitted
from tb_featimp.importers.preprocessors.values import is_missing, is_number
from tb_featimp.network import ops

ScalerRule: TypeAlias = Callable[[Fitted, Sequence[Column]], Iterator[Column]]
"""From the columns that a step takes to those that it makes."""

_NUMPY_FUNCTIONS = {"absolute": "abs", **{name: name for name in ("exp", "expm1", "log", "log1p", "sqrt")}}


def _standard(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    count, centres, scales = len(columns), step.flag("with_mean", True), step.flag("with_std", True)
    means = step.numbers("mean_", count, None if centres or scales else 0).tolist()
    if not scales:
        yield from (
            c.then(Step(ops.Affine(1, -mean * centres))) for c, mean in zip(columns, means, strict=True)
        )
        return
    deviations, variances = (step.numbers(name, count).tolist() for name in ("scale_", "var_"))
    for column, mean, deviation, variance in zip(columns, means, deviations, variances, strict=True):
        # A column that never varied has a scale of 1, whatever rounding left of its variance.
        scaled = column.standardised(mean, variance if deviation != 1 or math.isclose(variance, 1) else 0)
        shift = 0 if centres or not deviation else mean / deviation
        spread = scaled.spread and Spread("moments", shift, 1)
        yield scaled.then(Step(ops.Affine(1, shift)), spread=spread) if shift else scaled


def _min_max(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    low, high = step.numbers("feature_range", 2).tolist()
    names = ("scale_", "min_", "data_min_", "data_max_")
    for column, *numbers in zip(
        columns, *(step.numbers(n, len(columns)).tolist() for n in names), strict=True
    ):
        scale, offset, least, most = numbers
        steps = [Step(ops.Affine(scale, offset, (low, high if most > least else low)))]
        steps += [Step(ops.Apply("clip", (low, high)))] * step.flag("clip")
        yield column.then(
            *steps, spread=bounds(low, high), share=math.nan if (least, most) == (0, 1) else None
        )


def _max_abs(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    for column, scale in zip(columns, _divisors(step, "scale_", len(columns)), strict=True):
        # It is chosen for sparse counts and amounts, which are not negative.
        steps = [
            Step(ops.Affine(1 / scale, 0, (0, 1))),
            *[Step(ops.Apply("clip", (-1, 1)))] * step.flag("clip"),
        ]
        yield column.then(*steps, spread=bounds(-1, 1), share=math.nan if scale == 1 else None)


def _robust(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    count, centres, scales = len(columns), step.flag("with_centering", True), step.flag("with_scaling", True)
    medians = step.numbers("center_", count).tolist() if centres else [0.0] * count
    widths = _divisors(step, "scale_", count) if scales else [1.0] * count
    for column, median, width in zip(columns, medians, widths, strict=True):
        spread = Spread("quartiles", 0, 1) if centres and scales else None
        yield column.then(Step(ops.Affine(1 / width, -median / width)), spread=spread)


def _divisors(step: Fitted, name: str, count: int) -> list[float]:
    values = step.numbers(name, count)
    if not values.all():
        raise step.malformed(name)
    return list(values.tolist())


def _imputer(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    mark = step.get("missing_values")
    missing = float(mark) if is_number(mark) else math.nan
    for column, value in zip(columns, step.items("statistics_", len(columns)), strict=True):
        if not is_missing(value):  # A column that had no value at all is dropped.
            filled = column.then(Step(ops.Impute(value, missing)), spread=column.spread)
            yield replace(filled, share=column.share)
    if step.flag("add_indicator"):
        for place in Fitted(step.get("indicator_")).items("features_"):
            if type(place) is not int or not 0 <= place < len(columns):
                raise step.malformed("indicator_")
            column = columns[place]
            name = column.name and f"missingindicator_{column.name}"
            test = (
                Step(ops.Apply("is_nan")) if math.isnan(missing) else Step(ops.Combine("equal"), (missing,))
            )
            indicator = replace(column.then(test, Step(ops.Cast("float"))), name=name)
            is_word = isinstance(step.items("statistics_")[place], str)
            yield Column(None, unknown_step="MissingIndicator") if is_word else indicator


def _function(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    function = step.get("func")
    if function is None:
        yield from columns
        return
    name = function.name if isinstance(function, Global) else ""
    if name in _NUMPY_FUNCTIONS and function.module.partition(".")[0] == "numpy":
        yield from (column.then(Step(ops.Apply(_NUMPY_FUNCTIONS[name]))) for column in columns)
    else:
        yield from (column.after_unknown(name[:60] or step.name) for column in columns)


def keeps_columns(step: Fitted) -> bool:
    """Says whether a FunctionTransformer is known to turn each column into one."""
    function = step.get("func")
    is_known = isinstance(function, Global) and function.module.partition(".")[0] == "numpy"
    return function is None or is_known or step.word("feature_names_out") == "one-to-one"


def _power(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    powers = step.numbers("lambdas_", len(columns)).tolist()
    function = "box_cox" if step.word("method") == "box-cox" else "yeo_johnson"
    bent = [c.then(Step(ops.Apply(function, (power,)))) for c, power in zip(columns, powers, strict=True)]
    yield from _standard(Fitted(step.get("_scaler")), bent) if step.flag("standardize", True) else bent


def _names_only(step: Fitted, columns: Sequence[Column]) -> Iterator[Column]:
    """Follows only the names through a step that turns each column into one, in a way not repeated here."""
    quantiles = {"normal": STANDARDISED, "uniform": bounds(0, 1)}
    spread = quantiles.get(step.word("output_distribution") or "")
    yield from (column.after_unknown(step.name, spread) for column in columns)


def width_of(step: Fitted) -> int | None:
    """Returns how many columns a step takes. Releases before 0.23 do not record that."""
    for name in ("n_features_in_", "_n_features"):
        if type(count := step.get(name)) is int:
            return count
    per_column = (
        step.get(name) for name in ("scale_", "mean_", "center_", "statistics_", "categories_", "lambdas_")
    )
    sized = (v for v in per_column if isinstance(v, list) or (isinstance(v, np.ndarray) and v.ndim == 1))
    return next(map(len, sized), None)


SCALERS: Mapping[str, ScalerRule] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
    "PowerTransformer": _power,
    "SimpleImputer": _imputer,
    "FunctionTransformer": _function,
    **dict.fromkeys(("QuantileTransformer", "Normalizer", "Binarizer", "KNNImputer"), _names_only),
}
