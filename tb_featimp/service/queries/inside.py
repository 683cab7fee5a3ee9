"""The inside of one feature at one checkpoint, read from its files on demand."""

from tb_featimp.attribution.categories import CategoryTable
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.diagnostics import geometry as embedding
from tb_featimp.errors import UsageError
from tb_featimp.results.categories import (
    CategoryOrder,
    CategoryPage,
    Geometry,
    Neighbour,
    PartDetail,
)
from tb_featimp.service.entries import files_of
from tb_featimp.service.model import Model


def open_reader(model: Model, step: int | None) -> Reader:
    """Returns a reader that stays open while the model keeps it, for the next request."""
    entry = model.entry(step)
    return model.keep(("reader", entry.fingerprint), lambda: open_checkpoint(files_of(entry)))


def categories(
    model: Model,
    name: str,
    number: int,
    step: int | None,
    output: int,
    search: str,
    order: CategoryOrder,
    offset: int,
    limit: int,
    rare_last: bool = True,
) -> CategoryPage:
    feature, part = model.part(name, number)
    if part.categories is None:
        raise UsageError(f"This part of {name} is a number, so it has no categories.")
    reader = open_reader(model, step)
    table = model.keep(
        ("categories", reader, part, output),
        lambda: CategoryTable(model.description, reader, model.indexer.inputs(), feature, part, output),
    )
    return table.page(search, order, offset, limit, rare_last)


def geometry(model: Model, name: str, number: int, step: int | None) -> Geometry:
    _, part = model.part(name, number)
    return embedding.geometry(open_reader(model, step), part, model.indexer.inputs().usage(part))


def neighbours(model: Model, name: str, number: int, step: int | None, row: int) -> tuple[Neighbour, ...]:
    _, part = model.part(name, number)
    if part.categories is not None and row >= part.categories:
        raise UsageError(f"The table of {name} has {part.categories:,} rows, so there is no row {row}.")
    return embedding.neighbours(open_reader(model, step), part, model.indexer.inputs().usage(part), row)


def part_details(
    model: Model, name: str, step: int | None, output: int, search: str, order: CategoryOrder, limit: int
) -> tuple[PartDetail, ...]:
    parts = []
    for number, part in enumerate(model.feature(name).parts):
        if part.categories is not None:
            page = categories(model, name, number, step, output, search, order, 0, limit)
            shape = (
                geometry(model, name, number, step)
                if embedding.has_vectors(open_reader(model, step), part)
                else None
            )
            near = (
                neighbours(model, name, number, step, page.categories[0].row)
                if shape and page.categories
                else ()
            )
            parts.append(PartDetail(part.kind, part.table, page, shape, near))
    return tuple(parts)
