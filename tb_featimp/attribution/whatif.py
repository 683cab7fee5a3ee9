"""What the model answers for one row of raw values, why, and how that changes with each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array, finite_means, finite_or_none
from tb_featimp.attribution.curves import responses
from tb_featimp.attribution.measurement.losses import linked
from tb_featimp.attribution.measurement.objective import Head, check_output, heads_of, spans
from tb_featimp.attribution.shapley import shapley_values
from tb_featimp.data.binding.columns import input_at
from tb_featimp.data.binding.fields import field_of, scalar, value_of
from tb_featimp.data.binding.flaws import FlawCounter
from tb_featimp.data.binding.inputs import Binding, Feeds, take, usable
from tb_featimp.data.binding.labels import read_labels
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import PADDING, CellError
from tb_featimp.data.tables.table import objects
from tb_featimp.errors import UsageError
from tb_featimp.network.builder import dtype_of
from tb_featimp.network.description import Description
from tb_featimp.network.ops import WeightSource
from tb_featimp.network.ops.base import present
from tb_featimp.phrases import listed, nearest
from tb_featimp.results.prediction import Contribution, Dependence, Field, Form, Scalar, Value, WhatIf
from tb_featimp.runtime.precompute import precompute
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner

_BACKGROUND_ROWS = 256  # A mean over these has a sixteenth of one row's spread.
_CURVE_POINTS = 25  # Enough for a line to look smooth, and for labels to fit.


class WhatIfPredictor:
    """Keeps a table's sample ready. It holds no state between questions, so threads may share it."""

    def __init__(self, description: Description, table: Table, label: str | None) -> None:
        self._binding = binding = Binding(description, table, label)
        self._network, self._inputs = binding.network, binding.network.inputs
        self._raw = binding.convert(table.sample)[0]
        feeds, flaws = binding.complete(self._raw)
        rows = np.random.default_rng(0).permutation(usable(flaws, len(table.sample)))
        if not len(rows):
            tally = FlawCounter(table)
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
        self, weights: WeightSource, row: int, changes: Mapping[str, Value] | None, output: int | None
    ) -> WhatIf:
        pool, warnings = self._pool(row, changes or {})
        runner = Runner(self._network, weights)
        own, heads = runner.outputs(pool.take(slice(1))), heads_of(runner, pool)
        if output is None:
            output = int(own[0, : heads[0].width].argmax()) if heads[0].link != "sigmoid" else 0
        check_output(output, heads)
        shapley = shapley_values(runner, pool, output)
        contributions = [
            Contribution(listed(sorted(names), str), finite_or_none(v)) for names, v in shapley.values.items()
        ]
        return WhatIf(
            outputs=_values(own[0]),
            output_names=_output_names(heads),
            probabilities=_probabilities(heads, own),
            explained=output,
            baseline=finite_or_none(shapley.baseline),
            contributions=tuple(sorted(contributions, key=lambda c: -abs(c.value or 0))),
            warnings=warnings,
        )

    def dependence(
        self, weights: WeightSource, column: str, row: int, changes: Mapping[str, Value] | None, output: int
    ) -> Dependence:
        column = self._binding.description.resolve(column)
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
        runner = Runner(self._network, weights)
        check_output(output, heads_of(runner, pool))
        prepared = precompute(self._network, Rows({node: points}, ragged=pool.ragged)).values
        curves = responses(runner, pool, {Location(i): values for i, values in prepared.items()}, output)
        return Dependence(
            column, tuple(grid), is_amount, _values(curves[0]), _values(finite_means(curves[1:]))
        )

    def _pool(self, row: int, changes: Mapping[str, Value]) -> tuple[Rows, tuple[str, ...]]:
        """Returns the changed row followed by the background, and what to warn of."""
        description = self._binding.description
        changes = {description.resolve(name): value for name, value in changes.items()}
        feeds, flaws = self._binding.complete(self._changed(row, changes))
        if fatal := [str(flaw) for flaw in flaws if flaw.is_fatal]:
            raise UsageError(f"{' '.join(fatal)} Enter a value that the model can take.")
        warnings = [*map(str, flaws), *self._outside_the_data(feeds, changes)]
        warnings += description.row_facts.notes[:1] if description.row_facts.are_misscaled else ()
        if description.assumed and description.assumed.caveat:
            warnings.append(description.assumed.caveat)
        pool = {i: _stacked(feeds[i], self._background[i]) for i in feeds}
        return precompute(self._network, self._binding.rows(pool)), tuple(warnings)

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
        column = self._binding.description.resolve(column)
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


def _values(numbers: Array) -> tuple[float | None, ...]:
    return tuple(map(finite_or_none, numbers.tolist()))


def _output_names(heads: Sequence[Head]) -> tuple[str, ...]:
    return tuple(head.name + f"[{i}]" * (head.width > 1) for head in heads for i in range(head.width))


def _probabilities(heads: Sequence[Head], outputs: Array) -> tuple[float | None, ...] | None:
    if not any(head.link for head in heads):
        return None
    pairs = zip(heads, spans(heads), strict=True)
    with np.errstate(all="ignore"):
        parts = [linked(outputs[:, s], h.link)[0] if h.link else np.full(h.width, np.nan) for h, s in pairs]
    return _values(np.concatenate(parts))
