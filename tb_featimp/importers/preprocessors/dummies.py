"""Tells from their names which 0/1 columns are the categories of one raw column."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from tb_featimp.importers.preprocessors.columns import Categories, Column

DROPPED = "(the dropped category)"

# These begin the names of flags that stand alone, such as has_car and has_phone.
_OF_FLAGS = {
    "any",
    "can",
    "did",
    "flag",
    "had",
    "has",
    "is",
    "missing",
    "missingindicator",
    "no",
    "use",
    "was",
}
# pandas drops the first of two sorted words, so these are left of the commonest pairs.
_SECOND_WORDS = {"1", "1.0", "m", "male", "t", "true", "y", "yes"}
_EXACT = 1e-4  # How far recorded shares may be from adding up to 1.
_ESTIMATED = 0.2  # The same for shares that the optimizer's state gives.


class _Flag(NamedTuple):
    place: int
    words: tuple[str, ...]
    """Its name, split at underscores."""
    share: float
    """NaN where only its being 0 or 1 is known."""
    slack: float


def group_dummies(
    columns: Sequence[Column], estimated: Mapping[int, float], raw_names: Collection[str] = ()
) -> list[Column]:
    """Returns the columns, with each run of dummies made from one raw column of words.

    A column counts as a dummy if a scaler saw only 0 and 1 in it, if `estimated` has by its place the share
    of ones that the optimizer's state gives, or if it begins with one of `raw_names`, a table's own columns.
    """
    taken = {column.source for column in columns}
    grouped, free = list(columns), {}
    by_prefix: dict[str, list[_Flag]] = {}
    for place, column in enumerate(columns):
        if not isinstance(column.source, str) or column.categories or column.unknown_step:
            continue
        words = tuple(column.source.split("_"))
        recorded = math.nan if column.share is None else column.share
        is_estimate = math.isnan(recorded)
        share = estimated.get(place, math.nan) if is_estimate else recorded
        flag = _Flag(place, words, share, _ESTIMATED if is_estimate else _EXACT)
        prefixes = ("_".join(words[:n]) for n in range(len(words) - 1, 0, -1))
        prefix = next((p for p in prefixes if p in raw_names and p not in taken), None)
        if prefix and column.source not in raw_names:
            by_prefix.setdefault(prefix, []).append(flag)
        elif len(words) > 1 and (column.share is not None or place in estimated):
            free[place] = flag
    for prefix, flags in _by_names(free):
        if prefix not in taken and prefix not in by_prefix:
            by_prefix[prefix] = flags
    for prefix, flags in by_prefix.items():
        words = tuple("_".join(flag.words)[len(prefix) + 1 :] for flag in flags)
        lacks_first = not _is_complete(flags)
        categories = Categories((DROPPED,) * lacks_first + words, lacks_first=lacks_first)
        for code, flag in enumerate(flags, lacks_first):
            grouped[flag.place] = replace(
                columns[flag.place], source=prefix, categories=categories, codes={code: 1.0}
            )
    return grouped


def _by_names(flags: Mapping[int, _Flag]) -> Iterator[tuple[str, list[_Flag]]]:
    for _, numbered in groupby(enumerate(flags), lambda pair: pair[1] - pair[0]):
        run = [flags[place] for _, place in numbered if flags[place].words[0].casefold() not in _OF_FLAGS]
        groups = list(_split(run, 1))
        # pandas puts all its dummies last, so a single one among them is of a column with two categories.
        first = next((group[0].place for group in groups if len(group) > 1), math.inf)
        for group in groups:
            if len(group) > 1:
                yield _prefix(group), group
            elif group[0].place > first or group[0].words[-1].casefold() in _SECOND_WORDS:
                yield "_".join(group[0].words[:-1]), group


def _split(flags: Sequence[_Flag], depth: int) -> Iterator[list[_Flag]]:
    """Yields the runs that share their first words, or more words where a run cannot be one column."""
    for _, alike in groupby(flags, lambda flag: flag.words[:depth]):
        run = list(alike)
        if len(run) == 1:
            yield run
        elif any(len(flag.words) <= depth for flag in run):
            yield from ([flag] for flag in run)
        else:
            finer = list(_split(run, depth + 1))
            names = ["_".join(flag.words) for flag in run]
            may_be_one = not sum(flag.share for flag in run) > 1 + run[0].slack
            is_likely = _is_complete(run) or names == sorted(names) or len(finer) == len(run)
            ends_alike = len({flag.words[-1] for flag in run}) < len(run) and len(finer) == len(run)
            is_flags = ends_alike and all(flag.words[-1].casefold() in _SECOND_WORDS for flag in run)
            yield from [run] if may_be_one and is_likely and not is_flags else finer


def _is_complete(flags: Sequence[_Flag]) -> bool:
    """Says whether every row has one of these set, so that no category was dropped."""
    slack = _EXACT if flags[0].slack == _EXACT else _ESTIMATED / 4
    return len(flags) > 1 and 1 - slack <= sum(flag.share for flag in flags) <= 1 + flags[0].slack


def _prefix(flags: Sequence[_Flag]) -> str:
    """Returns the words that all begin with, less one that repeats the name, as in Travel_Travel_Rarely."""
    shared: list[str] = []
    for words in zip(*(flag.words[:-1] for flag in flags), strict=False):
        if len(set(words)) > 1 or (len(words[0]) > 2 and words[0] in "_".join(shared)):
            break
        shared.append(words[0])
    return "_".join(shared)
