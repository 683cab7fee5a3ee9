"""The JSON routes. A function's name is its path, and its keyword arguments are the query parameters."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from tb_featimp.limits import MAX_PAGE_ROWS, MAX_TENSOR_RANK
from tb_featimp.results.categories import CategoryOrder, CategoryPage, Geometry, Neighbour
from tb_featimp.results.importance import Finding
from tb_featimp.results.prediction import Dependence, Form, Value, WhatIf
from tb_featimp.results.report import SummaryKind
from tb_featimp.results.statistics import Block
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.live import Service
from tb_featimp.service.queries import data, inside, structure, summaries
from tb_featimp.service.queries import importance as ranking
from tb_featimp.service.queries.weights import weights_series
from tb_featimp.service.views import (
    ImportanceSeries,
    KernelMap,
    Measurements,
    ModelView,
    Overview,
    Reply,
    SummarySeries,
    Tag,
    WeightsSeries,
)

NonNegativeInt = Annotated[int, Meta(ge=0, lt=2**62)]
Axis = Annotated[int, Meta(ge=0, lt=MAX_TENSOR_RANK)]
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE_ROWS)]


def overview(service: Service) -> Reply[Overview]:
    """Returns the models, runs and problems of the logdir."""
    return service.overview()


def model(service: Service, *, model: str) -> Reply[ModelView]:
    """Returns a model's steps, features and variables."""
    return service.about(model, structure.model_view, goal=Goal())


def importance(
    service: Service, *, model: str, method: str | None = None, output: NonNegativeInt | None = None
) -> Reply[ImportanceSeries]:
    """Returns every feature's importance over steps: overall, or for one class or output."""
    return service.about(model, ranking.importance_series, method, output, goal=Goal.of(method))


def findings(service: Service, *, model: str) -> Reply[tuple[Finding, ...]]:
    """Returns what the model's owner should know, most serious first."""
    return service.about(model, ranking.findings, goal=Goal())


def weights(
    service: Service,
    *,
    model: str,
    variable: str,
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None,
    axis: Axis = 0,
    trained: bool = False,
) -> Reply[WeightsSeries]:
    """Returns distributions over steps of a variable, a feature's rows of it, or its trained rows."""
    return service.about(model, weights_series, Block(variable, rows, axis), trained, goal=Goal())


def kernel(
    service: Service, *, model: str, variable: str, step: int | None = None, axis: Axis = 0
) -> Reply[KernelMap]:
    """Returns a kernel's values, for a heat map whose rows run along `axis`."""
    return service.about(model, structure.kernel_map, variable, step, axis)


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
) -> Reply[CategoryPage]:
    """Returns a page of a feature's categories with their effects."""
    return service.about(model, inside.categories, feature, part, step, output, search, order, offset, limit)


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


def tags(service: Service, *, model: str | None = None) -> Reply[tuple[Tag, ...]]:
    """Returns the summaries of a model's runs, or of all runs."""
    return service.about(model, summaries.model_tags) if model else service.about_runs(summaries.all_tags)


def summary(
    service: Service, *, run: str, tag: str, kind: SummaryKind, model: str | None = None
) -> Reply[SummarySeries]:
    """Returns one summary over steps."""
    if model:
        return service.about(model, summaries.model_series, run, tag, kind)
    return service.about_runs(summaries.series, run, tag, kind)


def measurements(service: Service, *, model: str) -> Reply[Measurements]:
    """Returns permutation importance at each step."""
    return service.measurements(model)


def form(service: Service, *, model: str, row: NonNegativeInt = 0) -> Reply[Form]:
    """Returns the model's inputs, filled in from one row of the data."""
    return service.about(model, data.form, row)


def whatif(
    service: Service,
    *,
    model: str,
    row: NonNegativeInt = 0,
    changes: dict[str, Value] | None = None,
    step: int | None = None,
    output: NonNegativeInt | None = None,
) -> Reply[WhatIf]:
    """Returns the prediction for a row of the data, with some of its values changed."""
    return service.about(model, data.what_if, row, changes or {}, step, output)


def dependence(
    service: Service,
    *,
    model: str,
    column: str,
    row: NonNegativeInt = 0,
    changes: dict[str, Value] | None = None,
    step: int | None = None,
    output: NonNegativeInt = 0,
) -> Reply[Dependence]:
    """Returns the output as one column varies, for that row and for the sample."""
    return service.about(model, data.dependence, column, row, changes or {}, step, output)


ROUTES: tuple[Callable[..., Reply[Any]], ...] = (
    overview,
    model,
    importance,
    findings,
    weights,
    kernel,
    categories,
    geometry,
    neighbours,
    tags,
    summary,
    measurements,
    form,
    whatif,
    dependence,
)
