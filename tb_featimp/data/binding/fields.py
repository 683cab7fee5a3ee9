"""A model's inputs as the fields of a form."""

from collections import Counter
from itertools import islice

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.columns import input_at
from tb_featimp.data.binding.model_inputs import ModelInputs
from tb_featimp.network.ops.base import present
from tb_featimp.results.prediction import Field, Scalar, Value

_MAX_CHOICES = 1000  # A browser's menu is no use beyond this.
_LARGEST_JSON_INTEGER = 2**53


def field_of(inputs: ModelInputs, node: int, values: Array) -> Field:
    """Describes one input. Its `values` in the data give the range and the order of the choices."""
    op, domains = input_at(inputs.network, node), inputs.domains
    is_list = _is_list(inputs, node)
    known = values[present(values)]
    if op.dtype != "string" and node not in domains.categorical:
        known = known[np.isfinite(known)]
        low, high = (float(scalar(end(known))) if known.size else None for end in (np.min, np.max))
        return Field(op.name, "integer" if op.dtype == "int" else "number", is_list, low=low, high=high)
    if op.dtype == "float":
        known = known[np.isfinite(known)].astype(np.int64)
    common = [word for word, _ in Counter(known.tolist()).most_common()]
    if node in domains.vocabularies:
        words = domains.vocabularies[node].words
        choices = [*(word for word in common if word in words), *islice(words, _MAX_CHOICES)]
        return Field(op.name, "choice", is_list, _first(choices))
    if node in domains.id_limits:
        limit = domains.id_limits[node]
        return Field(op.name, "integer", is_list, _first([i for i in common if 0 <= i < limit]), 0, limit - 1)
    return Field(op.name, "text" if op.dtype == "string" else "integer", is_list, _first(common))


def value_of(inputs: ModelInputs, node: int, row: Array) -> Value:
    values = tuple(scalar(value) for value in row[present(row)])
    if not _is_list(inputs, node):
        return next(iter(values), None)
    while values and values[-1] == inputs.domains.padding.get(node):
        values = values[:-1]
    return values


def scalar(value: object) -> Scalar:
    """Returns a value as JSON can carry it, and a person would type it."""
    if isinstance(value, float | np.floating):
        return float(str(value)) if np.isfinite(value) else str(value)
    if isinstance(value, int | np.integer) and abs(int(value)) < _LARGEST_JSON_INTEGER:
        return int(value)
    return str(value).encode("utf-8", "replace").decode()


def _first(choices: list[str | int]) -> tuple[Scalar, ...]:
    return tuple(map(scalar, islice(dict.fromkeys(choices), _MAX_CHOICES)))


def _is_list(inputs: ModelInputs, node: int) -> bool:
    return any(size != 1 for size in inputs.network.nodes[node].shape or ())
