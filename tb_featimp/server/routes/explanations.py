"""Routes that run the model on rows."""

from tb_featimp.results.prediction import Dependence, Form, Value, WhatIf
from tb_featimp.server.routes.parameters import NonNegativeInt
from tb_featimp.service.live import Service
from tb_featimp.service.queries import data
from tb_featimp.service.views.replies import Reply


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


ROUTES = (form, whatif, dependence)
