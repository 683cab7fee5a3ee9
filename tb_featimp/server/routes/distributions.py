"""Routes for weights and logged summaries."""

from typing import Annotated

from msgspec import Meta

from tb_featimp.results.report import StepUnit, SummaryKind
from tb_featimp.results.statistics import Block
from tb_featimp.server.routes.parameters import Axis, NonNegativeInt
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.live import Service
from tb_featimp.service.queries import structure, summaries
from tb_featimp.service.queries.bins import finer_histograms
from tb_featimp.service.queries.weights import weights_series
from tb_featimp.service.views.replies import Reply
from tb_featimp.service.views.weights import FinerHistogram, KernelMap, SummarySeries, Tag, WeightsSeries

Edges = Annotated[tuple[float, ...], Meta(max_length=1000)]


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


def bins(
    service: Service,
    *,
    model: str,
    variable: str,
    edges: Edges,
    rows: tuple[NonNegativeInt, NonNegativeInt] | None = None,
    axis: Axis = 0,
    trained: bool = False,
    step: int | None = None,
) -> Reply[tuple[FinerHistogram, ...]]:
    """Returns the same histograms split at `edges`, at one step or all, where the values are at hand."""
    block = Block(variable, rows, axis)
    return service.about(model, finer_histograms, block, trained, edges, step, goal=Goal(), is_long=True)


def kernel(
    service: Service, *, model: str, variable: str, step: int | None = None, axis: Axis = 0
) -> Reply[KernelMap]:
    """Returns a kernel's values, for a heat map whose rows run along `axis`."""
    return service.about(model, structure.kernel_map, variable, step, axis)


def tags(
    service: Service, *, model: str | None = None, unit: StepUnit | None = None
) -> Reply[tuple[Tag, ...]]:
    """Returns the summaries of a model's runs, or of all runs for an axis in `unit`."""
    if model:
        return service.about(model, summaries.model_tags)
    return service.about_runs(summaries.all_tags, unit)


def summary(
    service: Service,
    *,
    run: str,
    tag: str,
    kind: SummaryKind,
    model: str | None = None,
    unit: StepUnit | None = None,
    step: float | None = None,
) -> Reply[SummarySeries]:
    """Returns one summary on a model's axis, in `unit` or as logged; with `step`, its value by then."""
    if model:
        return service.about(model, summaries.model_series, run, tag, kind, step)
    return service.about_runs(summaries.run_series, run, tag, kind, unit, step)


ROUTES = (weights, bins, kernel, tags, summary)
