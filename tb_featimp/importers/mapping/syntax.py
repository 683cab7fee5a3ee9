"""The two notations of a mapping file: YAML, of which JSON is a part, and a plain list of names."""

import csv
import json
import re
from typing import Any

from tb_featimp.errors import LimitError, UsageError

_MAX_DEPTH = 8  # Deeper than any valid mapping file.
_HEADER_LINES = 50  # Enough to find the header and separator without parsing a whole table.
# Code fences, and comments as people put them in JSON.
_PASTED = re.compile(r"^[ \t]*(```|//|#).*", re.MULTILINE)
_SURROGATES = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_STRUCTURED = re.compile(
    r"""\A\s*[\[{]|^\s*(\{|- |["']?(version|features)["']?\s*:)""", re.MULTILINE | re.IGNORECASE
)


def parse(text: str) -> Any:
    """Parses a mapping file into nested dicts and lists of text."""
    text = _PASTED.sub("", text)
    return _yaml(_mended(text)) if _STRUCTURED.search(text) else _names(text)


def _names(text: str) -> list[str]:
    """Returns the names in a text that holds one per line, or in a table's header row."""
    lines = [line for line in text.split("\n") if line.strip(" \t,;|\xa0") and not re.match(r"sep=.$", line)]
    try:
        tables = [_cells(lines[:_HEADER_LINES], separator) for separator in ",;\t|"]
    except csv.Error as error:
        raise UsageError(f"It cannot be read as a list of names ({error}).") from error
    rows = max(tables, key=lambda rows: sum(map(_filled, rows)))
    widest = max(map(_filled, rows), default=0)
    if len(lines) == 1 and widest == 1:
        return lines[0].split()
    if widest <= 1 or 2 * sum(_filled(row) == 1 for row in rows) > len(rows) + 2:
        return [line.strip(" \t,;|\xa0").strip("\"'") for line in lines]
    # A title is narrower than the header; a data frame's index column has no name.
    header = next(row for row in rows if _filled(row) + (not row[0]) >= widest)
    names = [cell for cell in header if cell]
    if 2 * sum(bool(re.fullmatch(r"[-+]?[\d.,]+", name)) for name in names) > len(names):
        raise UsageError("Its first full row holds numbers, not column names. Add a header row.")
    return names


def _cells(lines: list[str], separator: str) -> list[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows if row]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _mended(text: str) -> str:
    """Rewrites what YAML does not take: tabs and no-break spaces as layout, and JSON's pairs of escapes."""
    text = re.sub(r"(?<=[:,-])\xa0", " ", text)
    text = re.sub(r"(?m)^[ \t\xa0]+", lambda indent: indent[0].replace("\xa0", " ").expandtabs(2), text)
    return _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)


def _yaml(text: str) -> Any:
    """Parses YAML with every value as text, so that the country code NO or the postcode 01234 survive."""
    import yaml

    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.AliasEvent):
                raise UsageError(
                    f"Line {line}: YAML aliases are not supported. Use vocabulary_file to share words."
                )
            if isinstance(event, yaml.ScalarEvent):
                stack[-1].append(event.value)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = stack.pop()
                stack[-1].append(_pairs(items, line) if isinstance(event, yaml.MappingEndEvent) else items)
            if len(stack) > _MAX_DEPTH:
                raise LimitError(
                    f"Line {line}: the mapping file is nested more than {_MAX_DEPTH} levels deep."
                )
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1}" if mark else "It"
        raise UsageError(f"{where} is not valid YAML: {getattr(error, 'problem', None) or error}.") from error
    if len(stack[0]) > 1:
        raise UsageError("It holds several YAML documents. Remove the `---` between them.")
    return stack[0][0] if stack[0] else []


def _pairs(items: list[Any], line: int) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        field = re.sub(r"[\s-]+", "_", str(key).strip().lower())
        if field in pairs:
            raise UsageError(
                f"{key!r} is given twice before line {line}. Does a feature lack its leading dash?"
            )
        pairs[field] = value
    return {field: value for field, value in pairs.items() if value not in ("", "null", "~")}
