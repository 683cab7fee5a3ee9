"""Hands a table's rows to a predict function or a live Keras model, in the form that it expects."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.columns import input_at, rename_inputs
from tb_featimp.data.tables import Table
from tb_featimp.data.tables.cells import CellError, convert, holds_lists
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Description
from tb_featimp.network.ops import DType
from tb_featimp.network.ops.base import present
from tb_featimp.training.black_box import BlackBox, InputPosition
from tb_featimp.training.keras_outputs import KerasOutputs


def function_box(
    predict: Callable[[Any], Any],
    data: Any,
    table: Table,
    columns: Sequence[str],
    names: Sequence[str] | None,
) -> BlackBox:
    """Wraps a function, which gets a frame, a matrix or a list where the data is one, else a dict."""
    if table.form != "frame":
        return _untyped_box(predict, table, columns, names)
    frame = data[0] if isinstance(data, tuple) else data
    types = {name: dtype for name, dtype in frame.dtypes.items() if str(name) in columns}
    return BlackBox(
        lambda inputs: type(frame)({name: inputs[str(name)] for name in types}).astype(types),
        predict,
        {column: table.sample.columns[column] for column in columns},
        _features(dict.fromkeys(columns, 0), names),
    )


def matrix_box(
    predict: Callable[[Any], Any], table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> BlackBox:
    """Wraps a function that takes all the columns side by side."""
    matrix = np.column_stack([_typed(table, column, "float") for column in columns])
    return BlackBox(itemgetter("x"), predict, {"x": matrix}, _features({"x": len(columns)}, names or columns))


def keras_box(
    model: Any, description: Description, table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> BlackBox:
    outputs_of = KerasOutputs(model)

    def predict(inputs: Any) -> Any:
        return outputs_of(_with_text_as_tensors(inputs))

    specs = input_specs(model)
    if not specs and table.form in ("frame", "text") and _was_built_on_a_matrix(model):
        return matrix_box(predict, table, columns, names)
    if not specs:
        return _untyped_box(predict, table, columns, names)
    traced = (
        [input_at(network, i) for i in network.inputs.values()] if (network := description.network) else []
    )
    inputs = _keras_inputs(specs, table, columns)
    if len(specs) == 1 and traced:  # Tracing drops a name that Keras made up.
        inputs = {traced[0].matrix or traced[0].name: inputs.popitem()[1]}
    matrices = {op.matrix for op in traced} if traced else set(inputs) if len(inputs) == 1 else set()
    widths = {key: _width(values) * (key in matrices) for key, values in inputs.items()}
    if names is None and list(widths.values()) == [len(columns)]:
        names = columns
    features = _features(_widths_that_fit(widths, inputs, names), names)
    return BlackBox(
        lambda batch: _packed(model, dict(zip(specs, batch.values(), strict=True))),
        predict,
        inputs,
        features,
        _renamed(description, features),
    )


def _keras_inputs(specs: Mapping[str, Any], table: Table, columns: Sequence[str]) -> dict[str, Array]:
    """Fills the inputs by name, else by position, or the only one with all columns side by side."""
    found = {key: [column] for key in specs if (column := table.find(key)) and column in columns}
    if table.form in ("array", "list") and len(columns) == len(specs):
        found = {key: [column] for key, column in zip(specs, columns, strict=True)}
    elif len(specs) == 1:
        found = found or {next(iter(specs)): list(columns)}
    if missing := [key for key in specs if key not in found]:
        raise table.lacks(missing, "for the model's input")
    inputs = {}
    for key, spec in specs.items():
        parts = [_typed(table, column, _dtype(spec)) for column in found[key]]
        inputs[key] = (
            parts[0] if len(parts) == 1 and parts[0].ndim >= len(spec.shape) else np.column_stack(parts)
        )
    return inputs


def _untyped_box(
    predict: Callable[[Any], Any], table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> BlackBox:
    def packed(inputs: dict[str, Array]) -> Any:
        values = tuple(inputs.values())
        return values[0] if table.form == "array" else values if table.form == "list" else inputs

    inputs = {column: _typed(table, column, None) for column in columns}
    widths = {key: _width(values) * (table.form == "array") for key, values in inputs.items()}
    widths = _widths_that_fit(widths, inputs, names)
    return BlackBox(packed, predict, inputs, _features(widths, names))


def _widths_that_fit(
    widths: dict[str, int], inputs: Mapping[str, Array], names: Sequence[str] | None
) -> dict[str, int]:
    """Splits the inputs into columns in the way that gives one for each name."""
    split = {key: _width(values) if _width(values) > 1 else widths[key] for key, values in inputs.items()}
    variables_first = {key: x.shape[1] if x.ndim == 3 else split[key] for key, x in inputs.items()}
    ways = (split, widths, variables_first, dict.fromkeys(widths, 0)) if names is not None else ()
    return next((way for way in ways if len(names or ()) == sum(n or 1 for n in way.values())), widths)


def _features(widths: Mapping[str, int], names: Sequence[str] | None) -> dict[str, InputPosition]:
    """Locates the features. An input with a width is a matrix, and each of its columns is one."""
    places: dict[str, InputPosition] = {}
    for key, width in widths.items():
        places |= {f"{key}[{i}]": (key, i) for i in range(width)} if width else {key: (key, None)}
    if names is None:
        return places
    if len(set(names)) != len(names) or len(names) != len(places):
        raise UsageError(f"The model has {len(places):,} features, but {len(set(names)):,} names were given.")
    return dict(zip(map(str, names), places.values(), strict=True))


def _renamed(description: Description, features: Mapping[str, InputPosition]) -> Description | None:
    """Gives the description the features' names, or returns None where it has other inputs."""
    if description.network is None:
        return None
    names = {key if at is None else f"{key}[{at}]": name for name, (key, at) in features.items()}
    traced = description.network.inputs
    if not set(traced) <= set(names):
        return None
    return rename_inputs(description, {i: names[name] for name, i in traced.items()})


