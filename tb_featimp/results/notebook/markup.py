"""Pieces of HTML that take the notebook's own colours, and in which users' text stays text."""

import html
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from tb_featimp.phrases import figure

_MOST_ROWS = 20
_BAR_WIDTH = 160
_CHART, _MARGIN = (420, 160), (56, 22)
_POSITIVE, _NEGATIVE = "#f57c00", "#7e62d6"


class Markup(str):
    """HTML that needs no escaping."""


Cell: TypeAlias = str | float | None


def joined(*pieces: Markup) -> Markup:
    return Markup(f"<div>{''.join(pieces)}</div>")


def heading(text: str) -> Markup:
    return Markup(f"<p><b>{html.escape(text)}</b></p>")


def sentences(texts: Iterable[str]) -> Markup:
    return Markup("".join(f'<p style="max-width:100ch">{html.escape(text)}</p>' for text in texts))


def table(columns: dict[str, Sequence[Cell]]) -> Markup:
    """Draws the first rows of those columns that hold anything."""
    shown = {
        title: cells for title, cells in columns.items() if any(cell not in (None, "") for cell in cells)
    }
    rows = list(zip(*shown.values(), strict=True))
    lines = [_line("th", shown), *(_line("td", row) for row in rows[:_MOST_ROWS])]
    more = sentences([f"… and {len(rows) - _MOST_ROWS:,} more."] * (len(rows) > _MOST_ROWS))
    return Markup(f"<table>{''.join(lines)}</table>{more}")


def bars(values: Sequence[float | None]) -> list[Cell]:
    """Returns each value with a bar for its size, in another colour where it is negative."""
    largest = max((abs(value or 0) for value in values), default=0) or 1

    def bar(value: float) -> Markup:
        colour, width = _NEGATIVE if value < 0 else _POSITIVE, _BAR_WIDTH * abs(value) / largest
        style = f"display:inline-block;height:10px;width:{width:.0f}px;background:{colour}"
        return Markup(f'<span style="{style}"></span> {figure(value)}')

    return [None if value is None else bar(value) for value in values]


def band_chart(points: Sequence[tuple[float, float, float, float]]) -> Markup:
    """Draws a line in its band, from points of x, y and the band's two ends."""
    (width, height), (left, below) = _CHART, _MARGIN
    first, last = points[0][0], points[-1][0]
    low, high = min(min(point[1:]) for point in points), max(max(point[1:]) for point in points)

    def path(column: int, order: int = 1) -> str:
        across = (
            left + (width - left) * (point[0] - first) / (last - first or 1) for point in points[::order]
        )
        up = ((height - below) * (high - point[column]) / (high - low or 1) for point in points[::order])
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, up, strict=True))

    labels = [
        (left - 6, 10, "end", high),
        (left - 6, height - below, "end", low),
        (left, height - 4, "start", first),
        (width, height - 4, "end", last),
    ]
    return Markup(
        f'<svg width="{width}" height="{height}" role="img" font-size="12" fill="currentColor">'
        f'<polygon points="{path(2)} {path(3, -1)}" fill="{_POSITIVE}" fill-opacity="0.2"/>'
        f'<polyline points="{path(1)}" fill="none" stroke="{_POSITIVE}" stroke-width="2"/>'
        + "".join(
            f'<text x="{x}" y="{y}" text-anchor="{side}">{figure(value)}</text>'
            for x, y, side, value in labels
        )
        + "</svg>"
    )


def _line(tag: str, cells: Iterable[Cell]) -> str:
    texts = (c if isinstance(c, Markup) else html.escape("" if c is None else figure(c)) for c in cells)
    return (
        "<tr>"
        + "".join(f'<{tag} style="text-align:left;padding:2px 8px">{text}</{tag}>' for text in texts)
        + "</tr>"
    )
