"""Weights and logged summaries over steps."""

from dataclasses import dataclass

from tb_featimp.results.report import SummaryKind
from tb_featimp.results.statistics import Change, Histogram, Statistics


@dataclass(frozen=True)
class WeightsPoint:
    step: float
    """On the model's axis; a logged histogram may fall between two epochs."""
    histogram: Histogram
    non_finite: int
    statistics: Statistics | None
    """None for a logged histogram."""
    since_previous: Change | None = None
    since_first: Change | None = None


@dataclass(frozen=True)
class WeightsSeries:
    """A block of weights over training: its checkpoints, and logged histograms between them."""

    points: tuple[WeightsPoint, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FinerHistogram:
    """A checkpoint's stored histogram, with its bins split at further edges."""

    step: int
    histogram: Histogram


@dataclass(frozen=True)
class KernelMap:
    """A kernel as a heat map. A large one is shrunk: each cell keeps its block's largest magnitude."""

    shape: tuple[int, int]
    cells: tuple[tuple[float | None, ...], ...]


@dataclass(frozen=True)
class Tag:
    run: str
    tag: str
    kind: SummaryKind
    feature: str | None
    aligned: bool = True
    """False where the files do not tell how its steps line up with the model's, so they stay as logged."""


@dataclass(frozen=True)
class SummaryPoint:
    """Only the field for the tag's kind is set. A scalar that is not finite is None."""

    step: float
    """On the model's axis, where a model was named."""
    logged_step: int
    """As TensorBoard's own tabs show it."""
    scalar: float | None = None
    histogram: Histogram | None = None
    html: str | None = None
    """Markdown, rendered and sanitised."""
    blobs: tuple[str, ...] = ()
    """Keys of images or audio clips, for the `blob` route."""


@dataclass(frozen=True)
class SummarySeries:
    points: tuple[SummaryPoint, ...]
    """Spread over the whole series, if it is long."""
    restarts: tuple[float, ...]
    notes: tuple[str, ...]
    steps: tuple[float, ...] = ()
    """Every step that was logged, up to a number that no slider could tell apart."""
