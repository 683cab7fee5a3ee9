"""`tb-featimp interactions`."""

import argparse

from tb_featimp.cli.commands import ask_one_model, source_lines
from tb_featimp.cli.terminal import TableCell, bar, print_csv, print_json, print_table, say, warn
from tb_featimp.service.queries.data import interactions


def run(flags: argparse.Namespace) -> bool:
    found = ask_one_model(flags, interactions, flags.step, flags.limit)
    if flags.format == "json":
        print_json(found)
    elif flags.format == "csv":
        header = ("first", "second", "strength", "error", "share", "is_notable")
        print_csv(header, [[*p.features, p.strength, p.error, p.share, p.is_notable] for p in found.pairs])
        for line in (found.summary, *source_lines(found.source)):
            warn(line)
    else:
        say(found.checkpoint, "bold")
        say(found.summary)
        rows: list[list[TableCell]] = [
            [*p.features, p.strength, p.error, bar(p.strength, found.pairs[0].strength), f"{p.share:.1%}"]
            for p in found.pairs
        ]
        if rows:
            say(
                "Strength is how far the raw output moves beyond the sum of the two features' own effects.",
                "dim",
            )
            say()
            print_table(["feature", "with", "strength", "±", "", "of the variance"], rows)
            say()
        for line in source_lines(found.source):
            say(line)
    return True
