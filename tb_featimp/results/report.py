"""Everything that a logdir says about its models."""

from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.importance import Direction, Finding, Method, Trust
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.problems import Problem
from tb_featimp.results.statistics import Change, Histogram, Statistics

PartKind = Literal["embedding", "crossed", "bucketized", "one_hot", "numeric"]
Role = Literal["weight", "optimizer", "other"]
StepUnit = Literal["step", "epoch"]
SummaryKind = Literal["scalar", "histogram", "text", "image", "audio"]


@dataclass(frozen=True)
class Weights(Statistics):
    """A block of weights at one checkpoint."""

    histogram: Histogram | None
    since_previous: Change | None
    since_first: Change | None


@dataclass(frozen=True)
class VariableReport(Weights):
    """One tensor of a checkpoint. A tensor that holds no numbers has no figures."""

    shape: tuple[int, ...]
    dtype: str
    role: Role
    explanation: str
    slot_of: str | None
    """For an optimizer slot, the weight that it belongs to."""


@dataclass(frozen=True)
class PartReport:
    """One way in which a feature enters the network."""

    kind: PartKind
    kernel: str | None
    """The first dense kernel that it meets."""
    rows: tuple[int, int] | None
    """Its rows [start, stop) of that kernel; None where it owns none, as when all tokens share them."""
    table: str | None
    """Its embedding table or linear weights."""
    categories: int | None
    rows_seen: int | None
    """Rows that training looked up; None where the files cannot tell."""
    kernel_weights: Weights | None
    table_weights: Weights | None
    trained_weights: Weights | None
    """The table's looked-up rows alone."""
    effective_rank: float | None
    axis: int = 0
    """The kernel's input axis, along which `rows` run: 1 for a kernel stored as [units, inputs]."""


@dataclass(frozen=True)
class FeatureReport:
    """One input column, or a cross of several."""

    name: str
    importance: float | None
    share: float | None
    error: float | None
    basis: str
    trust: Trust
    per_output: tuple[float | None, ...] | None
    history: tuple[float | None, ...]
    """Its importance at each of the model's `steps`."""
    parameters: int
    parts: tuple[PartReport, ...]
    direction: Direction | None = None
    """Which way the output moves as it rises. None for what is no number, and where that is unknown."""
    directions: tuple[Direction | None, ...] | None = None
    """In its place, one for each class or output, where there are several."""


@dataclass(frozen=True)
class GroupReport:
    """Features that move together, scored as one. Alone, each may look far larger than it is."""

    name: str
    members: tuple[str, ...]
    importance: float | None
    error: float | None
    basis: str
    trust: Trust


@dataclass(frozen=True)
class ModelReport(Drawn):
    """A series of checkpoints of one network. Figures are of the newest on disk."""

    name: str
    checkpoint: str
    steps: tuple[int, ...]
    step_unit: StepUnit
    restarts: tuple[int, ...]
    """Steps from which training was resumed."""
    runs: tuple[str, ...]
    source: str
    """Where the names and rows of the features come from."""
    method: Method
    trust: Trust
    outputs: tuple[str, ...]
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]
    features: tuple[FeatureReport, ...]
    """Most important first."""
    variables: dict[str, VariableReport]
    groups: tuple[GroupReport, ...] = ()
    step: int | None = None
    """That of `checkpoint`. It is the last of `steps` unless later checkpoints have been deleted."""
    measurement: Measurement | None = None
    """Importance on the rows of data, where those were given. `findings` then holds its findings too."""


@dataclass(frozen=True)
class SummaryReport:
    """One tag of one run."""

    kind: SummaryKind
    kinds: tuple[SummaryKind, ...]
    """Every kind logged under the tag; `kind` is the first."""
    feature: str | None


@dataclass(frozen=True)
class Report(Drawn):
    """What `tb_featimp.report` returns and `tb-featimp report --format json` prints."""

    models: tuple[ModelReport, ...]
    summaries: dict[str, dict[str, SummaryReport]]
    """By run and tag."""
    logged: dict[str, Measurement]
    """By run, the newest importance that the training callback wrote."""
    problems: tuple[Problem, ...]
