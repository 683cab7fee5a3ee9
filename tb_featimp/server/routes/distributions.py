"""Routes for weights and logged summaries."""

from tb_featimp.results.report import SummaryKind
from tb_featimp.results.statistics import Block
from tb_featimp.server.routes.parameters import Axis, NonNegativeInt
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.live import Service
from tb_featimp.service.queries import structure, summaries
from tb_featimp.service.queries.weights import weights_series
from tb_featimp.service.views.replies import Reply
from tb_featimp.service.views.weights import KernelMap, SummarySeries, Tag, WeightsSeries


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


ROUTES = (weights, kernel, tags, summary)
