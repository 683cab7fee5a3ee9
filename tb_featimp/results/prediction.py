"""Running the model on raw values."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.importance import Trust

Scalar: TypeAlias = str | int | float
Value: TypeAlias = Scalar | tuple[Scalar, ...] | None


@dataclass(frozen=True)
class RowSource:
    """Which rows an answer is about."""

    origin: Literal["data", "simulated"]
    trust: Trust | None = None
    """How far the simulated rows can stand in for real ones."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Predictions(Drawn):
    """The model's answers for the rows of a table."""

    checkpoint: str
    outputs: tuple[float | tuple[float | None, ...] | None, ...]
    """Per row, the raw output (the logit), or one for each class or output."""
    link: Literal["sigmoid", "softmax"] | None
    """What turns an output into a probability."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Field:
    """One input column, as a form should offer it."""

    name: str
    kind: Literal["number", "integer", "choice", "text"]
    is_list: bool
    """True for a column several values wide or of varying length."""
    choices: tuple[Scalar, ...] = ()
    """The vocabulary or the values in the data; for a long one, the most common."""
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Form:
    """The inputs of a model, filled in from one row of the data."""

    fields: tuple[Field, ...]
    values: dict[str, Value]
    label: Value
    rows: int
    unnamed: tuple[str, ...] = ()
    """Inputs whose simulated value has no word, as in a hashed column. `values` holds None for them."""


@dataclass(frozen=True)
class Contribution:
    """How far one feature's value moves this row's output from the sample's mean."""

    feature: str
    value: float | None
    error: float | None = None


@dataclass(frozen=True)
class WhatIf:
    """The model's answer for one row of raw values."""

    outputs: tuple[float | None, ...]
    output_names: tuple[str, ...]
    probabilities: tuple[float | None, ...] | None
    explained: int
    """The output that `baseline` and `contributions` are about."""
    baseline: float | None
    contributions: tuple[Contribution, ...]
    warnings: tuple[str, ...] = ()
    """Such as a value that the vocabulary lacks."""
    source: RowSource = field(default=RowSource("data"))


@dataclass(frozen=True)
class Dependence:
    """The raw output as one column runs through its values."""

    column: str
    values: tuple[Scalar, ...]
    ordered: bool
    """True for numbers, which a line may join."""
    row: tuple[float | None, ...]
    sample: tuple[float | None, ...]
    """The mean over the sample of rows."""
