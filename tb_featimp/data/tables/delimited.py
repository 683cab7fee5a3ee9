"""CSV and its kin, as spreadsheets and people save them. Cells stay text until a model gives them a type."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

from tb_featimp.data.tables.grid import HEAD_ROWS, Line, header_index, read_grid
from tb_featimp.data.tables.numbers import readings
from tb_featimp.data.tables.table import Opener, Table
from tb_featimp.errors import UsageError
from tb_featimp.files.text import decode_text
from tb_featimp.limits import MAX_DATA_BYTES

_SEPARATORS = "\t;|, "
_PROBE_BYTES = 1 << 20  # A file that is UTF-8 this far is taken to be so throughout.
_MAX_CELL_CHARACTERS = 1 << 26  # Room for a long list, where the csv module stops at 128 kB.


@dataclass(frozen=True)
class _Text:
    name: str
    open_text: Callable[[], AbstractContextManager[IO[str]]]

    def lines(self, separator: str, padded: bool = False) -> Iterator[Line]:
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


def read_delimited(name: str, open_file: Opener) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    text = _Text(name, _decoder(name, open_file))
    heads = {separator: list(islice(text.lines(separator), HEAD_ROWS)) for separator in _SEPARATORS}
    separator = max(heads, key=lambda separator: _fit(separator, heads[separator]))
    head = heads[separator]
    if not head:
        raise UsageError(f"{name} is empty.")
    if re.match(r"\s*\[?\s*\{", head[0][1][0]):
        raise UsageError(f"{name} is JSON. Save its rows as CSV, Parquet, .npz or TFRecord.")
    first = head[header_index([cells for _, cells in head])][1]
    # Spaces around every name are layout; anywhere else they may be part of a word.
    padded = len(first) > 1 and all(cell != cell.strip() for cell in first[1:] if cell)
    return read_grid(name, partial(text.lines, separator, padded))


def _decoder(name: str, open_file: Opener) -> Callable[[], AbstractContextManager[IO[str]]]:
    """Returns a decoder that streams UTF-8, which large files are, and takes other encodings whole."""

    @contextmanager
    def streamed() -> Iterator[IO[str]]:
        with open_file() as file:
            yield io.TextIOWrapper(file, "utf-8-sig")

    with open_file() as file:
        if _is_utf8(file):
            return streamed
        file.seek(0)
        text = decode_text(file.read(MAX_DATA_BYTES), name)
    return lambda: io.StringIO(text)


def _is_utf8(file: IO[bytes]) -> bool:
    blocks = iter(lambda: file.read(_PROBE_BYTES), b"")
    try:
        return not any("\0" in text or "\x1a" in text for text in codecs.iterdecode(blocks, "utf-8"))
    except UnicodeDecodeError:
        return False


def _fit(separator: str, head: Sequence[Line]) -> tuple[bool, float]:
    """Says whether a separator makes a table at all, and the share of rows that it splits alike."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    if not widths:
        return separator == ",", 0.0
    share = max(widths.values()) / len(head)
    if separator == " ":  # Words hold spaces too, so only a grid of numbers counts.
        return all(readings(cell) for _, cells in head[1:] for cell in cells if cell), share / 2
    return True, share