def _width(values: Array) -> int:
    """Counts a matrix's columns, or a series' variables."""
    is_series = values.ndim == 3 and values.dtype.kind == "f" and values.shape[2] > 1
    return values.shape[-1] if values.ndim == 2 or is_series else 0


def input_specs(model: Any) -> dict[str, Any]:
    """Returns the inputs by the keys that the model is called with, and none for a subclassed one."""
    specs = getattr(model, "inputs", None) or ()
    given = getattr(model, "input", None) if specs else None
    if isinstance(given, Mapping):
        return dict(given)
    layers = {id(layer.output): layer.name for layer in model.layers if type(layer).__name__ == "InputLayer"}
    return {layers.get(id(spec), spec.name): spec for spec in specs}


def _was_built_on_a_matrix(model: Any) -> bool:
    shape = (model.get_build_config() or {}).get("input_shape")
    return isinstance(shape, Sequence) and len(shape) == 2 and isinstance(shape[1], int)


def _packed(model: Any, inputs: dict[str, Array]) -> Any:
    if isinstance(getattr(model, "input", None), Mapping):
        return inputs
    return next(iter(inputs.values())) if len(inputs) == 1 else list(inputs.values())


def _dtype(spec: Any) -> DType:
    name = str(getattr(spec.dtype, "name", spec.dtype))
    return "string" if name == "string" else "float" if "float" in name else "int"


def _typed(table: Table, column: str, dtype: DType | None) -> Array:
    """Converts a column, padding lists as `padded_batch` does. A typed array stays as it is."""
    cells = table.sample.columns[column]
    if cells.dtype != object and (dtype != "string" or cells.dtype.kind in "SU"):
        return cells
    dtype = dtype or _guess_type(table, cells)
    shape = cells.shape[1:] or ((None,) if holds_lists(cells) else ())
    try:
        values = convert(cells, dtype, shape, table.decimal_mark)
    except CellError as error:
        raise UsageError(error.about(table, table.sample, column) + ".") from None
    if shape == (None,) or dtype == "string":
        values[~present(values)] = "" if dtype == "string" else 0
    elif dtype == "int" and not present(values).all():
        raise UsageError(f"{table.name} has rows with no value for {column}. Fill them in or leave them out.")
    return values


def _guess_type(table: Table, cells: Array) -> DType:
    first = next((leaf for cell in cells for leaf in np.ravel(cell).tolist() if leaf is not None), "")
    if table.form != "text" and isinstance(first, str | bytes):
        return "string"
    try:
        convert(cells, "float", (None,), table.decimal_mark)
    except CellError:
        return "string"
    with suppress(CellError):
        is_whole = present(convert(cells, "int", (None,), table.decimal_mark)).all() or holds_lists(cells)
        if is_whole and not isinstance(first, float):
            return "int"
    return "float"


def _with_text_as_tensors(inputs: Any) -> Any:
    """Turns NumPy strings, which Keras does not take, into tensors."""
    if isinstance(inputs, Mapping):
        return {key: _with_text_as_tensors(values) for key, values in inputs.items()}
    if isinstance(inputs, list | tuple):
        return type(inputs)(map(_with_text_as_tensors, inputs))
    if inputs.dtype.kind not in "OSU":
        return inputs
    import tensorflow as tf

    return tf.constant(inputs)
