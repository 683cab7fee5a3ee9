"""The JSON routes. A function's name is its path, and its keyword arguments are the query parameters."""

from collections.abc import Callable
from typing import Any

from tb_featimp.server.routes import distributions, explanations, features, models
from tb_featimp.service.views.replies import Reply

ROUTES: tuple[Callable[..., Reply[Any]], ...] = (
    *models.ROUTES,
    *distributions.ROUTES,
    *features.ROUTES,
    *explanations.ROUTES,
)
