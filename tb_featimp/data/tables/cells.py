"""Gives a column's cells the type and shape that a model takes."""

import ast
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.tables.numbers import decimal_mark, is_missing, parse_number
from tb_featimp.data.tables.table import Chunk, Table, objects
from tb_featimp.network.ops import ABSENT, DType, Shape
from tb_featimp.network.ops.base import NUMPY_TYPES

PADDING: dict[DType, Any] = {"float": np.nan, "int": ABSENT, "string": None}
_LISTS = (list, tuple, np.ndarray)
_MOST_ODD = 0.05  # A column with a larger share of odd cells is the wrong one, or is written another way.
_MOST_ATTEMPTS = 20  # Each finds all odd numbers, but only one broken list.

T = TypeVar("T")


@dataclass
class CellError(Exception):
    row: int
    complaint: str
    """Such as "holds 'x', which is not a number"."""
    others: Array | None = None
    """All rows with such a cell, where they were found at once."""

    @property
    def rows(self) -> Array:
        return np.array([self.row]) if self.others is None else self.others

    def about(self, table: Table, rows: Chunk, column: str) -> str:
        return f"{table.name}, {table.locate(rows.places[self.row])}: {column} {self.complaint}"


def convert(cells: Array, dtype: DType, shape: Shape, mark: str | None = None) -> Array:
    """Returns cells as [rows, *shape], with `PADDING` for a missing value and after a short list."""
    varies, size = None in shape, math.prod(length or 1 for length in shape)
    values, lengths = _flattened(cells, dtype, varies or size > 1)
    owners = np.repeat(np.arange(len(cells)), lengths)
    try:
        typed = _texts(values) if dtype == "string" else _numbers(values, dtype, mark)
    except CellError as error:
        raise CellError(int(owners[error.row]), error.complaint, owners[error.rows]) from None
    wrong = lengths % size != 0 if varies else (lengths != size) & (lengths != 0)
    if wrong.any():
        row = int(wrong.argmax())
        wanted = f"{'a multiple of ' * varies}{size:,}{', as a list such as [1, 2]' * (size > 1)}"
        complaint = f"holds {lengths[row]:,} value{'s' * int(lengths[row] > 1)}, but the model takes {wanted}"
        raise CellError(row, complaint, np.flatnonzero(wrong))
    width = int(lengths.max(initial=size))
    result: Array = np.full((len(cells), width), PADDING[dtype], NUMPY_TYPES[dtype])
    with np.errstate(over="ignore"):  # Too large for float32 is infinite, as it is to the model.
        result[np.arange(width) < lengths[:, None]] = typed
    sizes = [length or 1 for length in shape]
    if varies:
        sizes[shape.index(None)] = width // size
    return result.reshape(len(cells), *sizes)


def despite_odd_cells(read: Callable[[Array], T], rows: Chunk, column: str) -> tuple[T, CellError | None]:
    """Reads a column, with a neighbour's cell in place of each of a few odd ones, which the error lists.

    Raises that error if they are more than a few.
    """
    cells, first, odd = rows.columns[column], None, np.zeros(len(rows), bool)
    for _ in range(_MOST_ATTEMPTS):
        try:
            return read(cells), first and CellError(first.row, first.complaint, np.flatnonzero(odd))
        except CellError as error:
            first = error if first is None or error.row < first.row else first
            odd[error.rows] = True
        # The rows before this chunk count too, so that a short last chunk is held to no stricter a share.
        if odd.all() or odd.sum() > _MOST_ODD * max(len(rows), rows.places[-1] if len(rows) < 1000 else 0):
            break
        cells = cells[np.where(odd, odd.argmin(), np.arange(len(odd)))]
    assert first is not None
    raise first


def holds_lists(cells: Array) -> bool:
    return any(isinstance(cell, _LISTS) or (isinstance(cell, str) and cell[:1] == "[") for cell in cells)


def length_of(cell: Any) -> int:
    """Says how many values a cell of numbers holds."""
    return int(_flattened(objects([cell]), "float", True)[1][0])


