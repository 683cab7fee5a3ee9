"""Output in which names and labels stay text: no markup, escape sequence or formula is obeyed."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tb_featimp.results.encoding import to_json

if TYPE_CHECKING:
    from rich.console import Console

TableCell: TypeAlias = str | int | float | None

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_BAR_WIDTH = 16  # Leaves the other columns room in 110 characters.
_PIPED_WIDTH = 160  # Wide enough that a table in a file seldom wraps.


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say(text: str = "", style: str = "") -> None:
    _console().print(printable(text), style=style)


def print_json(result: object) -> None:
    print_utf8(to_json(result).decode() + "\n")


def print_utf8(text: str) -> None:
    """Prints a file's content as UTF-8, whatever the terminal's own encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())


def print_csv(header: Sequence[str], rows: Iterable[Sequence[TableCell]]) -> None:
    def safe(cell: TableCell) -> TableCell:
        if not isinstance(cell, str):
            return cell
        return f"'{printable(cell)}" if _FORMULA.match(cell) else printable(cell)

    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [safe(cell) for cell in row] for row in (header, *rows)
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[TableCell]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for i, title in enumerate(header):
        is_figure = any(isinstance(row[i], int | float) for row in rows)
        table.add_column(printable(title), justify="right" if is_figure else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell_text, row))
    _console().print(table)


def bar(value: float | None, largest: float) -> str:
    filled = round(_BAR_WIDTH * abs(value or 0) / largest) if largest else 0
    return ("█" if sys.stdout.encoding.lower().startswith("utf") else "#") * filled


def _cell_text(cell: TableCell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if cell is None:
        return "-"
    return f"{cell:,.0f}" if isinstance(cell, int) or 1000 <= abs(cell) < 1e9 else f"{cell:.3g}"


def _console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else _PIPED_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)
