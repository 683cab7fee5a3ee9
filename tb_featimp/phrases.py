"""Pieces of the sentences that users read."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

RECORD_ADVICE = (
    "To have it traced exactly, add this line where the model is built, with some rows as it is called with "
    "them: tb_featimp.record(log_dir, model, rows)."
)


def listed(items: Sequence[str], show: Callable[[str], str] = repr, limit: int = 8) -> str:
    """Returns a phrase such as "a, b and 3 more"."""
    shown = [show(item) for item in items[:limit]]
    if len(items) > limit:
        shown.append(f"{len(items) - limit:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def nearest(word: str, known: Iterable[str]) -> str:
    """Returns a sentence to append to a message about an unknown word; empty if nothing comes close."""
    folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=0.5)
    return f" The nearest is {folded[close[0]]!r}." if close else ""


def figure(value: str | float, digits: int = 3) -> str:
    """Writes a number with so many digits, or in full where it is merely large, and a word as it is."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value:.{digits}g}"
