"""What the HTML report embeds."""

from dataclasses import dataclass

from tb_featimp.results.report import Report
from tb_featimp.results.statistics import Block
from tb_featimp.service.views.importance import ImportanceSeries
from tb_featimp.service.views.models import (
    ModelView,
)
from tb_featimp.service.views.weights import (
    WeightsSeries,
)


@dataclass(frozen=True)
class FeatureWeights:
    feature: str
    block: Block
    series: WeightsSeries


@dataclass(frozen=True)
class ModelPage:
    """One model's charts in the HTML report, in the order of `Report.models`."""

    view: ModelView
    importance: ImportanceSeries
    weights: tuple[FeatureWeights, ...]


@dataclass(frozen=True)
class HtmlReport:
    """What the self-contained HTML report embeds."""

    title: str
    report: Report
    pages: tuple[ModelPage, ...]
