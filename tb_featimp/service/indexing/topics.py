"""What is stored for a checkpoint. These types are a stored format: add fields only with a default."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from tb_featimp.diagnostics.scan import RowSample
from tb_featimp.results.importance import Finding, Ranking
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.report import Role, StepUnit
from tb_featimp.results.statistics import Block, Distribution
from tb_featimp.store.schema import weights_key
from tb_featimp.summaries.ours import LoggedPart

T = TypeVar("T")

# Raise one when its figures change, so that checkpoints on disk are read again.
_SCAN_VERSION, _SAMPLE_VERSION = 1, 1


@dataclass(frozen=True)
class Topic(Generic[T]):
    """One kind of result. A result holds a single value, or one for each block or variable."""

    name: str
    type: type[T]


@dataclass(frozen=True)
class TrainedRows:
    """The rows of a table that training looked up."""

    trained: Distribution | None = None
    trained_is_sample: bool = False


@dataclass(frozen=True)
class PartFacts:
    rows_seen: int | None
    effective_rank: float | None


@dataclass(frozen=True)
class FeatureFacts:
    parts: dict[str, tuple[PartFacts, ...]]
    """By feature, in the model's order."""


@dataclass(frozen=True)
class Findings:
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class VariableOutline:
    shape: tuple[int, ...]
    dtype: str
    role: Role
    explanation: str
    slot_of: str | None = None
    counts_updates: bool = False
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    """As much of a model's description as it takes to show its history with no files left."""

    features: tuple[tuple[str, tuple[LoggedPart, ...]], ...]
    variables: dict[str, VariableOutline]
    source: str
    unit: StepUnit | None
    """None where the checkpoints have no step."""
    counts_saves: bool


DISTRIBUTIONS = Topic("distribution", Distribution)
SAMPLES = Topic("sample", RowSample)
TRAINED_ROWS = Topic("trained rows", TrainedRows)
FACTS = Topic("facts", FeatureFacts)
FINDINGS = Topic("findings", Findings)
OUTLINE = Topic("outline", Outline)


def ranking_topic(method: str) -> Topic[Ranking]:
    return Topic(f"ranking/{method}", Ranking)


def measurement_topic(rows_and_options: str) -> Topic[Measurement]:
    return Topic(f"measurement/{rows_and_options}", Measurement)


def scan_key(fingerprint: str) -> str:
    return weights_key(DISTRIBUTIONS.name, _SCAN_VERSION, fingerprint)


def samples_key(fingerprint: str) -> str:
    return weights_key(SAMPLES.name, _SAMPLE_VERSION, fingerprint)


def block_name(block: Block) -> str:
    rows = "" if block.rows is None else f"{block.rows[0]}:{block.rows[1]}"
    return f"{rows}{f'/{block.axis}' if block.axis else ''}@{block.variable}"


def sample_name(block: Block) -> str:
    """Names the sample of the block's variable, which is taken once for each axis that rows run along."""
    return block_name(Block(block.variable, axis=block.axis)) if block.axis else block.variable
