"""CSV and its kin, as spreadsheets and people save them. Cells stay text until a model gives them a type."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np

from tb_featimp.data.tables.numbers import decimal_mark, readings
from tb_featimp.data.tables.table import CHUNK_ROWS, Chunk, Table, objects
from tb_featimp.errors import UsageError
from tb_featimp.files.text import decode_text
from tb_featimp.limits import MAX_DATA_BYTES

_SEPARATORS = "\t;|, "
_HEAD_ROWS = 200  # Enough to tell the separator, even below a few lines of title.
_PROBE_BYTES = 1 << 20  # A file that is UTF-8 this far is taken to be so throughout.
_MAX_CELL_CHARACTERS = 1 << 26  # Room for a long list, where the csv module stops at 128 kB.

_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class _Text:
    name: str
    open_text: Callable[[], IO[str]]

    def lines(self, separator: str, padded: bool = False) -> Iterator[_Line]:
        """Yields the rows that hold anything, each with the line on which it starts."""
        with self.open_text() as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=padded or separator == " ")
            line = 1
            try:
                for cells in reader:
                    if "".join(cells).strip():
                        yield line, [cell.strip() for cell in cells] if padded else cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise UsageError(
                    f"{self.name}, line {line}: {error}. Is a quotation mark unclosed?"
                ) from error


def read_delimited(name: str, open_file: Callable[[], IO[bytes]]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    text = _Text(name, _decoder(name, open_file))
    heads = {separator: list(islice(text.lines(separator), _HEAD_ROWS)) for separator in _SEPARATORS}
    separator = max(heads, key=lambda separator: _fit(separator, heads[separator]))
    head = heads[separator]
    if not head:
        raise UsageError(f"{name} is empty.")
    if re.match(r"\s*\[?\s*\{", head[0][1][0]):
        raise UsageError(f"{name} is JSON. Save its rows as CSV, Parquet, .npz or TFRecord.")
    start = _header_index([cells for _, cells in head])
    first = head[start][1]
    # Spaces around every name are layout; anywhere else they may be part of a word.
    padded = len(first) > 1 and all(cell != cell.strip() for cell in first[1:] if cell)
    first = next(islice(text.lines(separator, padded), start, None))[1]
    has_header = not _is_data(first)
    columns = _names(first if has_header else [f"column {i + 1}" for i in range(len(first))])

    def chunks() -> Iterator[Chunk]:
        lines = islice(text.lines(separator, padded), start + has_header, None)
        rows = _fitted(name, lines, len(first), first if has_header else None)
        while chunk := list(islice(rows, CHUNK_ROWS)):
            cells = {column: objects(row[i] for _, row in chunk) for i, column in columns.items()}
            yield Chunk(cells, np.array([line for line, _ in chunk]))

    mark = decimal_mark(cell for _, cells in head[start:] for cell in cells)
    return Table(name, tuple(columns.values()), chunks, "text", mark)


def _decoder(name: str, open_file: Callable[[], IO[bytes]]) -> Callable[[], IO[str]]:
    """Returns a decoder that streams UTF-8, which large files are, and takes other encodings whole."""
    with open_file() as file:
        if _is_utf8(file):
            return lambda: io.TextIOWrapper(open_file(), "utf-8-sig")
        file.seek(0)
        text = decode_text(file.read(MAX_DATA_BYTES), name)
    return lambda: io.StringIO(text)


def _is_utf8(file: IO[bytes]) -> bool:
    blocks = iter(lambda: file.read(_PROBE_BYTES), b"")
    try:
        return not any("\0" in text or "\x1a" in text for text in codecs.iterdecode(blocks, "utf-8"))
    except UnicodeDecodeError:
        return False


def _fit(separator: str, head: Sequence[_Line]) -> tuple[bool, float]:
    """Says whether a separator makes a table at all, and the share of rows that it splits alike."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    if not widths:
        return separator == ",", 0.0
    share = max(widths.values()) / len(head)
    if separator == " ":  # Words hold spaces too, so only a grid of numbers counts.
        return all(readings(cell) for _, cells in head[1:] for cell in cells if cell), share / 2
    return True, share


def _header_index(rows: Sequence[list[str]]) -> int:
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


def _fitted(name: str, lines: Iterable[_Line], width: int, header: list[str] | None) -> Iterator[_Line]:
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
