"""`tb-featimp store`."""

import argparse

from tb_featimp.cli.terminal import print_json, print_table, say
from tb_featimp.service.upkeep import tend_store


def run(flags: argparse.Namespace) -> bool:
    store = tend_store(flags.cache, prune_missing=flags.prune, forget=flags.forget)
    if flags.format == "json":
        print_json(store)
        return True
    for model in store.forgotten:
        say(f"Forgot {model}")
    say(f"{store.path}: format {store.format_version}, {store.bytes / 1e6:,.1f} MB", "bold")
    print_table(
        ["model", "checkpoints", "MB"], [[m.model, m.checkpoints, m.bytes / 1e6] for m in store.models]
    )
    return True
