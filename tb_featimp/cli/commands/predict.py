"""`tb-featimp predict`."""

import argparse

from tb_featimp.cli.commands import ask_one_model
from tb_featimp.cli.terminal import TableCell, print_csv, print_json, print_table, say, warn
from tb_featimp.service.queries.data import predict


def run(flags: argparse.Namespace) -> bool:
    predictions = ask_one_model(flags, predict, flags.step)
    for note in predictions.notes:
        warn(note)
    if flags.format == "json":
        print_json(predictions)
        return True
    rows: list[list[TableCell]] = [
        [number, *(output if isinstance(output, tuple) else [output])]
        for number, output in enumerate(predictions.outputs, 1)
    ]
    width = len(rows[0]) - 1 if rows else 1
    header = ["row", *(["output"] if width == 1 else (f"output_{i}" for i in range(width)))]
    if flags.format == "csv":
        print_csv(header, rows)
    else:
        print_table(header, rows)
        if predictions.link:
            say(f"These are logits; a {predictions.link} turns them into probabilities.")
    return True
