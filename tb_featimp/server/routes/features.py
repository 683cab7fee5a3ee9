"""Routes for the inside of one feature."""

from tb_featimp.results.categories import CategoryOrder, CategoryPage, Geometry, Neighbour
from tb_featimp.server.routes.parameters import NonNegativeInt, PageSize
from tb_featimp.service.live import Service
from tb_featimp.service.queries import inside
from tb_featimp.service.views.replies import Reply


def categories(
    service: Service,
    *,
    model: str,
    feature: str,
    part: NonNegativeInt = 0,
    step: int | None = None,
    output: NonNegativeInt = 0,
    search: str = "",
    order: CategoryOrder = "effect",
    offset: NonNegativeInt = 0,
    limit: PageSize = 50,
    rare_last: bool = True,
) -> Reply[CategoryPage]:
    """Returns a page of a feature's categories with their effects."""
    return service.about(
        model, inside.categories, feature, part, step, output, search, order, offset, limit, rare_last
    )


def geometry(
    service: Service, *, model: str, feature: str, part: NonNegativeInt = 0, step: int | None = None
) -> Reply[Geometry]:
    """Returns an embedding's spectrum, effective rank and 2-D projection."""
    return service.about(model, inside.geometry, feature, part, step)


def neighbours(
    service: Service,
    *,
    model: str,
    feature: str,
    row: NonNegativeInt,
    part: NonNegativeInt = 0,
    step: int | None = None,
) -> Reply[tuple[Neighbour, ...]]:
    """Returns the categories nearest to one row of an embedding."""
    return service.about(model, inside.neighbours, feature, part, step, row)


ROUTES = (categories, geometry, neighbours)
