"""Explains many rows: each in figures and words, or a sample of them side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.shapley import Shapley, shapley_values
from tb_featimp.data.samples.base import Sample
from tb_featimp.phrases import figure, listed
from tb_featimp.results.explanation import Beeswarm, ExplainedRow, Explanation, Spread
from tb_featimp.results.prediction import RowSource, Value
from tb_featimp.runtime.budget import rows_for_question
from tb_featimp.runtime.rows import Rows

_REASONS = 3
_CLEAR = 2.0  # In standard errors.
_LEAST_REASON = 0.05  # Of the row's largest contribution.
_FEWEST_DOTS, _MOST_DOTS = 40, 400
_FEATURES_WITH_DOTS = 20
_UNEXPLAINED = ExplainedRow(None, None, None, None, {}, {}, {}, ())


def contributions(context: Context, rows: Rows, outputs: Array) -> Shapley:
    """Returns Shapley values in the order of the sample's players, for the given output of each row."""
    return shapley_values(
        context.runner, rows, context.background, [*context.sample.players.values()], outputs
    )


def explain_rows(context: Context, checkpoint: str, limit: int | None, output: int | None) -> Explanation:
    """Explains the first rows, or all, each for the given output or else for its likeliest class."""
    sample, notes = context.sample, list[str]()
    explained = [_UNEXPLAINED] * (sample.count if limit is None else min(limit, sample.count))
    for block in sample.in_order(len(explained), notes):
        for number, row in zip(block.numbers.tolist(), _explained(context, block.rows, output), strict=True):
            explained[number] = row
    sizes = {name: sum(abs(row.contributions.get(name, 0)) for row in explained) for name in sample.players}
    baselines = {row.baseline for row in explained} - {None}
    return Explanation(
        checkpoint,
        baselines.pop() if len(baselines) == 1 else None,
        tuple(sorted(sizes, key=lambda name: -sizes[name])),
        tuple(explained),
        _source(sample, notes),
    )


def beeswarm(context: Context, output: int) -> Beeswarm:
    """Explains one output for as many random rows as a viewer will wait for."""
    context.check_output(output)
    sample, runs = context.sample, 2 * len(context.background.rows) * len(context.sample.players)
    some = slice(rows_for_question(context.runner, context.rows, runs, _FEWEST_DOTS, _MOST_DOTS, seconds=2))
    rows, names = context.rows.take(some), list(sample.players)
    found = contributions(context, rows, np.full(len(rows), output))
    strongest = np.argsort(-np.nansum(np.abs(found.values), axis=0), kind="stable")[:_FEATURES_WITH_DOTS]
    spreads = tuple(
        Spread(
            names[i],
            tuple(_values(sample, rows, names[i])),
            tuple(map(finite_or_none, found.values[:, i].tolist())),
            names[i] in sample.numbers,
        )
        for i in strongest.tolist()
    )
    numbers = tuple(sample.row_numbers[context.kept[some]].tolist())
    baseline, others = finite_or_none(found.baselines[0]), len(names) - len(spreads)
    return Beeswarm(numbers, spreads, others, baseline, output, context.output_names, _source(sample))


def _source(sample: Sample, notes: Sequence[str] = ()) -> RowSource:
    source = sample.source()
    tied = [listed(group, str, 4) for group in sample.groups if len(group) > 1]
    ties = (f"{names} move together. Their contributions may cancel, so go by the sum." for names in tied[:3])
    return replace(source, notes=tuple(dict.fromkeys([*ties, *source.notes, *notes])))


def _reasons(row: ExplainedRow, groups: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Puts the largest contributions into words. Those of tied features are summed, as they often cancel."""
    amounts = {group: sum(row.contributions[name] for name in group) for group in groups}
    least = _LEAST_REASON * max(map(abs, amounts.values()), default=0)
    clear = (
        group
        for group in sorted(groups, key=lambda group: -abs(amounts[group]))
        if abs(amounts[group]) > max(least, _CLEAR * math.hypot(*(row.errors[name] for name in group)))
    )
    return tuple(_reason(group, row.values, amounts[group]) for group in islice(clear, _REASONS))


def _reason(names: Sequence[str], values: Mapping[str, Value], amount: float) -> str:
    def setting(name: str) -> str:
        value = values[name]
        return name if value is None or isinstance(value, tuple) else f"{name} = {figure(value, 6)}"

    verb = ("raise" if amount > 0 else "lower") + "s" * (len(names) == 1)
    return f"{listed(names, setting, 3)} {verb} it by {figure(abs(amount))}"


def _explained(context: Context, rows: Rows, output: int | None) -> list[ExplainedRow]:
    names, outputs = list(context.sample.players), context.runner.outputs(rows)
    chosen, chances = context.explained(outputs, output), context.probabilities(outputs)
    found, columns = (
        contributions(context, rows, chosen),
        [_values(context.sample, rows, name) for name in names],
    )

    def row(i: int) -> ExplainedRow:
        if not np.isfinite(found.values[i]).all():
            return _UNEXPLAINED
        values = {name: column[i] for name, column in zip(names, columns, strict=True)}
        amounts, errors = (
            dict(zip(names, each[i].tolist(), strict=True)) for each in (found.values, found.errors)
        )
        explained = ExplainedRow(
            output=float(outputs[i, chosen[i]]),
            probability=None if chances is None else finite_or_none(chances[i, chosen[i]]),
            output_name=context.output_names[chosen[i]],
            baseline=float(found.baselines[i]),
            values=values,
            contributions=amounts,
            errors=errors,
            reasons=(),
        )
        return replace(explained, reasons=_reasons(explained, context.sample.groups))

    return list(map(row, range(len(rows))))


def _values(sample: Sample, rows: Rows, name: str) -> list[Value]:
    """Returns no values for several inputs that count as one."""
    return sample.values(rows, name) if name in sample.network.inputs else [None] * len(rows)
