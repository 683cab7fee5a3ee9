"""Finds categories by name, as the tab's other searches find features."""

import math
import re
import time
from collections.abc import Callable, Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError

_ROW = re.compile(r"(?:row\s*)?([0-9]{1,18})", re.IGNORECASE)
_SYNTAX = re.compile(r"[\\.^$*+?()[{|]")
_MOST_REPEATS = 100_000  # Compiling writes counted repeats out, so memory grows with their product.
_PATIENCE_SECONDS = 10.0


def category_name(labels: Mapping[int, str], row: int) -> str:
    return labels.get(row, f"row {row}")


def matching(search: str, rows: Array, labels: Mapping[int, str]) -> Array:
    """Marks the rows whose names hold the text or fit it as a regular expression, in any case.

    A number, or "row" and a number, finds that one row and the labels that hold the text.
    """
    text = search.casefold()
    if numbered := _ROW.fullmatch(search):
        return np.isin(
            rows, [int(numbered[1]), *(r for r, name in labels.items() if text in name.casefold())]
        )
    fits = _pattern(search)
    names = (category_name(labels, row) for row in rows.tolist())
    try:
        return np.fromiter((text in name.casefold() or fits(name) for name in names), bool, len(rows))
    except TimeoutError:
        raise UsageError(f"The pattern {search!r} takes too long to match. Try a simpler one.") from None


def _pattern(search: str) -> Callable[[str], bool]:
    """Returns a test of names, which none passes if the search is no regular expression."""
    repeats = math.prod(max(1, int(count[:9])) for count in re.findall(r"\{\s*([0-9]+)", search))
    if not _SYNTAX.search(search) or repeats > _MOST_REPEATS:
        return lambda _: False
    # With `re`, a pattern that backtracks could not be stopped, and would hold up all of TensorBoard.
    import regex  # type: ignore[import-untyped]

    try:
        pattern = regex.compile(search, regex.IGNORECASE)
    except (regex.error, RecursionError):
        return lambda _: False
    deadline = time.monotonic() + _PATIENCE_SECONDS

    def fits(name: str) -> bool:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return pattern.search(name, timeout=left) is not None

    return fits
