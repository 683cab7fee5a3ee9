"""What the model answers for one row of raw values, why, and how that changes with each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.attribution.engine import Engine
from tb_featimp.attribution.measurement.losses import linked
from tb_featimp.attribution.measurement.objective import Head, spans
from tb_featimp.data.binding.columns import input_at
from tb_featimp.data.binding.fields import field_of, scalar, value_of
from tb_featimp.data.binding.flaws import Tally
from tb_featimp.data.binding.inputs import Binding, Feeds, take, usable
from tb_featimp.data.binding.labels import read_labels
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import PADDING, CellError
from tb_featimp.data.tables.table import objects
from tb_featimp.errors import UsageError
from tb_featimp.network.builder import dtype_of
from tb_featimp.network.description import Description
from tb_featimp.network.ops import Weights
from tb_featimp.network.ops.base import present
from tb_featimp.phrases import listed, nearest
from tb_featimp.results.prediction import Contribution, Dependence, Field, Form, Scalar, Value, WhatIf

_BACKGROUND_ROWS = 256
_ROWS_PER_ANSWER = 6000
_CURVE_POINTS = 25


class Explorer:
    """Keeps a table's sample ready. It holds no state between questions, so threads may share it."""

    def __init__(self, description: Description, table: Table, label: str | None) -> None:
        self._binding = binding = Binding(description, table, label)
        self._engine, self._inputs = Engine(binding), binding.network.inputs
        self._players = {
            listed(names, str): [node for name in names for node in self._engine.prepared[self._inputs[name]]]
            for names in map(binding.lists.together_with, self._inputs)
        }
        self._raw = binding.convert(table.sample)[0]
        feeds, flaws = binding.complete(self._raw)
        rows = np.random.default_rng(0).permutation(usable(flaws, len(table.sample)))
        if not len(rows):
            tally = Tally(table)
            tally.add(flaws, table.sample.places)
            raise tally.refusal("no row that the model can answer for")
        self._labels = read_labels(table, binding.labels)[0]
        self._background = take(feeds, rows[:_BACKGROUND_ROWS])
        self._fields = {name: field_of(binding, i, self._raw[i]) for name, i in self._inputs.items()}

    def form(self, row: int) -> Form:
        raw = self._row(row)
        values = {name: value_of(self._binding, i, raw[i]) for name, i in self._inputs.items()}
        labels = tuple(scalar(v) for label in self._labels for v in label.values[row] if v == v and v != "")
        label = labels[0] if len(labels) == 1 else labels or None
        return Form(tuple(self._fields.values()), values, label, len(self._binding.table.sample))

    def what_if(
        self, weights: Weights, row: int, changes: Mapping[str, Value] | None, output: int | None
    ) -> WhatIf:
        pool, warnings = self._pool(row, changes or {})
        own, heads = self._engine.run(weights, take(pool, slice(1))), self._engine.heads(weights, pool)
        if output is None:
            output = int(own[0, : heads[0].width].argmax()) if heads[0].link == "softmax" else 0
        _check_output(output, own)
        baseline, shares = self._contributions(weights, pool, output)
        contributions = [
            Contribution(name, finite_or_none(v)) for name, v in zip(self._players, shares, strict=True)
        ]
        return WhatIf(
            outputs=_values(own[0]),
            output_names=_output_names(heads),
            probabilities=_probabilities(heads, own),
            explained=output,
            baseline=finite_or_none(baseline),
            contributions=tuple(sorted(contributions, key=lambda c: -abs(c.value or 0))),
            warnings=warnings,
        )

    def dependence(
        self, weights: Weights, column: str, row: int, changes: Mapping[str, Value] | None, output: int
    ) -> Dependence:
        node, field = self._node(column), self._fields[column]
        if field.is_list:
            raise UsageError(
                f"{column} is a list, so it has no curve. Change its values in the form instead."
            )
        raw = self._changed(row, changes or {})
        is_amount = field.kind in ("number", "integer") and not field.choices
        grid = _grid(field, is_amount, value_of(self._binding, node, raw[node]))
        points = self._typed(node, grid)
        pool, _ = self._pool(row, {**(changes or {}), column: grid[0]})
        count = len(next(iter(pool.values())))
        feeds = take(pool, np.tile(np.arange(count), len(grid)))
        feeds |= take(self._engine.prepare({node: points}), np.repeat(np.arange(len(grid)), count))
        outputs = self._engine.run(weights, feeds)
        _check_output(output, outputs)
        curves = outputs[:, output].reshape(len(grid), count)
        return Dependence(
            column, tuple(grid), is_amount, _values(curves[:, 0]), _values(_mean(curves[:, 1:].T))
        )

    def _contributions(self, weights: Weights, pool: Feeds, output: int) -> tuple[float, Array]:
        """Sampled Shapley values: each background row turns into this one, column by column in random order.

        The steps of each walk add up to the whole difference, so the contributions do too.
        """
        columns, background = len(self._players), len(next(iter(pool.values()))) - 1
        walks = max(2, min(_BACKGROUND_ROWS, _ROWS_PER_ANSWER // (columns + 1)))
        turns = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (walks, 1)), axis=1)
        # Pairs of opposite orders cancel much of the error.
        turns[1::2] = columns - 1 - turns[: walks - 1 : 2]
        starts, steps = 1 + np.arange(walks)[:, None] % background, np.arange(columns + 1)
        feeds: Feeds = {}
        for turn, nodes in zip(turns.T, self._players.values(), strict=True):
            rows = np.where(steps > turn[:, None], 0, starts).ravel()
            feeds |= {node: pool[node].take(rows, axis=0) for node in nodes}
        paths = self._engine.run(weights, feeds)[:, output].reshape(walks, columns + 1).astype(np.float64)
        with np.errstate(invalid="ignore"):
            means = _mean(np.c_[paths[:, 0], np.take_along_axis(np.diff(paths), turns, axis=1)])
        return float(means[0]), means[1:]

    def _pool(self, row: int, changes: Mapping[str, Value]) -> tuple[Feeds, tuple[str, ...]]:
        """The changed row and then the background, preprocessed; and what to warn of."""
        feeds, flaws = self._binding.complete(self._changed(row, changes))
        if fatal := [str(flaw) for flaw in flaws if flaw.is_fatal]:
            raise UsageError(f"{' '.join(fatal)} Enter a value that the model can take.")
        warnings = [*map(str, flaws), *self._outside_the_data(feeds, changes)]
        pool = {i: _stacked(feeds[i], self._background[i]) for i in feeds}
        return self._engine.prepare(pool), tuple(warnings)

    def _outside_the_data(self, feeds: Feeds, changes: Mapping[str, Value]) -> list[str]:
        warnings = []
        for name in changes:
            field, values = self._fields[name], feeds[self._inputs[name]]
            if field.low is None or field.high is None:
                continue
            low, high = np.array([field.low, field.high]).astype(values.dtype)
            if (present(values) & ((values < low) | (values > high))).any():
                warnings.append(f"{name} is outside the data's range, {field.low:g} to {field.high:g}.")
        return warnings

    def _changed(self, row: int, changes: Mapping[str, Value]) -> Feeds:
        nodes = {self._node(name): value for name, value in changes.items()}
        return self._row(row) | {node: self._typed(node, [value]) for node, value in nodes.items()}

    def _typed(self, node: int, values: Sequence[Value]) -> Array:
        try:
            return self._binding.typed(node, objects(values))
        except CellError as error:
            raise UsageError(f"{input_at(self._binding.network, node).name} {error.complaint}.") from None

    def _row(self, row: int) -> Feeds:
        count = len(self._binding.table.sample)
        if not 0 <= row < count:
            raise UsageError(f"There is no row {row:,}. The rows run from 0 to {count - 1:,}.")
        return take(self._raw, slice(row, row + 1))

    def _node(self, column: str) -> int:
        if column not in self._inputs:
            raise UsageError(f"The model has no input {column!r}.{nearest(column, self._inputs)}")
        return self._inputs[column]


