"""`tb-featimp feature`."""

import argparse

from tb_featimp.cli.commands import ask_one_model, source_lines
from tb_featimp.cli.terminal import TableCell, bar, print_csv, print_json, print_table, say, warn
from tb_featimp.phrases import figure, listed
from tb_featimp.results.categories import Category, FeatureDetail, PartDetail
from tb_featimp.results.effects import EffectCurve
from tb_featimp.service.queries.feature import feature_detail

_HEADER = ("row", "label", "effect", "frequency", "norm", "state")
_CURVE_HEADER = ("step", "value", "effect", "low", "high", "share")
_WAYS = {"up": "rises", "down": "falls", "mixed": "goes both ways", None: "stays the same"}
_MOST_POINTS = 12  # In a table; JSON and CSV have all.


def run(flags: argparse.Namespace) -> bool:
    query = flags.name, flags.step, flags.output, flags.search, flags.order, flags.limit
    detail = ask_one_model(flags, feature_detail, *query)
    if flags.format == "json":
        print_json(detail)
    elif flags.format == "csv":
        _print_csv(detail)
    else:
        if detail.effects:
            say(f"{detail.name} in {detail.checkpoint}", "bold")
            _print_curves(*reversed(detail.effects))
        for part in detail.parts:
            say(f"{detail.name} ({part.kind}) in {detail.checkpoint}", "bold")
            _print_part(part)
    return True


def _print_csv(detail: FeatureDetail) -> None:
    """Prints the categories or, where there are none, the curves."""
    if detail.parts:
        rows = [[part.kind, *_cells(category)] for part in detail.parts for category in part.page.categories]
        print_csv(("part", *_HEADER), rows)
        notes = [f"Note: {note}" for part in detail.parts for note in part.page.notes]
    else:
        points = (
            (c.step, *p)
            for c in detail.effects
            for p in zip(c.values, c.effects, c.low, c.high, c.shares, strict=True)
        )
        print_csv(_CURVE_HEADER, points)
        notes = source_lines(detail.effects[-1].source)
    for note in dict.fromkeys(notes):
        warn(note)


def _print_curves(curve: EffectCurve, *earlier: EffectCurve) -> None:
    of = f" for {curve.output_names[curve.output]}" * (len(curve.output_names) > 1)
    say(f"The raw output{of} {_WAYS[curve.direction]} as {curve.feature} rises.")
    say("An effect is the change from the mean output. Low and high show how it varies among rows.", "dim")
    if curve.tied_with:
        say(f"It moves with {listed(curve.tied_with, str)}, so these are accumulated local effects.", "dim")
    count, lowest = len(curve.values), min(effect or 0 for effect in curve.effects)
    heights = [(effect or 0) - lowest for effect in curve.effects]  # So that the bars draw the curve.
    rows: list[list[TableCell]] = [
        [
            *(
                figure(curve.values[i], 6),
                curve.effects[i],
                bar(heights[i], max(heights)),
                curve.low[i],
                curve.high[i],
            ),
            *(each.effects[i] for each in earlier),
        ]
        for i in sorted({k * (count - 1) // (_MOST_POINTS - 1) for k in range(_MOST_POINTS)})
    ]
    say()
    print_table(
        [curve.feature, "effect", "", "low", "high", *(f"at {each.step:,}" for each in earlier)], rows
    )
    for line in ("", *source_lines(curve.source), ""):
        say(line)


def _print_part(part: PartDetail) -> None:
    page = part.page
    print_table(_HEADER, [_cells(category) for category in page.categories])
    say(f"{len(page.categories):,} of {page.matches:,} matching categories, {page.total:,} in all.")
    if part.geometry and part.geometry.effective_rank is not None:
        spectrum = ", ".join(f"{share:.0%}" for share in part.geometry.spectrum[:8])
        rank, width = part.geometry.effective_rank, part.geometry.width
        say(f"Effective rank {rank:.1f} of {width}; spectrum {spectrum}.")
    if part.neighbours:
        nearest = ", ".join(f"{_name(n.category)} ({n.similarity:.2f})" for n in part.neighbours[:5])
        say(f"Nearest to {_name(page.categories[0])}: {nearest}.")
    for note in page.notes:
        say(f"Note: {note}")
    say()


def _cells(category: Category) -> list[TableCell]:
    return [getattr(category, column) for column in _HEADER]


def _name(category: Category) -> str:
    return f"row {category.row}" if category.label is None else category.label
