"""Tables that are larger than they need be, have collapsed, or sit inside the graph."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tb_featimp.data.inference import RowUsage
from tb_featimp.diagnostics.findings.history import History
from tb_featimp.diagnostics.geometry import Components, components, has_vectors
from tb_featimp.network.description import Part
from tb_featimp.results.findings import Case, figure, merge, percent
from tb_featimp.results.importance import Finding
from tb_featimp.results.statistics import Block, Statistics

_MOSTLY_UNUSED = 0.25  # Hashing wants some spare buckets, so a table half in use is no waste.
_KEPT_VARIANCE = 0.95  # The customary cut for principal components.
_WORTH_PARAMETERS = 1_000  # Nobody retrains to save fewer, or less than the share below.
_WORTH_SHARE = 0.05  # Of all the model's parameters.
_COLLAPSED_SPREAD = 0.01  # Of the vectors' length; fresh or trained ones differ by about all of it.
_VANISHED_SIZE = 1e-6  # Far below any initializer's scale.
_LARGE_CONSTANT_BYTES = 10_000_000  # From here on, graphs and event files are slow to load.


def mostly_unused(history: History) -> Finding | None:
    cases = []
    for name, part, block in _tables(history):
        usage = history.usage(part)
        rows, width = history.description.shape(block)
        if (needed := _rows_needed(rows, usage)) < rows:
            saving = (rows - needed) * width
            evidence = f"{needed:,} of {rows:,} rows looked up, {saving:,} parameters idle"
            cases.append(Case(evidence, name, block.variable, saving=saving))
    cases, saved = _worth_saving(history, cases)
    return merge(
        cases, "unused_rows", "advice", "categories",
        one="Training never looked up most of the rows for {}.",
        then=f"A vocabulary of the values that occur, or fewer hash buckets, would save up to {saved}.",
    )  # fmt: skip


def shapes(history: History) -> Iterator[Finding | None]:
    """Finds collapsed and over-wide embeddings, which both show in the spectrum."""
    collapsed, wide = [], []
    for name, part, block in _tables(history):
        if not (part.kind == "embedding" and history.newest and has_vectors(history.newest, part)):
            continue
        usage = history.usage(part)
        found = components(history.newest, part, usage)
        if found.rows < 2:
            continue
        if evidence := _collapse(found, None if usage else history.snapshots[-1].statistics.get(block)):
            collapsed.append(Case(evidence, name, block.variable))
            continue
        rows, width = history.description.shape(block)
        needed = int(np.searchsorted(found.shares.cumsum(), _KEPT_VARIANCE)) + 1
        # A few rows of a large table say that it is unused, not that it is too wide.
        if found.variances.any() and 2 * needed <= width and found.rows >= min(2 * width, rows / 2):
            evidence = (
                f"{needed} of {width} dimensions hold {percent(found.shares[:needed].sum())} of the variance"
            )
            wide.append(
                Case(evidence, name, block.variable, saving=_rows_needed(rows, usage) * (width - needed))
            )
    yield merge(
        collapsed, "collapsed", "alarm", "geometry",
        one="The embedding of {} has collapsed: every category has nearly the same vector.",
        many="The embeddings of {} have collapsed: every category has nearly the same vector.",
        then="Look for too strong a weight penalty, or a constant initializer with no gradient.",
    )  # fmt: skip
    wide, saved = _worth_saving(history, wide)
    yield merge(
        wide, "too_wide", "advice", "geometry",
        one="The embedding of {} is wider than the model uses.",
        many="The embeddings of {} are wider than the model uses.",
        then=f"Fewer dimensions would save up to {saved}; confirm by retraining.",
    )  # fmt: skip


def large_constants(history: History) -> Finding | None:
    network = history.description.network
    constants = sorted(network.large_constants.items() if network else (), key=lambda item: -item[1])
    cases = [
        Case(f"{figure(size / 1e6)} MB", variable=name)
        for name, size in constants
        if size >= _LARGE_CONSTANT_BYTES
    ]
    return merge(
        cases, "large_constant", "advice", None,
        one="{} is a large constant inside the graph, so every graph and event file holds a copy of it.",
        many="{} are large constants inside the graph, so every graph and event file holds a copy of them.",
        then="Keep such values in a variable, and feed them through a placeholder when you initialise it.",
    )  # fmt: skip


def _tables(history: History) -> Iterator[tuple[str, Part, Block]]:
    """Yields each block of category rows once, with its first feature, if training has shaped it."""
    if history.barely_trained or history.broken:
        return
    met = set()
    for feature in history.description.features:
        for part in feature.parts:
            block = part.category_block
            if block and block not in met and block.variable in history.description.variables:
                met.add(block)
                yield feature.name, part, block


def _rows_needed(rows: int, usage: RowUsage | None) -> int:
    """Returns the rows that a table needs. Both savings rest on this, so none is counted twice."""
    return usage.seen if usage and usage.seen is not None and usage.seen <= _MOSTLY_UNUSED * rows else rows


def _collapse(found: Components, whole: Statistics | None) -> str | None:
    spread = math.sqrt(found.variances.sum())
    length = math.hypot(spread, *found.centre)
    # A sample of all rows can miss the few that were trained; the longest row cannot be missed.
    if found.approximate and whole and (whole.max_row_norm or 0) > max(2 * length, _VANISHED_SIZE):
        return None
    if length < _VANISHED_SIZE:
        return f"its vectors have a length of about {length:.2g}"
    if spread < _COLLAPSED_SPREAD * length:
        return f"its vectors differ by {percent(spread / length)} of their length"
    return None


def _worth_saving(history: History, cases: Sequence[Case]) -> tuple[list[Case], str]:
    """Returns the cases that matter, largest first, and their saving in words, unless it is small."""
    largest = max((case.saving for case in cases), default=0)
    kept = sorted((case for case in cases if case.saving >= largest / 100), key=lambda case: -case.saving)
    total = sum(case.saving for case in kept)
    if total < max(_WORTH_PARAMETERS, _WORTH_SHARE * history.parameters):
        return [], ""
    return kept, f"{total:,} of the model's {history.parameters:,} parameters"
