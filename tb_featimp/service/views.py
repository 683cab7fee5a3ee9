"""What the tab is sent. `tools/generate_api_types.py` turns these into the front end's types."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from tb_featimp.results.importance import Method, Trust
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import PartKind, Report, Role, StepUnit, SummaryKind
from tb_featimp.results.statistics import Block, Change, Histogram, Statistics

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    done: float
    """May hold a fraction, while a large checkpoint is being read."""
    total: int
    message: str


@dataclass(frozen=True)
class Reply(Generic[T]):
    """While "pending", `data` holds what is known so far, if anything, and the client asks again."""

    status: Literal["ready", "pending"]
    data: T | None
    progress: Progress | None = None


@dataclass(frozen=True)
class ModelEntry:
    id: str
    name: str
    checkpoints: int
    runs: tuple[str, ...]


@dataclass(frozen=True)
class Overview:
    """The logdir as a whole."""

    models: tuple[ModelEntry, ...]
    """Most recently written first."""
    runs: tuple[str, ...]
    problems: tuple[Problem, ...]
    has_data: bool
    """Whether rows of data were given, so that measuring and what-if work."""
    revision: int = 0
    """Changes when the files do, after which other answers are worth asking for again."""


@dataclass(frozen=True)
class Point:
    """One position on a model's step axis."""

    step: int
    checkpoint: str | None
    """None for a point that only the training callback logged."""
    on_disk: bool
    """False once the files are gone; categories, geometry, the kernel map and what-if need them."""


@dataclass(frozen=True)
class PartView:
    kind: PartKind
    kernel: Block | None
    table: Block | None
    categories: int | None
    rows_seen: int | None
    shared_with: tuple[str, ...]
    """Other features that use the same table."""


@dataclass(frozen=True)
class FeatureView:
    name: str
    parameters: int
    parts: tuple[PartView, ...]


@dataclass(frozen=True)
class VariableView:
    key: str
    shape: tuple[int, ...]
    dtype: str
    role: Role
    explanation: str
    slot_of: str | None
    numeric: bool


@dataclass(frozen=True)
class ModelView:
    id: str
    name: str
    step_unit: StepUnit
    points: tuple[Point, ...]
    numbered: bool
    """False for a lone checkpoint that records no step; its point stands at the last logged step."""
    restarts: tuple[int, ...]
    """Steps from which training was resumed."""
    runs: tuple[str, ...]
    source: str
    notes: tuple[str, ...]
    methods: tuple[Method, ...]
    """The first is the default."""
    features: tuple[FeatureView, ...]
    variables: tuple[VariableView, ...]


@dataclass(frozen=True)
class FeatureSeries:
    """One value for each of the series' steps."""

    name: str
    values: tuple[float | None, ...]
    errors: tuple[float | None, ...] | None
    basis: str
    trust: Trust
    members: tuple[str, ...] = ()
    """Those of a group."""


@dataclass(frozen=True)
class ImportanceSeries:
    """Every feature at every step scored so far, so that the slider needs no further request."""

    method: Method
    steps: tuple[int, ...]
    features: tuple[FeatureSeries, ...]
    trust: tuple[Trust, ...]
    notes: tuple[tuple[str, ...], ...]
    """Like `trust`, one entry per step."""
    outputs: tuple[str, ...]
    """Classes or outputs that can be asked for one by one."""
    groups: tuple[FeatureSeries, ...] = ()
    """The features that are tied at the newest step, scored as one."""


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


@dataclass(frozen=True)
class SummaryPoint:
    """Only the field for the tag's kind is set. A scalar that is not finite is None."""

    step: float
    """On the model's axis, where a model was named."""
    scalar: float | None = None
    histogram: Histogram | None = None
    html: str | None = None
    """Markdown, rendered and sanitised."""
    blobs: tuple[str, ...] = ()
    """Keys of images or audio clips, for the `blob` route."""


@dataclass(frozen=True)
class SummarySeries:
    points: tuple[SummaryPoint, ...]
    restarts: tuple[float, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Measurements:
    """Measured importance at each step, from the given data or else from the training callback."""

    source: Literal["data", "callback"] | None
    measurements: tuple[Measurement, ...]
    notes: tuple[str, ...] = ()
    """Which steps have none, and why."""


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
