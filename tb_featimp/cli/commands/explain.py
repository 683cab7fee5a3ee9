"""`tb-featimp explain`."""

import argparse

from tb_featimp.cli.commands import ask_one_model, source_lines
from tb_featimp.cli.terminal import TableCell, print_csv, print_json, print_table, say, warn
from tb_featimp.results.explanation import Explanation
from tb_featimp.service.queries.data import explanation

_ROWS_IN_A_TABLE = 20


def run(flags: argparse.Namespace) -> bool:
    limit = _ROWS_IN_A_TABLE if flags.limit is None and flags.format == "table" else flags.limit
    found = ask_one_model(flags, explanation, flags.step, limit, flags.output)
    if flags.format == "table":
        _print_reasons(found)
        if flags.limit is None and len(found.rows) == limit:
            say(f"These are the first {limit} rows. Set --limit, or get all with --format csv.")
    elif flags.format == "json":
        print_json(found)
    else:
        _print_csv(found)
    for line in source_lines(found.source):
        (say if flags.format == "table" else warn)(line)
    return True


def _print_reasons(found: Explanation) -> None:
    say(found.checkpoint, "bold")
    against = (
        "that of the average row" if found.baseline is None else f"the average row's, {found.baseline:.3g}"
    )
    say(f"Why each row's raw output differs from {against}.")
    say()
    columns: dict[str, list[TableCell]] = {
        "row": list(range(1, len(found.rows) + 1)),
        "of": [row.output_name for row in found.rows],
        "probability": [None if row.probability is None else f"{row.probability:.1%}" for row in found.rows],
        "raw output": [row.output for row in found.rows],
        "reasons": ["; ".join(row.reasons) for row in found.rows],
    }
    shown = {title: cells for title, cells in columns.items() if title != "probability" or any(cells)}
    print_table(list(shown), list(zip(*shown.values(), strict=True)))
    say()


def _print_csv(found: Explanation) -> None:
    kinds = ("contribution", "error")
    header = ["row", "output_name", "output", "probability", "baseline", "reasons"]
    print_csv(
        [*header, *(f"{kind}:{name}" for kind in kinds for name in found.features)],
        (
            [
                *(number, row.output_name, row.output, row.probability, row.baseline, "; ".join(row.reasons)),
                *(
                    figures.get(name)
                    for figures in (row.contributions, row.errors)
                    for name in found.features
                ),
            ]
            for number, row in enumerate(found.rows, 1)
        ),
    )
