"""The attributes of one of scikit-learn's objects, as a pickle holds them."""

from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.files.pickles import Instance
from tb_featimp.importers.preprocessors.values import (
    MalformedPreprocessorError,
    class_name,
    is_number,
    items_of,
    numbers_of,
)


class Fitted:
    """Each method raises `MalformedPreprocessorError` unless the attribute is as scikit-learn leaves it."""

    def __init__(self, record: Any) -> None:
        self.name = class_name(record)
        self.package = record.module.partition(".")[0] if isinstance(record, Instance) else ""
        self._attributes = record.attributes if isinstance(record, Instance) else {}

    def get(self, name: str) -> Any:
        return self._attributes.get(name)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.get(name)
        return bool(value) if isinstance(value, int) else default

    def word(self, name: str) -> str | None:
        value = self.get(name)
        return value if isinstance(value, str) else None

    def number(self, name: str, default: float) -> float:
        value = self.get(name)
        return float(value) if is_number(value) else default

    def numbers(self, name: str, count: int, default: float | None = None) -> Array:
        """Returns one number for each column, or the default where the object keeps none."""
        if self.get(name) is None and default is not None:
            return np.full(count, default)
        values = numbers_of(self.get(name))
        if values is None or len(values) != count:
            raise self.malformed(name)
        return values

    def items(self, name: str, count: int | None = None) -> list[Any]:
        items = items_of(self.get(name))
        if items is None or count not in (None, len(items)):
            raise self.malformed(name)
        return items

    def lists(self, name: str, count: int, required: bool = False) -> list[list[Any] | None]:
        """Returns a list, or None, for each column."""
        value = self.get(name)
        if value is None and not required:
            return [None] * count
        if not isinstance(value, list) or len(value) != count:
            raise self.malformed(name)
        lists = [items_of(item) for item in value]
        if required and not all(lists):
            raise self.malformed(name)
        return lists

    def tuples(self, name: str, length: int) -> list[Any]:
        value = self.get(name)
        if not isinstance(value, list | tuple) or not all(
            isinstance(item, list | tuple) and len(item) == length for item in value
        ):
            raise self.malformed(name)
        return list(value)

    def malformed(self, name: str) -> MalformedPreprocessorError:
        if self.get(name) is None:
            return MalformedPreprocessorError(f"its {self.name} was saved before it was fitted")
        return MalformedPreprocessorError(f"the {name} of its {self.name} cannot be read")
