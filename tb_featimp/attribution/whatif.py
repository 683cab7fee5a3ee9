"""What the model answers for one row of raw values, why, and how that changes with each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from tb_featimp.arrays import Array, finite_means, finite_or_none, finite_tuple
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.curves import responses
from tb_featimp.attribution.explain import contributions
from tb_featimp.data.binding.fields import scalar
from tb_featimp.data.samples.base import Sample
from tb_featimp.data.tables.cells import CellError
from tb_featimp.data.tables.table import objects
from tb_featimp.errors import UsageError
from tb_featimp.network.ops.base import present
from tb_featimp.phrases import nearest
from tb_featimp.results.prediction import Contribution, Dependence, Field, Form, Scalar, Value, WhatIf
from tb_featimp.runtime.rows import Rows

_CURVE_POINTS = 25  # Enough for a line to look smooth, and for labels to fit.


def form(sample: Sample, row: int) -> Form:
    rows, label = _row(sample, row)
    values = {name: sample.values(rows, name)[0] for name in sample.fields}
    unnamed = tuple(name for name in sample.fields if sample.is_unnamed(rows, name))
    return Form(tuple(sample.fields.values()), values, label, sample.count, unnamed)


def what_if(context: Context, row: int, changes: Mapping[str, Value], output: int | None) -> WhatIf:
    sample, description = context.sample, context.sample.inputs.description
    rows, warnings = _changed(
        context, _row(sample, row)[0], {name: [value] for name, value in changes.items()}
    )
    warnings += _outside_the_data(sample, rows, [description.resolve(name) for name in changes])
    warnings += description.row_facts.notes[:1] if description.row_facts.are_misscaled else ()
    if description.assumed and description.assumed.caveat:
        warnings.append(description.assumed.caveat)
    outputs = context.runner.outputs(rows)
    explained, chances = context.explained(outputs, output), context.probabilities(outputs)
    found = contributions(context, rows, explained)
    shares = map(Contribution, sample.players, finite_tuple(found.values[0]), finite_tuple(found.errors[0]))
    return WhatIf(
        outputs=finite_tuple(outputs[0]),
        output_names=context.output_names,
        probabilities=None if chances is None else finite_tuple(chances[0]),
        explained=int(explained[0]),
        baseline=finite_or_none(found.baselines[0]),
        contributions=tuple(sorted(shares, key=lambda share: -abs(share.value or 0))),
        warnings=tuple(warnings),
        source=sample.source(),
    )


def dependence(
    context: Context, column: str, row: int, changes: Mapping[str, Value], output: int
) -> Dependence:
    context.check_output(output)
    sample = context.sample
    field = _field(sample, column)
    if field.is_list:
        raise UsageError(
            f"{field.name} is a list, so it has no curve. Change its values in the form instead."
        )
    own, changes = _row(sample, row)[0], {_field(sample, name).name: value for name, value in changes.items()}
    if field.name in changes:
        own = own.with_values(dict([_typed(sample, field.name, [changes[field.name]])]))
    is_amount = field.kind in ("number", "integer") and not field.choices
    grid = _grid(field, is_amount, sample.values(own, field.name)[0])
    versions = {name: [value] * len(grid) for name, value in changes.items()} | {field.name: list(grid)}
    rows, _ = _changed(context, own.take(np.zeros(len(grid), np.int64)), versions)
    points = {at: at.read(rows.values[at.node]) for at in rows.features[field.name]}
    others = finite_means(responses(context.runner, context.background.rows, points, output))
    curve = context.runner.outputs(rows)[:, output]
    return Dependence(field.name, tuple(grid), is_amount, finite_tuple(curve), finite_tuple(others))


def _changed(context: Context, rows: Rows, changes: Mapping[str, Sequence[Value]]) -> tuple[Rows, list[str]]:
    """Returns the rows with these raw values put in, and what to warn of."""
    typed = dict(_typed(context.sample, name, values) for name, values in changes.items())
    rows, flaws = context.sample.changed(context.runner, rows, typed)
    if fatal := [str(flaw) for flaw in flaws if flaw.is_fatal]:
        raise UsageError(f"{' '.join(fatal)} Enter a value that the model can take.")
    return rows, list(map(str, flaws))


def _outside_the_data(sample: Sample, rows: Rows, names: Sequence[str]) -> list[str]:
    warnings, whose = [], "data's" if sample.source().origin == "data" else "simulated"
    for name in names:
        field, values = sample.fields[name], rows.values[sample.network.inputs[name]]
        if field.low is None or field.high is None:
            continue
        low, high = np.array([field.low, field.high]).astype(values.dtype)
        if (present(values) & ((values < low) | (values > high))).any():
            warnings.append(f"{name} is outside the {whose} range, {field.low:g} to {field.high:g}.")
    return warnings


def _typed(sample: Sample, column: str, values: Sequence[Value]) -> tuple[int, Array]:
    """Returns an input's node, and the values as it takes them."""
    name = _field(sample, column).name
    node = sample.network.inputs[name]
    try:
        return node, sample.inputs.typed(node, objects(values))
    except CellError as error:
        raise UsageError(f"{name} {error.complaint}.") from None


def _row(sample: Sample, row: int) -> tuple[Rows, Value]:
    if not 0 <= row < sample.count:
        raise UsageError(f"There is no such row. There are {sample.count:,}.")
    return sample.row(row)


def _field(sample: Sample, column: str) -> Field:
    column = sample.inputs.description.resolve(column)
    if column not in sample.fields:
        raise UsageError(f"The model has no input {column!r}.{nearest(column, sample.fields)}")
    return sample.fields[column]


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
