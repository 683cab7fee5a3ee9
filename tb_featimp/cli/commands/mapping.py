"""`tb-featimp mapping`."""

import argparse

from tb_featimp.cli.commands import ask_one_model
from tb_featimp.cli.terminal import print_utf8
from tb_featimp.importers.mapping import starter


def run(flags: argparse.Namespace) -> bool:
    flags.features = None  # A mapping refers to the columns as the files name them.
    print_utf8(ask_one_model(flags, lambda model: starter(model.description)))
    return True
