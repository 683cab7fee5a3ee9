"""The report as one self-contained page: the tab's own bundle, with its data inside."""

import base64
import hashlib
import html

from tb_featimp.results.encoding import to_json
from tb_featimp.results.report import ModelReport, Report
from tb_featimp.service.bundle import read_bundle
from tb_featimp.service.model import Model
from tb_featimp.service.queries.importance import importance_series
from tb_featimp.service.queries.structure import model_view
from tb_featimp.service.queries.weights import weights_series
from tb_featimp.service.views.report import FeatureWeights, HtmlReport, ModelPage
from tb_featimp.service.workspace import Workspace

_FEATURES_WITH_HISTOGRAMS = 24  # Each adds a histogram for every step to a file that should fit in a mail.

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
    return ModelPage(model_view(model), importance_series(model, report.method.name), weights)
