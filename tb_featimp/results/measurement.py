"""Importance measured on rows of data."""

from dataclasses import dataclass, field
from typing import Literal

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.importance import Direction, Finding

Task = Literal["regression", "binary", "multiclass"]
Verdict = Literal["useful", "not_useful", "memorised", "constant", "unknown"]
RowForm = Literal["raw", "prepared"]

DEFAULT_REPEATS = 5  # As in scikit-learn's `permutation_importance`.
DEFAULT_TOLERANCE = 0.01
"""The harm that counts as none, as a share of what the model gains over a constant guess."""


@dataclass(frozen=True)
class ConditionalEffect:
    """What a feature adds given the others: it is shuffled only among rows that are alike in those."""

    given: tuple[str, ...]
    output_shift: float | None
    output_shift_error: float | None
    loss_increase: float | None
    loss_increase_error: float | None
    verdict: Verdict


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
    verdict: Verdict
    train_loss_increase: float | None = None
    """The same on training rows; far above `loss_increase`, it marks a memorised feature."""
    columns: tuple[str, ...] = ()
    """A group's members."""
    correlated_with: tuple[str, ...] = ()
    harm_bound: float | None = None
    """An upper bound on what going without it adds to the loss; compare `Measurement.tolerated_harm`."""
    rows_needed: int | None = None
    """About how many rows would show it useful or harmless, where these are too few."""
    conditional: ConditionalEffect | None = None
    """None where the other columns say little about this one, so that the plain figures hold."""
    direction: Direction | None = None
    """Which way the output moves in these rows as a number rises. None with several outputs."""


@dataclass(frozen=True)
class DropAdvice:
    """Features that could go."""

    features: tuple[str, ...]
    parameters_saved: int
    message: str
    harm_bound: float | None = None
    """That of all of them together."""


@dataclass(frozen=True)
class Measurement(Drawn):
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
    tolerance: float | None = None
    """The harm that counts as none, as a share of what the model gains over a constant guess."""
    tolerated_harm: float | None = None
    """The same in the units of the loss."""
    metrics: dict[str, float] = field(default_factory=dict)
    """Of the unshuffled rows, by name: those of roc_auc, average_precision, accuracy and r2 that suit."""
    findings: tuple[Finding, ...] = ()
    """What only labelled rows can show, such as a feature that gives the label away."""
