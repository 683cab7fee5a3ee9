"""Routes for the models of a logdir and their rankings."""

from tb_featimp.diagnostics.comparison.changes import compare
from tb_featimp.results.comparison import ComparedFigure, Comparison
from tb_featimp.results.importance import Finding
from tb_featimp.server.routes.parameters import NonNegativeInt
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.live import Service
from tb_featimp.service.queries import importance as ranking
from tb_featimp.service.queries import structure
from tb_featimp.service.queries.sides import estimated_side
from tb_featimp.service.views.importance import ImportanceSeries, Measurements
from tb_featimp.service.views.models import ModelView, Overview
from tb_featimp.service.views.replies import Reply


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


def comparison(
    service: Service,
    *,
    model: str,
    against: str,
    step: int | None = None,
    against_step: int | None = None,
    method: str | None = None,
    output: NonNegativeInt | None = None,
    by: ComparedFigure = "importance",
) -> Reply[Comparison]:
    """Returns what changed from another step or model to this one."""
    before, after = (
        service.about(name, estimated_side, method, at, model == against, goal=Goal.of(method))
        for name, at in ((against, against_step), (model, step))
    )
    progress = after.progress or before.progress
    if progress or not before.data or not after.data:
        return Reply("pending", None, progress)
    return Reply("ready", compare(before.data, after.data, by, output))


def findings(service: Service, *, model: str) -> Reply[tuple[Finding, ...]]:
    """Returns what the model's owner should know, most serious first."""
    return service.about(model, ranking.findings, goal=Goal())


def measurements(service: Service, *, model: str) -> Reply[Measurements]:
    """Returns permutation importance at each step."""
    return service.measurements(model)


ROUTES = (overview, model, importance, comparison, findings, measurements)
