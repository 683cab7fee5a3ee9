"""What the HTML report embeds."""

from dataclasses import dataclass

from tb_featimp.results.effects import EffectCurve
from tb_featimp.results.importance import Direction
from tb_featimp.results.report import Report
from tb_featimp.results.statistics import Block
from tb_featimp.service.views.importance import ImportanceSeries
from tb_featimp.service.views.models import ModelView
from tb_featimp.service.views.weights import WeightsSeries


@dataclass(frozen=True)
class FeatureWeights:
    feature: str
    block: Block
    series: WeightsSeries


@dataclass(frozen=True)
class Highlight:
    """Which way one of the strongest features moves the output."""

    feature: str
    direction: Direction | None
    curve: EffectCurve | None
    """Like `direction`, for a number."""
    highest: tuple[str, ...]
    lowest: tuple[str, ...]
    """With `highest`, the names of the common categories that move it most."""


@dataclass(frozen=True)
class ModelPage:
    """One model's charts in the HTML report, in the order of `Report.models`."""

    view: ModelView
    importance: ImportanceSeries
    weights: tuple[FeatureWeights, ...]
    highlights: tuple[Highlight, ...]
    """Empty for a model with several outputs, each of which goes its own way."""


@dataclass(frozen=True)
class HtmlReport:
    """What the self-contained HTML report embeds."""

    title: str
    report: Report
    pages: tuple[ModelPage, ...]
