"""Finds the table in lines of cells: its header, the names of its columns, and its rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.data.tables.numbers import decimal_mark, readings
from tb_featimp.data.tables.table import CHUNK_ROWS, Chunk, Table, objects
from tb_featimp.errors import UsageError

HEAD_ROWS = 200  # Enough to tell the separator and the header, even below a few lines of title.

Line: TypeAlias = tuple[int, list[Any]]
"""A line's number, and its cells: text or, in a sheet, numbers too."""


def read_grid(name: str, lines: Callable[[], Iterator[Line]]) -> Table:
    """Makes a table of lines that each hold something."""
    head = [list(map(str, cells)) for _, cells in islice(lines(), HEAD_ROWS)]
    if not head:
        raise UsageError(f"{name} is empty.")
    start = header_index(head)
    first = head[start]
    has_header = not _is_data(first)
    columns = _names(first if has_header else [f"column {i + 1}" for i in range(len(first))])

    def chunks() -> Iterator[Chunk]:
        below = islice(lines(), start + has_header, None)
        rows = _fitted(name, below, len(first), first if has_header else None)
        while chunk := list(islice(rows, CHUNK_ROWS)):
            cells = {column: objects(row[i] for _, row in chunk) for i, column in columns.items()}
            yield Chunk(cells, np.array([line for line, _ in chunk]))

    mark = decimal_mark(cell for cells in head[start:] for cell in cells)
    return Table(name, tuple(columns.values()), chunks, "text", mark, unit="line")


def header_index(rows: Sequence[list[str]]) -> int:
    """Looks past titles and comments: rows that fill far fewer cells than the table below."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    for i, cells in enumerate(rows[:-1]):
        above_names = not any(map(readings, rows[i + 1]))
        if 2 * filled[i] > usual and not (len(cells) < width and above_names):
            return i
    return len(rows) - 1


def _is_data(cells: Sequence[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    return all(map(readings, names)) and names != [str(i) for i in range(len(names))]


def _names(header: Sequence[str]) -> dict[int, str]:
    """Names the columns by position, leaving out nameless ones and telling namesakes apart."""
    cells = [cell.strip() for cell in (header[0].removeprefix("# "), *header[1:])]
    names = {i: name for i, name in enumerate(cells) if name and not re.fullmatch(r"Unnamed: \d+", name)}
    uses = Counter(names.values())
    return {i: name if uses[name] == 1 else f"{name} (column {i + 1})" for i, name in names.items()}


def _fitted(name: str, lines: Iterable[Line], width: int, header: list[str] | None) -> Iterator[Line]:
    least = max(i for i, cell in enumerate(header) if cell.strip()) + 1 if header else width
    for line, cells in lines:
        if cells == header or (len(cells) != width and cells[0].startswith(("#", "```"))):
            continue
        if len(cells) < least or any(cell.strip() for cell in cells[width:]):
            raise UsageError(
                f"{name}, line {line}: {len(cells)} cell(s), where the first row has {width}. Remove the "
                "line if it is not data, and quote any cell that holds the separator."
            )
        yield line, cells
