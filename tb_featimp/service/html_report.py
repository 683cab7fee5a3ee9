"""The report as one self-contained page: the tab's own bundle, with its data inside."""

import base64
import hashlib
import html

from tb_featimp.results.categories import CategoryOrder
from tb_featimp.results.encoding import to_json
from tb_featimp.results.report import ModelReport, Report
from tb_featimp.service.bundle import read_bundle
from tb_featimp.service.model import Model
from tb_featimp.service.queries.data import effect_curves
from tb_featimp.service.queries.importance import importance_series
from tb_featimp.service.queries.inside import categories
from tb_featimp.service.queries.structure import model_view
from tb_featimp.service.queries.weights import weights_series
from tb_featimp.service.views.report import FeatureWeights, Highlight, HtmlReport, ModelPage
from tb_featimp.service.workspace import Workspace

_FEATURES_WITH_HISTOGRAMS = 24  # Each adds a histogram for every step to a file that should fit in a mail.
_FEATURES_WITH_EFFECTS = 12
_CATEGORIES_NAMED = 2  # At either end.

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';
  script-src 'sha256-{script_hash}'; style-src 'unsafe-inline'; img-src data: blob:">
<title>Feature importance: {title}</title>
</head>
<body>
<noscript>This report draws its charts with JavaScript. It makes no requests.</noscript>
<script type="application/json" id="featimp-report">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def html_report(workspace: Workspace, report: Report, title: str) -> str:
    pages = tuple(_page(workspace.model(model.name), model) for model in report.models)
    # With no "<" in the data, no name can end the element that holds it.
    data = to_json(HtmlReport(title, report, pages)).decode().replace("<", "\\u003c")
    script = read_bundle()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _PAGE.format(title=html.escape(title), data=data, script=script, script_hash=script_hash)


def _page(model: Model, report: ModelReport) -> ModelPage:
    weights = tuple(
        FeatureWeights(feature.name, block, weights_series(model, block, trained=block.rows is None))
        for feature in report.features[:_FEATURES_WITH_HISTOGRAMS]
        for block in model.description.blocks(model.feature(feature.name))[:1]
    )
    shown = [] if report.outputs or model.newest.checkpoint is None else _strongest(report)
    highlights = tuple(_highlight(model, report, name) for name in shown)
    return ModelPage(model_view(model), importance_series(model, report.method.name), weights, highlights)


def _strongest(report: ModelReport) -> list[str]:
    """Returns the top features by the estimate and by any measurement."""
    names = [feature.name for feature in report.features]
    measured = report.measurement.features if report.measurement else ()
    by_shift = [feature.name for feature in sorted(measured, key=lambda f: -(f.output_shift or 0))]
    top = [*names[:_FEATURES_WITH_EFFECTS], *by_shift[:_FEATURES_WITH_EFFECTS]]
    return [name for name in names if name in top]


def _highlight(model: Model, report: ModelReport, name: str) -> Highlight:
    parts, is_unfit = model.feature(name).parts, model.files.options.data and not report.measurement
    if not is_unfit and (curves := effect_curves(model, name, None, 0, over_training=False).curves):
        return Highlight(name, curves[0].direction, curves[0], (), ())
    direction = next(feature.direction for feature in report.features if feature.name == name)

    def extremes(order: CategoryOrder, sign: int) -> tuple[str, ...]:
        named = [number for number, part in enumerate(parts) if part.categories and part.labels]
        page = (
            categories(model, name, named[0], None, 0, "", order, 0, _CATEGORIES_NAMED).categories
            if named
            else ()
        )
        return tuple(
            c.label
            for c in page
            if c.label and c.state not in ("rare", "untrained") and sign * (c.effect or 0) > 0
        )

    return Highlight(name, direction, None, extremes("positive", 1), extremes("negative", -1))
