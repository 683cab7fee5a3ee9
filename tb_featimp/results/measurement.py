"""Importance measured on rows of data."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["regression", "binary", "multiclass"]

DEFAULT_REPEATS = 5


@dataclass(frozen=True)
class MeasuredFeature:
    """What shuffling one feature, or one group together, does. Loss figures are None with no label."""

    name: str
    output_shift: float | None
    """RMS change of the raw output."""
    output_shift_error: float | None
    loss_increase: float | None
    loss_increase_error: float | None
    noise_floor: float | None
    """A loss increase below this could be chance."""
    verdict: Literal["useful", "not_useful", "memorised", "constant", "unknown"]
    train_loss_increase: float | None = None
    """The same on training rows; far above `loss_increase`, it marks a memorised feature."""
    columns: tuple[str, ...] = ()
    """A group's members."""
    correlated_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class DropAdvice:
    """Features that could go."""

    features: tuple[str, ...]
    parameters_saved: int
    message: str


@dataclass(frozen=True)
class Measurement:
    """Permutation importance at one checkpoint."""

    checkpoint: str | None
    step: int | None
    rows: int
    repeats: int
    task: Task | None
    loss: str | None
    baseline_loss: float | None
    features: tuple[MeasuredFeature, ...]
    """Most important first."""
    groups: tuple[MeasuredFeature, ...] = ()
    advice: DropAdvice | None = None
    notes: tuple[str, ...] = ()
