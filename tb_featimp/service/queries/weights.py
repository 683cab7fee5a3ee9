"""A block of weights over training: its checkpoints, and logged histograms between them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from tb_featimp.errors import UsageError
from tb_featimp.results.statistics import Block, Distribution
from tb_featimp.service.entries import Entry
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, TRAINED_ROWS, Topic, block_name
from tb_featimp.service.model import Model
from tb_featimp.service.queries.summaries import crowded_note, model_series, shown_tracks
from tb_featimp.service.tags import TagMatcher
from tb_featimp.service.views.weights import WeightsPoint, WeightsSeries

T = TypeVar("T")


def weights_series(model: Model, block: Block, trained: bool = False) -> WeightsSeries:
    block = known_block(model, block)
    stored, are_trained = stored_distributions(model, block, trained)
    notes = []
    if trained and not are_trained:
        notes.append("The files do not tell which of these rows were trained, so all are shown.")
    elif trained and any(rows.trained_is_sample for rows in _by_entry(model, TRAINED_ROWS, block).values()):
        notes.append("These figures are of a sample of the trained rows.")
    points = list(_saved_points(model, block, stored, are_trained))
    if not are_trained and model.description.size(block) == model.description.size(Block(block.variable)):
        logged, warnings = _logged_points(model, block, points)
        saved = {point.step for point in points}
        points += [point for point in logged if point.step not in saved]
        notes += warnings
    return WeightsSeries(tuple(sorted(points, key=lambda point: point.step)), tuple(notes))


def known_block(model: Model, block: Block) -> Block:
    """Returns the block under which history keeps these weights."""
    variable, is_own = model.description.variables.get(block.variable), block in model.description.own_blocks
    if variable is None:
        raise UsageError(f"{model.name} has no variable {block.variable!r}.")
    if is_own:
        return block
    if block.rows in (None, (0, *variable.shape[block.axis : block.axis + 1])):
        return Block(block.variable)
    raise UsageError(f"Rows {list(block.rows or ())} of {block.variable} are not those of a feature.")


def stored_distributions(model: Model, block: Block, trained: bool) -> tuple[dict[Entry, Distribution], bool]:
    """Returns a block's figures by checkpoint, and whether they are of the trained rows, as was asked."""
    details = _by_entry(model, TRAINED_ROWS, block) if trained else {}
    if of_trained := {entry: rows.trained for entry, rows in details.items() if rows.trained}:
        return of_trained, True
    return _by_entry(model, DISTRIBUTIONS, block), False


def _by_entry(model: Model, topic: Topic[T], block: Block) -> dict[Entry, T]:
    name = block_name(block)
    return {entry: found for entry in model.entries if (found := model.results.get(entry, topic, name))}


def _saved_points(
    model: Model, block: Block, stored: Mapping[Entry, Distribution], trained: bool
) -> Iterator[WeightsPoint]:
    weights = model.indexer.weights
    for entry, found in stored.items():
        # Change is known for the block as a whole, so it is left out beside figures of some rows.
        changes = (
            weights.changes(entry, other).get(block) for other in weights.earlier(entry) if not trained
        )
        yield WeightsPoint(
            entry.step, found.histogram, found.statistics.non_finite, found.statistics, *changes
        )


def _logged_points(
    model: Model, block: Block, saved: Sequence[WeightsPoint]
) -> tuple[list[WeightsPoint], list[str]]:
    """Returns the points that summaries hold for a block, and notes on them.

    A logged series counts only if it has the variable's size and, in doubt, its extremes too.
    """
    matcher = model.keep("matcher", lambda: TagMatcher(model.description))
    candidates: list[tuple[list[WeightsPoint], list[str]]] = []
    crowded = []
    for run, axis in model.timeline.axes.items():
        for tag, kind, track in shown_tracks(model.summaries, run):
            if kind != "histogram" or axis.scale(tag, track).note:
                continue
            if track.layers > 1 and block.variable in matcher.candidates(tag):
                crowded.append(f"{crowded_note(tag, track)} Only the checkpoints are shown.")
            elif track.layers == 1 and matcher.variable(tag) == block.variable:
                series = model_series(model, run, tag, kind)
                points = [WeightsPoint(p.step, p.histogram, 0, None) for p in series.points if p.histogram]
                if points and all(_holds(point, model.description.size(block)) for point in points):
                    candidates.append((points, list(series.notes)))
    in_doubt = len(candidates) > 1 or model.shares_runs
    for points, notes in candidates:
        agreement = _agreement(points, saved, model.numbered)
        if agreement or (agreement is None and not in_doubt):
            return points, notes
    return [], crowded[:1]


def _holds(point: WeightsPoint, size: int) -> bool:
    return math.isclose(sum(point.histogram.counts), size, rel_tol=1e-4)  # Counts may be logged as float32.


def _agreement(logged: Sequence[WeightsPoint], saved: Sequence[WeightsPoint], numbered: bool) -> bool | None:
    """Says whether a logged histogram has the range of its step's checkpoint, if there is such a pair."""
    if not numbered:
        return any(_same_range(point, s, exactly=True) for point in logged for s in saved) or None
    by_step = {point.step: point for point in logged}
    matches = [_same_range(by_step[s.step], s, exactly=False) for s in saved if s.step in by_step]
    return any(matches) if matches else None


def _same_range(logged: WeightsPoint, saved: WeightsPoint, exactly: bool) -> bool:
    if saved.statistics is None or saved.statistics.min is None or saved.statistics.max is None:
        return False
    low, high, edges = saved.statistics.min, saved.statistics.max, logged.histogram.edges
    # A summary and a checkpoint of one step may be an update apart.
    slack = (high - low) * (1e-4 if exactly else 0.02) + 2e-6 * max(abs(low), abs(high), 1)
    return abs(edges[0] - low) <= slack and abs(edges[-1] - high) <= slack
