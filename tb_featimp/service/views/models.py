"""The logdir's models, with their steps, features and variables."""

from dataclasses import dataclass

from tb_featimp.results.importance import Method
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import PartKind, Role, StepUnit
from tb_featimp.results.statistics import Block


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
    name: str
    """What its author calls it, such as "hidden/kernel" for the key "layers/dense/vars/0"."""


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
    refusal: str | None = None
    """Why its outputs cannot be computed."""
