"""Hands a table's rows to a predict function or a live Keras model, in the form that it expects."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError
from tb_featimp.measure.black_box import BlackBox, Place
from tb_featimp.measure.columns import input_at, rename_inputs
from tb_featimp.measure.tables import Table
from tb_featimp.measure.tables.cells import CellError, convert, holds_lists
from tb_featimp.model.description import Description
from tb_featimp.model.ops import DType
from tb_featimp.model.ops.base import present


def function_box(
    predict: Callable[[Any], Any],
    data: Any,
    table: Table,
    columns: Sequence[str],
    names: Sequence[str] | None,
) -> BlackBox:
    """The function gets a frame, a matrix or a list where the data is one, and else a dict of arrays."""
    if table.form != "frame":
        return _untyped_box(predict, table, columns, names)
    frame = data[0] if isinstance(data, tuple) else data
    types = {name: dtype for name, dtype in frame.dtypes.items() if str(name) in columns}
    return BlackBox(
        lambda inputs: predict(type(frame)({name: inputs[str(name)] for name in types}).astype(types)),
        {column: table.sample.columns[column] for column in columns},
        _features(dict.fromkeys(columns, 0), names),
    )


def keras_box(
    model: Any, description: Description, table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> BlackBox:
    def predict(inputs: Any) -> Any:
        import keras

        return model.predict_on_batch(keras.tree.map_structure(_tensor_if_text, inputs))

    specs = _input_specs(model)
    if not specs:
        return _untyped_box(predict, table, columns, names)
    found = {key: table.find(key) for key in specs}
    if table.form in ("array", "list") and len(columns) == len(specs):
        found = dict(zip(specs, columns, strict=True))
    if all(found.values()):
        inputs = {key: _typed(table, found[key] or key, _dtype(specs[key])) for key in specs}
    elif len(specs) == 1:
        [(key, spec)] = specs.items()
        parts = [_typed(table, column, _dtype(spec)) for column in columns]
        inputs = {key: parts[0] if len(parts) == 1 else np.column_stack(parts)}
        names = names or (columns if len(columns) > 1 else None)
    else:
        raise table.lacks([key for key in specs if not found[key]], "for the model's input")
    inputs = {
        key: values[:, None] if values.ndim < len(specs[key].shape) else values
        for key, values in inputs.items()
    }
    widths = {
        key: _width(values) * _is_matrix(key, description, len(specs)) for key, values in inputs.items()
    }
    box = BlackBox(lambda inputs: predict(_packed(model, inputs)), inputs, _features(widths, names))
    return replace(box, description=_renamed(description, box.features))


def _untyped_box(
    predict: Callable[[Any], Any], table: Table, columns: Sequence[str], names: Sequence[str] | None
) -> BlackBox:
    def packed(inputs: dict[str, Array]) -> Any:
        values = tuple(inputs.values())
        return values[0] if table.form == "array" else values if table.form == "list" else inputs

    inputs = {column: _typed(table, column, None) for column in columns}
    widths = {key: _width(values) * (table.form == "array") for key, values in inputs.items()}
    return BlackBox(lambda inputs: predict(packed(inputs)), inputs, _features(widths, names))


def _features(widths: Mapping[str, int], names: Sequence[str] | None) -> dict[str, Place]:
    """An input with a width is a matrix, and each of its columns a feature."""
    places: dict[str, Place] = {}
    for key, width in widths.items():
        places |= {f"{key}[{i}]": (key, i) for i in range(width)} if width else {key: (key, None)}
    if names is None:
        return places
    if len(set(names)) != len(names) or len(names) != len(places):
        raise UsageError(f"The model has {len(places):,} features, but {len(set(names)):,} names were given.")
    return dict(zip(map(str, names), places.values(), strict=True))


def _renamed(description: Description, features: Mapping[str, Place]) -> Description | None:
    """None where the traced inputs are not the ones that are shuffled."""
    if description.network is None:
        return None
    names = {key if at is None else f"{key}[{at}]": name for name, (key, at) in features.items()}
    traced = description.network.inputs
    if not set(traced) <= set(names):
        return None
    return rename_inputs(description, {i: names[name] for name, i in traced.items()})


def _is_matrix(key: str, description: Description, inputs: int) -> bool:
    network = description.network
    if network is None:
        return inputs == 1
    return any(input_at(network, i).matrix == key for i in network.inputs.values())


def _width(values: Array) -> int:
    return values.shape[1] if values.ndim == 2 and values.shape[1] > 1 else 0


def _input_specs(model: Any) -> dict[str, Any]:
    """By the keys that the model is called with; empty for a subclassed model."""
    specs = getattr(model, "inputs", None) or ()
    given = getattr(model, "input", None) if specs else None
    return dict(given) if isinstance(given, Mapping) else {spec.name: spec for spec in specs}


def _packed(model: Any, inputs: dict[str, Array]) -> Any:
    if isinstance(getattr(model, "input", None), Mapping):
        return inputs
    return next(iter(inputs.values())) if len(inputs) == 1 else list(inputs.values())


def _dtype(spec: Any) -> DType:
    name = str(getattr(spec.dtype, "name", spec.dtype))
    return "string" if name == "string" else "float" if "float" in name else "int"


def _typed(table: Table, column: str, dtype: DType | None) -> Array:
    """Typed arrays stay as they are. Lists are padded as `padded_batch` does it."""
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


def _tensor_if_text(values: Array) -> Any:
    """Keras takes no NumPy strings."""
    if values.dtype.kind not in "OSU":
        return values
    import tensorflow as tf

    return tf.constant(values)
