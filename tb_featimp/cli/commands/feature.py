"""`tb-featimp feature`."""

import argparse

from tb_featimp.cli.commands import ask_one_model
from tb_featimp.cli.terminal import TableCell, print_csv, print_json, print_table, say, warn
from tb_featimp.results.categories import Category, PartDetail
from tb_featimp.service.queries.inside import feature_detail

_HEADER = ("row", "label", "effect", "frequency", "norm", "state")


def run(flags: argparse.Namespace) -> bool:
    query = flags.name, flags.step, flags.output, flags.search, flags.order, flags.limit
    detail = ask_one_model(flags, feature_detail, *query)
    if flags.format == "json":
        print_json(detail)
    elif flags.format == "csv":
        rows = [[part.kind, *_cells(category)] for part in detail.parts for category in part.page.categories]
        print_csv(("part", *_HEADER), rows)
        for note in dict.fromkeys(note for part in detail.parts for note in part.page.notes):
            warn(f"Note: {note}")
    else:
        for part in detail.parts:
            say(f"{detail.name} ({part.kind}) in {detail.checkpoint}", "bold")
            _print_part(part)
    return True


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
