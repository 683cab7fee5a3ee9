"""Finds which rows of the first kernel each table feeds.

Each table gets a score for each place, as the log of a likelihood ratio. One score seldom settles a narrow
table's place, so all are placed together, with a preference for the orders in which people join inputs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.inferred.gradients import Gradients, misfit
from tb_featimp.network.description import Variable

CERTAIN = 0.95  # The chance from which a layout counts as found: wrong once in twenty at most.
_MAX_TABLES = 200  # The search takes a step for each table, so this bounds its time.
_KEPT_LAYOUTS = 200  # The width of the beam search, since there are too many layouts to try all.
_TRIED_PLACES = 8  # For each table and layout: the usual places, then those that fit best.
# Misfits at the true place lie between these two, and those at other places above the second.
_BEST_MISFIT, _NEUTRAL_MISFIT = 0.08, 0.6
_WORST_TYPICAL_MISFIT = 0.45
# A table's columns are not independent witnesses, so each counts for less than one.
_MOMENTUM_WEIGHT, _SQUARES_WEIGHT, _NORMS_WEIGHT = 0.7, 0.5, 0.5
_SPLIT_NUMBERS = math.log(0.05)


@dataclass(frozen=True)
class TablePlacement:
    starts: tuple[int, ...]
    chance: float
    """That all of them are right, given that the tables do lie side by side in this kernel."""
    evidence: str | None
    """None where it rests on convention, helped at most by weak signs."""


def place_tables(
    tables: Sequence[str], kernel: str, variables: Mapping[str, Variable], reader: Reader, is_ordered: bool
) -> TablePlacement | None:
    """Returns None where the tables do not fit, or nothing speaks for any order."""
    axis = variables[kernel].axis
    height, widths = variables[kernel].shape[axis], [variables[key].shape[1] for key in tables]
    if sum(widths) > height or len(tables) > _MAX_TABLES:
        return None
    gradients = Gradients(variables, reader)
    readings = (
        [gradients, Gradients(variables, reader, False)] if gradients.is_penalty_uncertain else [gradients]
    )
    misfits = min(
        (_momentum_misfits(each, tables, kernel, axis) for each in readings),
        key=lambda found: sum(float(values.min()) for values in found.values()),
    )
    by_squares = _by_squares(gradients, tables, kernel, axis)
    scores = _by_norms(reader.along(axis).read(kernel), widths)
    for t, width in enumerate(widths):
        scores[t] += by_squares.get(t, 0) + _MOMENTUM_WEIGHT * width * _log_ratio(misfits.get(t))
    if not (misfits or by_squares):
        return _by_convention(scores, widths, height) if is_ordered else None
    starts, chance = _most_likely(_search(scores, widths, height, is_ordered))
    if not starts or (
        misfits and np.median([misfits[t][starts[t]] for t in misfits]) > _WORST_TYPICAL_MISFIT
    ):
        return None
    if misfits:
        return TablePlacement(starts, chance, "the optimizer's momentum")
    # Squares say less, so they count as evidence only if they need no help from convention.
    alone, own_chance = _most_likely(_search(scores, widths, height, is_ordered=False))
    is_decisive = alone == starts and own_chance >= CERTAIN
    return TablePlacement(starts, chance, "the optimizer's squared gradients" if is_decisive else None)


def _log_ratio(misfits: Array | None) -> Array:
    return np.zeros(1) if misfits is None else np.log(_NEUTRAL_MISFIT / np.clip(misfits, _BEST_MISFIT, 1))


def _momentum_misfits(
    gradients: Gradients, tables: Sequence[str], kernel: str, axis: int
) -> dict[int, Array]:
    if (rows := gradients.balance(kernel, axis)) is None:
        return {}
    columns = {t: gradients.balance(key, 1) for t, key in enumerate(tables)}
    return {
        t: misfit(own, sliding_window_view(rows, len(own))) for t, own in columns.items() if own is not None
    }


def _by_squares(gradients: Gradients, tables: Sequence[str], kernel: str, axis: int) -> dict[int, Array]:
    """Scores each starting row for each table by squared gradients.

    A kernel row's squared gradients follow the mean square of the column that feeds it.
    """
    rows, found = gradients.squares(kernel, axis), {}
    for t, key in enumerate(tables):
        columns = None if rows is None else gradients.column_squares(key)
        if rows is not None and columns is not None:
            own, windows = (
                logs - logs.mean(-1, keepdims=True)
                for logs in (_logs(columns), sliding_window_view(_logs(rows), len(columns)))
            )
            found[t] = _SQUARES_WEIGHT * (len(own) - 1) * _log_ratio(misfit(own, windows))
    return found


def _by_norms(kernel: Array, widths: Sequence[int]) -> list[Array]:
    """Scores each starting row for each table by the norms of the kernel's rows.

    The rows that one table feeds grow alike, while those of different features do not.
    """
    logs = _logs(np.linalg.norm(np.nan_to_num(kernel.astype(np.float64), posinf=0, neginf=0), axis=1))
    spreads = (sliding_window_view(logs, width).std(1) + 0.02 for width in widths)
    return [_NORMS_WEIGHT * (w - 1) * np.log(np.median(s) / s) for w, s in zip(widths, spreads, strict=True)]


def _logs(values: Array) -> Array:
    return np.asarray(np.log(np.maximum(values, 1e-9 * values.max(initial=0) + 1e-300)))


def _by_convention(scores: Sequence[Array], widths: Sequence[int], height: int) -> TablePlacement | None:
    """Places the tables in the order in which they were made, before the numbers or after them."""
    numbers = height - sum(widths)
    if len(widths) == 1 and numbers and numbers % widths[0] == 0:
        return None  # One table may well serve several columns.
    layouts = {}
    for first in {0, numbers}:
        starts = tuple(first + sum(widths[:t]) for t in range(len(widths)))
        fit = sum(float(score[start]) for score, start in zip(scores, starts, strict=True))
        layouts[starts] = fit + math.log(_chance_of_place(first, None, widths[0], numbers, height))
    return TablePlacement(*_most_likely(layouts), None)


def _chance_of_place(start: int, previous: range | None, width: int, numbers: int, height: int) -> float:
    if previous is None:
        is_last = height - start - width in (0, numbers)
        return 0.5 if start == 0 else 0.25 if start == numbers else 0.05 if is_last else 0.15 / height
    gap = max(start - previous.stop, previous.start - start - width)
    return 0.7 if start == previous.stop else 0.1 if gap == 0 else 0.03 if gap == numbers else 0.15 / height


def _search(
    scores: Sequence[Array], widths: Sequence[int], height: int, is_ordered: bool
) -> dict[tuple[int, ...], float]:
    """Returns the likeliest layouts with their scores, by a beam search over the tables in order."""
    numbers = height - sum(widths)
    beam: list[tuple[float, tuple[int, ...], int]] = [(0.0, (), 0)]
    for t, (width, score) in enumerate(zip(widths, scores, strict=True)):
        best_first, grown = np.argsort(-score).tolist(), []
        for total, starts, taken in beam:
            previous = range(starts[-1], starts[-1] + widths[t - 1]) if t else None
            usual = [previous.stop, previous.start - width] if previous else [0, numbers, height - width]
            for start in _free_places(usual, best_first, taken, width, height):
                prior = math.log(_chance_of_place(start, previous, width, numbers, height)) * is_ordered
                grown.append((total + score[start] + prior, (*starts, start), taken | _mask(start, width)))
        beam = sorted(grown, reverse=True)[:_KEPT_LAYOUTS]
    return {starts: total + _SPLIT_NUMBERS * _free_runs(taken, height) for total, starts, taken in beam}


def _free_places(
    usual: Sequence[int], best_first: Sequence[int], taken: int, width: int, height: int
) -> Iterator[int]:
    tried: set[int] = set()
    for start in (*usual, *best_first[: 16 * _TRIED_PLACES]):
        if start not in tried and 0 <= start <= height - width and not taken & _mask(start, width):
            tried.add(start)
            yield start
            if len(tried) == _TRIED_PLACES:
                return


def _mask(start: int, width: int) -> int:
    return ((1 << width) - 1) << start


def _free_runs(taken: int, height: int) -> int:
    free = _mask(0, height) & ~taken
    return (free & ~(free << 1)).bit_count()


def _most_likely(layouts: Mapping[tuple[int, ...], float]) -> tuple[tuple[int, ...], float]:
    if not layouts:
        return (), 0.0
    best = max(layouts, key=layouts.__getitem__)
    return best, 1 / sum(math.exp(score - layouts[best]) for score in layouts.values())
