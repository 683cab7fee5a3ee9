"""Reads the command line and turns errors into exit statuses."""

import argparse
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import get_args

from tb_featimp.errors import ThresholdError, UsageError
from tb_featimp.results.categories import CategoryOrder
from tb_featimp.results.comparison import DEFAULT_NOISE, ComparedFigure, Trigger
from tb_featimp.service.failures import explain
from tb_featimp.service.flags import add_cache_flag, add_data_flags, add_model_flags, add_row_flags
from tb_featimp.version import __version__

NOTHING_READ, WRONG_CALL, THRESHOLD_CROSSED, INTERRUPTED = 1, 2, 3, 130
# At Python's own 700, a command spends a tenth of its time searching modules and results for garbage.
_OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    flags = build_parser().parse_args(arguments)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if flags.verbose:
        logging.basicConfig()
        logging.getLogger("tb_featimp").setLevel(logging.INFO)
    # Imported late, so that --help answers at once.
    from tb_featimp.cli.terminal import warn

    try:
        succeeded = importlib.import_module(f"tb_featimp.cli.commands.{flags.command}").run(flags)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        warn(f"tb-featimp: {explain(error)}")
        if isinstance(error, ThresholdError):
            return THRESHOLD_CROSSED
        return WRONG_CALL if isinstance(error, UsageError) else NOTHING_READ
    return 0 if succeeded else NOTHING_READ


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tb-featimp", description="Feature importance from a TensorBoard logdir.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *formats: str, logdir: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False
        )
        sub.add_argument("--verbose", action="store_true", help="show the traceback of an unexpected error")
        if formats:
            sub.add_argument("--format", choices=formats, default=formats[0], help="default: %(default)s")
        if logdir:
            sub.add_argument(
                "logdir", metavar="LOGDIR", help="a folder, a model file, or a URL such as s3://bucket/run"
            )
            add_model_flags(sub)
        return sub

    report = command("report", "rank the features of every model", "table", "json", "csv", "html")
    report.add_argument(
        "--method", metavar="NAME", help="how to rank (default: the simulated effect on the output)"
    )
    add_data_flags(report)

    feature = _one_checkpoint(command("feature", "look inside one feature", "table", "json", "csv"))
    feature.add_argument("name", metavar="NAME")
    feature.add_argument(
        "--search", default="", metavar="TEXT", help="only categories with this text or pattern, or `row N`"
    )
    feature.add_argument(
        "--order", choices=get_args(CategoryOrder), default="effect", help="default: %(default)s"
    )
    feature.add_argument("--limit", type=_count, default=20, metavar="N", help="default: %(default)s")
    feature.add_argument(
        "--output", type=_count, default=0, metavar="N", help="the class or output (default: 0)"
    )
    add_row_flags(feature)

    def question(name: str, purpose: str) -> argparse.ArgumentParser:
        return _one_checkpoint(command(name, purpose, "table", "json", "csv"))

    add_data_flags(question("measure", "measure importance on rows of data"), required=True)
    add_row_flags(question("predict", "run the model on raw rows"), required=True)

    interactions = question("interactions", "find the pairs of features that act together")
    add_row_flags(interactions)
    interactions.add_argument(
        "--limit", type=_count, default=20, metavar="N", help="how many pairs to list (default: %(default)s)"
    )

    explain = question("explain", "split each row's output among its features")
    add_row_flags(explain)
    explain.add_argument("--limit", type=_count, metavar="N", help="only the first N rows (default: all)")
    explain.add_argument(
        "--output", type=_count, metavar="N", help="the class or output (default: each row's highest)"
    )

    _add_compare_flags(
        command("compare", "say what changed between two rankings", "table", "json", "csv", logdir=False)
    )

    _one_model(command("mapping", "print a mapping file to start from"))

    index = command("index", "read checkpoints into the history store ahead of time")
    index.add_argument("--watch", action="store_true", help="keep reading new checkpoints until interrupted")
    index.add_argument("--scheduler", metavar="ADDRESS", help="scan on this Dask cluster")

    store = command("store", "list or prune the history store", "table", "json", logdir=False)
    add_cache_flag(store)
    store.add_argument("--prune", action="store_true", help="forget the models whose folder no longer exists")
    store.add_argument("--forget", metavar="LOGDIR", help="forget every model under this folder or URL")
    return parser


def _add_compare_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before", metavar="BEFORE", help="a logdir, a model file, or the saved JSON of `report` or `measure`"
    )
    parser.add_argument("after", metavar="AFTER", nargs="?", help="the same (default: BEFORE again)")
    for side in ("before", "after"):
        default = "the later one's namesake, or else " * (side == "before") + "the most recently written"
        parser.add_argument(f"--{side}-model", metavar="NAME", help=f"default: {default}")
        parser.add_argument(f"--{side}-step", type=int, metavar="N", help="default: the newest")
    parser.add_argument(
        "--method", metavar="NAME", help="how to rank (default: as a saved report did, or else as `report`)"
    )
    parser.add_argument("--output", type=_count, metavar="N", help="one class or output (default: all)")
    parser.add_argument(
        "--by", choices=get_args(ComparedFigure), default="importance", help="default: %(default)s"
    )
    parser.add_argument(
        "--noise",
        type=float,
        default=DEFAULT_NOISE,
        metavar="FRACTION",
        help="how far a retraining may move a figure; 0 allows sampling error alone (default: %(default)s)",
    )
    fails = f"exit with status {THRESHOLD_CROSSED}"
    parser.add_argument(
        "--max-change",
        type=float,
        metavar="FRACTION",
        help=f"{fails} if a figure changed beyond noise, and by more than this fraction of itself",
    )
    parser.add_argument(
        "--fail-on",
        type=lambda text: [word.strip() for word in text.split(",")],
        action="extend",
        default=[],
        metavar="WHAT",
        help=f"{fails} on any of these, joined by commas: {', '.join(get_args(Trigger))}",
    )
    add_model_flags(parser)
    add_row_flags(parser)


def _one_model(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument(
        "--model", metavar="NAME", help="as `report` names it (default: the most recently written)"
    )
    return parser


def _one_checkpoint(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    _one_model(parser).add_argument("--step", type=int, metavar="N", help="default: the newest")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)