def _grid(field: Field, is_amount: bool, current: Value) -> list[Scalar]:
    own = [] if current is None or isinstance(current, tuple) else [current]
    if not is_amount or field.low is None or field.high is None:
        grid = list(dict.fromkeys([*field.choices[:_CURVE_POINTS], *own]))
    else:
        points = np.linspace(field.low, field.high, _CURVE_POINTS)
        points = points.round().astype(np.int64) if field.kind == "integer" else points.astype(np.float32)
        grid = sorted({*map(scalar, points), *own}, key=float)
    if not grid:
        raise UsageError(f"The data has no values of {field.name} to draw a curve through.")
    return grid


def _stacked(first: Array, rest: Array) -> Array:
    """Pads lists to one length."""
    if first.shape[1:] == rest.shape[1:]:
        return np.concatenate([first, rest])
    sizes = np.maximum(first.shape[1:], rest.shape[1:])
    both = np.full((1 + len(rest), *sizes), PADDING[dtype_of(rest)], rest.dtype)
    both[(slice(1), *map(slice, first.shape[1:]))] = first
    both[(slice(1, None), *map(slice, rest.shape[1:]))] = rest
    return both


def _mean(rows: Array) -> Array:
    """Of the rows that are finite throughout."""
    finite = rows[np.isfinite(rows).all(axis=1)]
    return np.asarray(finite.mean(axis=0)) if len(finite) else np.full(rows.shape[1], np.nan)


def _values(numbers: Array) -> tuple[float | None, ...]:
    return tuple(map(finite_or_none, numbers.tolist()))


def _check_output(output: int, outputs: Array) -> None:
    if not 0 <= output < outputs.shape[1]:
        raise UsageError(f"There is no output {output}. The outputs run from 0 to {outputs.shape[1] - 1}.")


def _output_names(heads: Sequence[Head]) -> tuple[str, ...]:
    return tuple(head.name + f"[{i}]" * (head.width > 1) for head in heads for i in range(head.width))


def _probabilities(heads: Sequence[Head], outputs: Array) -> tuple[float | None, ...] | None:
    if not any(head.link for head in heads):
        return None
    pairs = zip(heads, spans(heads), strict=True)
    with np.errstate(all="ignore"):
        parts = [linked(outputs[:, s], h.link)[0] if h.link else np.full(h.width, np.nan) for h, s in pairs]
    return _values(np.concatenate(parts))
