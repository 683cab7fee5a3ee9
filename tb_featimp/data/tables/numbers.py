"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\\n"})
_WORDS = {"true": "1", "false": "0", "inf": "inf", "-inf": "-inf", "infinity": "inf", "-infinity": "-inf"}
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_GRAMMARS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d{{1,3}})?"
    )
    for mark, other in (".,", ",.")
}


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def readings(text: str) -> dict[str, Decimal]:
    """Returns what the text is worth under each decimal mark that fits it."""
    text = _GROUPING.sub("", unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-"))
    if text in _WORDS:
        return dict.fromkeys(_GRAMMARS, Decimal(_WORDS[text]))
    return {
        mark: Decimal(text.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Returns the one mark that these cells prove: "0,5" proves a comma, while "1,234" proves nothing."""
    proven = {next(iter(found)) for text in set(texts) if len(found := readings(text)) == 1}
    return proven.pop() if len(proven) == 1 else None


def parse_number(text: str, mark: str | None) -> Decimal:
    """Raises a ValueError whose message continues the sentence "It holds <text>, which ..."."""
    found = readings(text)
    if not found:
        raise ValueError("is not a number")
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if mark is None and "," in text:
        raise ValueError(f"may mean {found['.']} or {found[',']}: write it without the comma")
    return found[mark or "."]
