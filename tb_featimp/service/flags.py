"""The flags that TensorBoard and the command line share. TensorBoard's have a prefix, and underscores."""

import argparse
from collections.abc import Sequence
from typing import Any, get_args

from tb_featimp.errors import UsageError
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, RowForm, Task
from tb_featimp.service.options import DataOptions, Options

_ABOUT_DATA = "label", "rows", "train_data", "task", "loss", "group", "repeats", "sample_weight", "tolerance"


def add_model_flags(parser: Any, prefix: str = "") -> None:
    parser.add_argument(
        f"--{prefix}features", metavar="FILE", help="a mapping file: names, rows and vocabularies"
    )
    parser.add_argument(
        f"--{prefix}preprocessor",
        metavar="FILE",
        action="append",
        help="the fitted scaler, encoder or column names to apply, or none; may be repeated "
        "(default: what fits in the logdir)",
    )
    parser.add_argument(
        f"--{prefix}checkpoints",
        metavar="PATH",
        action="append",
        help="a folder or file of checkpoints that were saved outside the logdir; may be repeated",
    )
    parser.add_argument(
        f"--{prefix}dataset",
        metavar="NAME",
        help="which dataset's preprocessing to apply, if a graph has several",
    )
    parser.add_argument(
        f"--{prefix}vocabularies",
        metavar="FOLDER",
        help="a folder outside the logdir to read vocabulary files from",
    )
    add_cache_flag(parser, prefix)


def add_cache_flag(parser: Any, prefix: str = "") -> None:
    parser.add_argument(
        f"--{prefix}cache",
        metavar="FOLDER",
        help="where to keep history (default: $TB_FEATIMP_CACHE, or your data folder)",
    )


def add_row_flags(parser: Any, prefix: str = "", required: bool = False) -> None:
    parser.add_argument(
        f"--{prefix}data",
        metavar="FILE",
        required=required,
        help="held-back rows to run the model on: CSV, Excel, Parquet, Feather, .npz or TFRecord",
    )
    parser.add_argument(f"--{prefix}label", metavar="COLUMN", help="the column that the model predicts")
    parser.add_argument(
        f"--{prefix}rows",
        choices=get_args(RowForm),
        help="whether the rows still need the preprocessor (default: told from their values)",
    )


def add_data_flags(parser: Any, prefix: str = "", required: bool = False) -> None:
    add_row_flags(parser, prefix, required)
    train = f"--{prefix}train_data" if prefix else "--train-data"
    parser.add_argument(train, metavar="FILE", help="training rows, to expose memorised features")
    parser.add_argument(f"--{prefix}task", choices=get_args(Task), help="default: inferred")
    parser.add_argument(
        f"--{prefix}loss",
        metavar="NAME",
        help="a Keras loss, or roc_auc, average_precision, accuracy or r2 (default: the model's own)",
    )
    weight = f"--{prefix}sample_weight" if prefix else "--sample-weight"
    parser.add_argument(weight, metavar="COLUMN", help="what each row counts for")
    parser.add_argument(
        f"--{prefix}tolerance",
        metavar="SHARE",
        type=float,
        help="the harm that counts as none, as a share of what the model gains over a constant guess "
        f"(default: {DEFAULT_TOLERANCE})",
    )
    parser.add_argument(
        f"--{prefix}group",
        metavar="NAME=A,B",
        action="append",
        help="columns to shuffle together; may be repeated",
    )
    parser.add_argument(
        f"--{prefix}repeats", metavar="N", type=int, help=f"shuffles per feature (default: {DEFAULT_REPEATS})"
    )


def options_from(flags: argparse.Namespace, prefix: str = "") -> Options:
    def flag(name: str) -> Any:
        return getattr(flags, prefix + name, None)

    data = None
    if flag("data"):
        repeats = DEFAULT_REPEATS if flag("repeats") is None else flag("repeats")
        groups = _parse_groups(flag("group") or ())
        data = DataOptions(
            flag("data"),
            flag("label"),
            flag("train_data"),
            flag("task"),
            flag("loss"),
            groups,
            repeats,
            flag("sample_weight"),
            DEFAULT_TOLERANCE if flag("tolerance") is None else flag("tolerance"),
            flag("rows"),
        )
    elif given := [name for name in _ABOUT_DATA if flag(name)]:
        raise UsageError(f"--{prefix}{given[0]} needs rows to apply to. Add --{prefix}data FILE.")
    preprocessors, checkpoints = (tuple(flag(name) or ()) for name in ("preprocessor", "checkpoints"))
    return Options(
        flag("features"),
        flag("dataset"),
        flag("vocabularies"),
        flag("cache"),
        data,
        preprocessors,
        checkpoints,
    )


def _parse_groups(specifications: Sequence[str]) -> dict[str, list[str]]:
    groups = {}
    for specification in specifications:
        name, _, members = specification.partition("=")
        if not name.strip() or not members.strip():
            raise UsageError(f"The group {specification!r} should look like NAME=column,column.")
        groups[name.strip()] = [member.strip() for member in members.split(",")]
    return groups