def _flattened(cells: Array, dtype: DType, takes_lists: bool) -> tuple[Array, Array]:
    """Returns every value in one run, and how many belong to each row."""
    if cells.dtype.kind in "SU":
        cells = cells.astype(object)
    if cells.dtype != object or cells.ndim > 1:
        return cells.ravel(), np.full(len(cells), math.prod(cells.shape[1:]))
    brackets_count = takes_lists or dtype != "string"
    if not takes_lists and not _may_hold_lists(cells.tolist(), brackets_count):
        return cells, np.ones(len(cells), np.int64)
    lists = []
    for row, cell in enumerate(cells.tolist()):
        if brackets_count and isinstance(cell, str):
            cell = _parse_list(row, cell, dtype)
        lists.append([] if cell is None else list(_leaves(cell)))
    return objects(value for values in lists for value in values), np.array(list(map(len, lists)), np.int64)


def _may_hold_lists(cells: list[Any], brackets_count: bool) -> bool:
    types = set(map(type, cells))
    if any(issubclass(kind, _LISTS) for kind in types):
        return True
    return brackets_count and "[" in "".join(cells if types == {str} else map(str, cells))


def _leaves(cell: Any) -> Iterator[Any]:
    if isinstance(cell, _LISTS):
        for item in cell:
            yield from _leaves(item)
    else:
        yield cell


def _parse_list(row: int, cell: str, dtype: DType) -> Any:
    """Parses JSON, or a list as Python or NumPy prints it. Any other cell is one value."""
    text = cell.strip()
    if not text.startswith("["):
        return None if not text or (dtype != "string" and is_missing(text)) else cell
    if dtype != "string" and "," not in text and text.endswith("]"):
        text = f"[{','.join(word + '0' * word.endswith('.') for word in text.strip('[]').split())}]"
    try:
        return json.loads(text, parse_int=str, parse_float=str) if dtype == "string" else json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        # Without the replacement, Python would join NumPy's ['a' 'b'] into one word.
        return ast.literal_eval(text.replace("' '", "', '"))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise CellError(row, f"holds {cell[:40]!r}, which is not a JSON list") from None


def _texts(values: Array) -> Array:
    cells = values.tolist()
    return values if set(map(type, cells)) == {str} else objects(map(_text, cells))


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        # A frame with gaps holds its integers as floats.
        return None if math.isnan(value) else str(int(value))
    return None if value is None else str(value)


def _numbers(values: Array, dtype: DType, mark: str | None) -> Array:
    if values.dtype.kind in "iub" or (values.dtype.kind == "f" and dtype == "float"):
        return values
    cells = values.tolist()
    if mark != "," and set(map(type, cells)) == {str} and "_" not in "".join(cells):
        try:
            return values.astype(np.int64 if dtype == "int" else np.float64)
        except (ValueError, OverflowError):
            pass
    cells = [cell if isinstance(cell, int | float | Decimal | None) else _text(cell) for cell in cells]
    mark = decimal_mark(cell for cell in cells if isinstance(cell, str)) or mark
    numbers, complaints = {}, {}
    for cell in dict.fromkeys(cells):
        try:
            numbers[cell] = _number(cell, dtype, mark)
        except ValueError as error:
            complaints[cell] = f"holds {cell!r:.42}, which {error}"
    if complaints:
        odd = np.flatnonzero([cell in complaints for cell in cells])
        raise CellError(int(odd[0]), complaints[cells[odd[0]]], odd)
    return np.array([numbers[cell] for cell in cells], np.int64 if dtype == "int" else np.float64)


def _number(cell: str | float | Decimal | None, dtype: DType, mark: str | None) -> Any:
    if cell is None or (is_missing(cell) if isinstance(cell, str) else cell != cell):
        return PADDING[dtype]
    number = parse_number(cell, mark) if isinstance(cell, str) else cell
    if dtype == "float":
        return float(Decimal(number))
    if not -(2**63) < number < 2**63 or number != int(number):
        raise ValueError("is not a whole number of 64 bits")
    return int(number)
