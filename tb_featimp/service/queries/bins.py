"""Exact counts of a block of weights between any edges, for a chart whose bins are not the stored ones."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan import Refinement
from tb_featimp.results.statistics import Block
from tb_featimp.service.entries import Entry, FilesGoneError, files_of, reading
from tb_featimp.service.indexing.tables import trained_values
from tb_featimp.service.indexing.topics import SAMPLES, sample_name
from tb_featimp.service.jobs import stop_if_unwanted
from tb_featimp.service.model import Model
from tb_featimp.service.queries.weights import known_block, stored_distributions
from tb_featimp.service.views.weights import FinerHistogram


def finer_histograms(
    model: Model, block: Block, trained: bool, edges: Sequence[float], step: int | None
) -> tuple[FinerHistogram, ...]:
    """Returns the histogram of one checkpoint or of all, split at `edges`, where the values are at hand."""
    block, wanted = known_block(model, block), None if step is None else model.entry(step)
    stored, trained = stored_distributions(model, block, trained)
    found = []
    for entry, distribution in stored.items():
        if wanted not in (None, entry) or not distribution.histogram.counts:
            continue
        stop_if_unwanted()
        refinement = Refinement(distribution.histogram, edges)
        with suppress(FilesGoneError):
            (_visit_trained if trained else _visit)(model, entry, block, refinement.add)
        # The rows that count as trained may have changed since the figures were stored.
        if sum((histogram := refinement.histogram()).counts) == sum(distribution.histogram.counts):
            found.append(FinerHistogram(entry.step, histogram))
    return tuple(found)


def _visit(model: Model, entry: Entry, block: Block, visit: Callable[[Array], None]) -> None:
    """Visits a small block in the store, which keeps it whole, and streams a large one from its file."""
    sample = model.results.get(entry, SAMPLES, sample_name(block))
    if sample and sample.values.shape == (sample.rows, sample.width):
        visit(sample.values[slice(*block.rows or (None,))])
        return

    def visit_while_wanted(_: int, chunk: Array) -> None:
        stop_if_unwanted()
        visit(chunk)

    with reading(files_of(entry)) as checkpoint:
        reader = checkpoint.along(block.axis)
        rows = block.rows or (0, reader.tensors[block.variable].rows)
        reader.stream(block.variable, *rows, visit_while_wanted)


def _visit_trained(model: Model, entry: Entry, block: Block, visit: Callable[[Array], None]) -> None:
    with model.indexer.weights.open(entry) as reader:
        for _, values, _ in trained_values(model.description, reader, model.indexer.inputs(), {block}):
            visit(values)
