"""What the user supplies besides the logdir."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from tb_featimp.errors import UsageError
from tb_featimp.results.measurement import DEFAULT_REPEATS, DEFAULT_TOLERANCE, RowForm, Task

NO_PREPROCESSOR = "none"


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
    form: RowForm | None = None
    """Whether the rows still need the model's preprocessor. By default their values tell."""

    def __post_init__(self) -> None:
        if self.form not in (None, *get_args(RowForm)):
            raise UsageError(f"rows must be 'raw' or 'prepared', not {self.form!r}.")


@dataclass(frozen=True)
class Options:
    features: str | None = None
    dataset: str | None = None
    vocabularies: str | None = None
    cache: str | None = None
    data: DataOptions | None = None
    preprocessors: tuple[str, ...] = ()
    """Files, each with an optional `#key`, or `NO_PREPROCESSOR`."""
    checkpoints: tuple[str, ...] = ()
    """Folders or files outside the logdir."""
