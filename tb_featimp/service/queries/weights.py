"""A block of weights over training: its checkpoints, and logged histograms between them."""

import math
from collections.abc import Iterator, Sequence

from tb_featimp.errors import UsageError
from tb_featimp.results.statistics import Block
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, TRAINED_ROWS, TrainedRows, block_name
from tb_featimp.service.model import Model
from tb_featimp.service.queries.summaries import crowded_note, model_series, shown_tracks
from tb_featimp.service.tags import TagMatcher
from tb_featimp.service.views.weights import WeightsPoint, WeightsSeries


def weights_series(model: Model, block: Block, trained: bool = False) -> WeightsSeries:
    description = model.description
    variable = description.variables.get(block.variable)
    if variable is None:
        raise UsageError(f"{model.name} has no variable {block.variable!r}.")
    is_whole = block.rows is None or (0, *variable.shape[block.axis : block.axis + 1]) == block.rows
    if is_whole and block not in description.own_blocks:
        block = Block(block.variable)
    if block.rows and block not in description.own_blocks:
        raise UsageError(f"Rows {list(block.rows)} of {block.variable} are not those of a feature.")
    details = [
        model.results.get(entry, TRAINED_ROWS, block_name(block)) if trained else None
        for entry in model.entries
    ]
    notes = []
    if trained and not any(detail and detail.trained for detail in details):
        trained = False
        notes.append("The files do not tell which of these rows were trained, so all are shown.")
    elif trained and any(detail and detail.trained_is_sample for detail in details):
        notes.append("These figures are of a sample of the trained rows.")
    points = list(_saved_points(model, block, details, trained))
    if not trained and description.size(block) == math.prod(variable.shape):
        logged, warnings = _logged_points(model, block, points)
        saved = {point.step for point in points}
        points += [point for point in logged if point.step not in saved]
        notes += warnings
    return WeightsSeries(tuple(sorted(points, key=lambda point: point.step)), tuple(notes))


def _saved_points(
    model: Model, block: Block, details: Sequence[TrainedRows | None], trained: bool
) -> Iterator[WeightsPoint]:
    for entry, detail in zip(model.entries, details, strict=True):
        if trained:
            found = detail.trained if detail else None
        else:
            found = model.results.get(entry, DISTRIBUTIONS, block_name(block))
        # Change is known for the block as a whole, so it is left out beside figures of some rows.
        weights = model.indexer.weights
        changes = (
            weights.changes(entry, other).get(block) for other in weights.earlier(entry) if not trained
        )
        if found:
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
