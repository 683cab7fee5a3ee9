"""The rows that are given to `record`, as one array for each input of the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError
from tb_featimp.training.recording.live import as_array

_MOST_ROWS = 10_000  # More would not change a distribution that 2,000 rows are drawn from.
_FEWEST_ROWS = 2  # One row has no spread.


@dataclass(frozen=True)
class InputArray:
    """The rows of one input."""

    name: str
    values: Array
    columns: list[str] | None = None
    """Their names, where the rows came as a frame."""


@dataclass(frozen=True)
class InputRows:
    form: Literal["single", "tuple", "dict"]
    parts: Sequence[InputArray]
    origins: Array | None = None
    """Where each row stands among those that were given, once some have been picked."""

    def __len__(self) -> int:
        return len(self.parts[0].values)

    def first(self, count: int, start: int = 0) -> "InputRows":
        """Returns so many rows, repeating them if there are too few."""
        return self.take((start + np.arange(count)) % len(self))

    def take(self, rows: Array) -> "InputRows":
        return replace(
            self,
            parts=[replace(part, values=part.values[rows]) for part in self.parts],
            origins=rows if self.origins is None else self.origins[rows],
        )

    def packed(self, values: Sequence[Any]) -> Any:
        """Returns one value for each part, in the form in which the rows came."""
        if self.form == "dict":
            return {part.name: value for part, value in zip(self.parts, values, strict=True)}
        return values[0] if self.form == "single" else tuple(values)


def batch_of(data: Any) -> InputRows:
    if isinstance(data, Mapping):
        batch = InputRows("dict", [_part(name, values) for name, values in data.items()])
    elif isinstance(data, tuple | list) and all(hasattr(each, "shape") for each in data):
        batch = InputRows("tuple", [_part(f"input_{i}", values) for i, values in enumerate(data)])
    else:
        batch = InputRows("single", [_part("input", data)])
    return batch


def sample_of(batch: InputRows) -> InputRows:
    counts = [len(part.values) for part in batch.parts]
    if len(set(counts)) != 1 or counts[0] < _FEWEST_ROWS:
        raise UsageError(f"Every input needs the same number of rows, and at least two; these have {counts}.")
    return batch.take(np.linspace(0, len(batch) - 1, min(len(batch), _MOST_ROWS)).astype(int))


def _part(name: Any, values: Any) -> InputArray:
    if not (hasattr(values, "shape") and len(values.shape) and isinstance(name, str)):
        raise UsageError(
            f"The rows of {name} are a {type(values).__name__}. Give a tensor or array, a flat tuple or "
            "dict of those, or a data frame; from a loader or dataset, give one large batch without labels."
        )
    columns = [str(column) for column in values.columns] if hasattr(values, "columns") else None
    return InputArray(name, as_array(values), columns)


def numbers_of(part: InputArray, dtype: Any) -> Array:
    try:
        return part.values.astype(dtype)
    except (ValueError, TypeError) as error:
        raise UsageError(
            f"The model takes numbers for {part.name}, but the rows hold other values ({error}). "
            "For raw rows, give the fitted transformer as preprocess=."
        ) from error
