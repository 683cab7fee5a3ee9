"""Tables that a Python caller already holds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables.table import Table, numbered, objects
from tb_featimp.errors import UsageError

_NAME = "The data"
_WEIGHTS = "the sample weight"
_MAX_DATASET_ROWS = 5_000_000  # Stops a dataset that repeats for ever.


def read_memory(source: Any) -> Table:
    if hasattr(source, "element_spec"):
        return _read_dataset(source)
    columns, labels = _flatten(source)
    return _with_weights(replace(read_columns(_NAME, columns), form=_form(source), labels=labels), source)


def _with_weights(table: Table, source: Any) -> Table:
    if _WEIGHTS in table.columns:
        return table.weighted_by(_WEIGHTS)
    if _is_pair(source) and len(source) == 3 and source[2] is not None:
        return replace(table, notes=("Sample weights are applied only where there is one for each row.",))
    return table


def read_columns(name: str, columns: Mapping[str, Any]) -> Table:
    arrays = {column: _array(values) for column, values in columns.items()}
    if not arrays:
        raise UsageError(f"{name} has no columns.")
    first = next(iter(arrays))
    for column, values in arrays.items():
        if values.ndim == 0:
            raise UsageError(f"{name}: {column!r} is a single value, where one per row is needed.")
        if len(values) != len(arrays[first]):
            counts = f"{column!r} has {len(values):,} rows, but {first!r} has {len(arrays[first]):,}"
            raise UsageError(f"{name}: {counts}.")
    return Table(name, tuple(arrays), lambda: numbered([arrays]))


def _read_dataset(dataset: Any) -> Table:
    import tensorflow as tf

    endless = "The dataset {}. Pass dataset.take(n), with n its batches in one pass."
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise UsageError(endless.format("repeats forever"))
    if not _is_batched([spec.shape for spec in tf.nest.flatten(dataset.element_spec)]):
        dataset = dataset.ragged_batch(1024)
    specs, labels = _flatten(dataset.element_spec)

    def batches() -> Iterator[dict[str, Array]]:
        count = 0
        for element in dataset:
            batch = {column: _array(values) for column, values in _flatten(element)[0].items()}
            count += len(next(iter(batch.values())))
            if count > _MAX_DATASET_ROWS:
                raise UsageError(endless.format(f"has not ended after {_MAX_DATASET_ROWS:,} rows"))
            yield batch

    table = Table(
        _NAME, tuple(specs), lambda: numbered(batches()), _form(dataset.element_spec), labels=labels
    )
    return _with_weights(table, dataset.element_spec)


def _is_batched(shapes: list[Any]) -> bool:
    """Guesses whether a dataset is batched: all parts then start with one size, which is not 1."""
    if any(shape.rank == 0 for shape in shapes):
        return False
    sizes = {shape[0] for shape in shapes if shape.rank}
    is_lone_vector = len(shapes) == 1 and shapes[0].rank == 1
    return len(sizes) <= 1 and sizes != {1} and not is_lone_vector


def _is_pair(source: Any) -> bool:
    return isinstance(source, tuple) and len(source) in (1, 2, 3)


def _flatten(source: Any) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Returns the columns by name, and which of them are the y of (x, y) or (x, y, sample_weight)."""
    if not _is_pair(source):
        return _named(source, "x"), ()
    inputs = _named(source[0], "x")
    labels = _named(source[1], "y") if len(source) > 1 and source[1] is not None else {}
    labels = {f"{name} (label)" if name in inputs else name: values for name, values in labels.items()}
    weights = list(_named(source[2], "w").values()) if labels and source[2:] and source[2] is not None else []
    is_one_per_row = len(weights) == 1 and tuple(np.shape(weights[0])[1:]) in ((), (1,))
    return inputs | labels | ({_WEIGHTS: weights[0]} if is_one_per_row else {}), tuple(labels)


def _named(part: Any, stem: str) -> dict[str, Any]:
    form = _form((part,))
    if form == "list":
        return {f"{stem}{i}": values for i, values in enumerate(part)}
    if form == "array":
        return {stem: part}
    return {str(name): values for name, values in part.items()}


def _form(source: Any) -> Literal["frame", "dict", "array", "list"]:
    inputs = source[0] if _is_pair(source) else source
    if isinstance(inputs, Mapping):
        return "dict"
    if hasattr(inputs, "columns") and hasattr(inputs, "items"):
        return "frame"
    if isinstance(inputs, list | tuple) and all(hasattr(part, "shape") for part in inputs):
        return "list"
    if hasattr(inputs, "shape") or isinstance(inputs, list):
        return "array"
    raise UsageError(
        f"Data of type {type(inputs).__name__} is no table. Pass a path, a data frame, a dict of arrays, "
        "a tf.data dataset or an (x, y) pair."
    )


def _array(values: Any) -> Array:
    if hasattr(values, "dense_shape"):
        import tensorflow as tf

        values = tf.RaggedTensor.from_sparse(values)
    if hasattr(values, "row_splits"):
        return objects(values.to_list())
    if hasattr(values, "isna") and values.isna().any():
        return np.asarray(values.to_numpy(object, na_value=None))
    if isinstance(values, list) and not all(isinstance(value, int | float) for value in values):
        return objects(values)
    return np.asarray(values)
