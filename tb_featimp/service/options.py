"""What the user supplies besides the logdir."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, Task


@dataclass(frozen=True)
class DataOptions:
    """Rows to run the model on. Without these, nothing runs it on data."""

    rows: object
    """A path, or anything else that `read_table` takes."""
    label: str | None = None
    train_rows: object = None
    task: Task | None = None
    loss: str | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    repeats: int = DEFAULT_REPEATS
    sample_weight: str | None = None
    tolerance: float = DEFAULT_TOLERANCE


@dataclass(frozen=True)
class Options:
    features: str | None = None
    dataset: str | None = None
    vocabularies: str | None = None
    cache: str | None = None
    data: DataOptions | None = None
