"""The tab, as TensorBoard sees it."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from tensorboard.plugins import base_plugin
from werkzeug import Request

from tb_featimp.server.http import Content, JsonRoute, application, compressed, parse_query
from tb_featimp.server.loader import FLAG_PREFIX
from tb_featimp.server.routes import ROUTES
from tb_featimp.service.activity import Activity
from tb_featimp.service.bundle import read_bundle
from tb_featimp.service.catalog import Root
from tb_featimp.service.flags import options_from
from tb_featimp.service.live import Service
from tb_featimp.service.queries.summaries import blob
from tb_featimp.service.workspace import Workspace
from tb_featimp.summaries import PLUGIN_NAME
from tb_featimp.summaries.provider import Provider

_URL = re.compile(r"[a-zA-Z][0-9a-zA-Z.+-]*://")


class FeatureImportancePlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = PLUGIN_NAME

    def __init__(self, context: Any) -> None:
        roots = parse_roots(context.logdir, context.flags.logdir_spec)
        provider = Provider(context.data_provider) if context.data_provider else None
        self._service = Service(Workspace(roots, options_from(context.flags, FLAG_PREFIX), provider))
        self._activity = Activity(self._service.workspace.roots)
        if getattr(context.flags, f"{FLAG_PREFIX}watch", False):
            self._service.follow()

    def frontend_metadata(self) -> Any:
        return base_plugin.FrontendMetadata(es_module_path="/index.js", tab_name="Feature Importance")

    def data_plugin_names(self) -> tuple[str, ...]:
        """Names histograms too, since those are enough for the tab to have something to show."""
        return PLUGIN_NAME, "histograms"

    def is_active(self) -> bool:
        return self._activity.has_checkpoints()

    def get_plugin_apps(self) -> dict[str, Callable[..., Any]]:
        handlers: dict[str, Callable[[Request], Content]] = {
            **{f"/{route.__name__}": JsonRoute(route, self._service) for route in ROUTES},
            "/index.js": lambda _: _script(),
            "/blob": self._blob,
        }
        return {path: application(handler) for path, handler in handlers.items()}

    def _blob(self, request: Request) -> Content:
        return Content(*blob(self._service.workspace.summaries, **parse_query(blob, request)))


@cache
def _script() -> Content:
    return compressed(read_bundle().encode(), "text/javascript")


def parse_roots(logdir: str | None, logdir_spec: str | None) -> list[Root]:
    """Splits the spec into `path` or `name:path`. A colon in a URL or an absolute path is the path's."""
    if not logdir_spec:
        return [Root(logdir)] if logdir else []
    roots = []
    for entry in logdir_spec.split(","):
        name, colon, path = entry.partition(":")
        is_named = colon and not (_URL.match(entry) or entry.startswith("/") or os.path.splitdrive(entry)[0])
        roots.append(Root(path, name) if is_named else Root(entry))
    return roots
