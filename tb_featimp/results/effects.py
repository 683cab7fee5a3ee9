"""How the output depends on one feature, and on pairs."""

from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.importance import Direction
from tb_featimp.results.prediction import RowSource, Scalar


@dataclass(frozen=True)
class EffectCurve(Drawn):
    """How far a number moves the raw output from its mean, over the number's likely range."""

    feature: str
    step: int | None
    method: Literal["partial_dependence", "accumulated_local_effects"]
    tied_with: tuple[str, ...]
    """The features that move with it. With any, each row is moved only a little, so it stays realistic."""
    direction: Direction | None
    values: tuple[Scalar, ...]
    """In the units of the raw column, rising."""
    shares: tuple[float, ...]
    """Of the rows that lie nearest to each value. Those beyond the range are in none."""
    effects: tuple[float | None, ...]
    low: tuple[float | None, ...]
    high: tuple[float | None, ...]
    """With `low`, the 90th and 10th percentile over rows: of their effects, or of each local step."""
    output: int
    output_names: tuple[str, ...]
    source: RowSource


@dataclass(frozen=True)
class Effects:
    """A feature's curve at one checkpoint or several. There is none for what is not a single number."""

    curves: tuple[EffectCurve, ...] = ()
    """Oldest first."""
    obstacle: str | None = None
    """Why the model could not be run for them."""


@dataclass(frozen=True)
class Pair:
    """Two features whose effects do not simply add."""

    features: tuple[str, str]
    strength: float
    """The RMS of f(both shuffled) − f(one shuffled) − f(the other shuffled) + f(neither)."""
    error: float
    share: float
    """Of the variance of the output."""
    is_notable: bool
    """True where that share is at least 1%, also with the error allowed for."""


@dataclass(frozen=True)
class Interactions(Drawn):
    """What `tb_featimp.interactions` returns and `tb-featimp interactions --format json` prints."""

    checkpoint: str
    pairs: tuple[Pair, ...]
    """Strongest first. Pairs that only add are left out."""
    additive_share: float | None
    """The share of the output's variance that the features' separate effects explain."""
    summary: str
    """The result in a sentence or two."""
    source: RowSource


@dataclass(frozen=True)
class Axis:
    feature: str
    values: tuple[Scalar, ...]
    is_number: bool


@dataclass(frozen=True)
class TwoWay:
    """The mean raw output when every row is given each pair of values."""

    across: Axis
    down: Axis
    outputs: tuple[tuple[float | None, ...], ...]
    """One row for each value of `down`."""
    interaction: tuple[tuple[float | None, ...], ...]
    """The same, less what each feature does by itself."""
    output: int
    output_names: tuple[str, ...]
    source: RowSource
