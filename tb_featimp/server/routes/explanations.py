"""Routes that run the model on rows: the user's, or else simulated ones."""

from tb_featimp.results.effects import Effects, Interactions, TwoWay
from tb_featimp.results.explanation import Beeswarm
from tb_featimp.results.prediction import Dependence, Form, Value, WhatIf
from tb_featimp.server.routes.parameters import NonNegativeInt, PageSize
from tb_featimp.service.live import Service
from tb_featimp.service.queries import data
from tb_featimp.service.views.replies import Reply


def form(service: Service, *, model: str, row: NonNegativeInt = 0) -> Reply[Form]:
    """Returns the model's inputs, filled in from one row."""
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
    """Returns the prediction for a row, with some of its values changed."""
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


def effects(
    service: Service,
    *,
    model: str,
    feature: str,
    step: int | None = None,
    output: NonNegativeInt = 0,
    over_training: bool = False,
) -> Reply[Effects]:
    """Returns a number's effect on the output over its likely range: at one step, or at several up to it."""
    return service.about(model, data.effect_curves, feature, step, output, over_training)


def interactions(
    service: Service, *, model: str, step: int | None = None, limit: PageSize = 200
) -> Reply[Interactions]:
    """Returns the pairs of features that act together, strongest first."""
    return service.about(model, data.interactions, step, limit, is_long=True)


def two_way(
    service: Service,
    *,
    model: str,
    across: str,
    down: str,
    step: int | None = None,
    output: NonNegativeInt = 0,
) -> Reply[TwoWay]:
    """Returns the mean output at pairs of two features' values."""
    return service.about(model, data.two_way, across, down, step, output)


def beeswarm(
    service: Service, *, model: str, step: int | None = None, output: NonNegativeInt = 0
) -> Reply[Beeswarm]:
    """Returns the strongest features' contributions in a sample of rows."""
    return service.about(model, data.beeswarm, step, output, is_long=True)


ROUTES = (form, whatif, dependence, effects, interactions, two_way, beeswarm)
