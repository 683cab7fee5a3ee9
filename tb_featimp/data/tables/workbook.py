"""Excel and OpenDocument workbooks. A sheet is read like a CSV file whose numbers are already typed."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tb_featimp.data.tables.grid import Line, read_grid
from tb_featimp.data.tables.numbers import decimal_mark
from tb_featimp.data.tables.table import Opener, Table
from tb_featimp.errors import UsageError
from tb_featimp.phrases import listed

_LARGEST_EXACT = 2**53  # Past this, a float no longer holds every whole number.


def read_workbook(name: str, open_file: Opener) -> Table:
    """Reads the first visible sheet that holds a table."""
    sheets = _sheets(name, open_file)
    if not sheets:
        raise UsageError(f"{name} is empty.")
    tables = [title for title, rows in sheets.items() if len(rows) > 1 and len(rows[0]) > 1] or list(sheets)
    rows = sheets[tables[0]]

    def lines() -> Iterator[Line]:
        for number, row in enumerate(rows, 1):
            if any(str(cell).strip() for cell in row):
                yield number, list(map(_cell, row))

    mark = decimal_mark(cell for row in rows[:200] for cell in row if isinstance(cell, str))
    notes = [
        f"{name} has several sheets. {tables[0]!r} was read, and not {listed(tables[1:])}; to use another, "
        "move it to the front."
    ]
    return replace(
        read_grid(name, lines), decimal_mark=mark, unit="row", notes=tuple(notes[: len(tables) - 1])
    )


def _sheets(name: str, open_file: Opener) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with open_file() as file, CalamineWorkbook.from_filelike(file) as book:
            shown = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
            sheets = {
                title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in shown
            }
    except BaseException as error:
        # Some damage makes the reader panic, which is no `Exception` and has no importable class.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise UsageError(
            f"{name} cannot be read as a workbook: {str(error).rstrip('.')}. Save the rows as CSV."
        ) from error
    return {title: rows for title, rows in sheets.items() if rows}


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < _LARGEST_EXACT else value
    is_text = isinstance(value, bool | datetime.date | datetime.time | datetime.timedelta)
    return str(value) if is_text else value
