"""The inside of one categorical feature."""

from dataclasses import dataclass
from typing import Literal

from tb_featimp.results.drawn import Drawn
from tb_featimp.results.effects import EffectCurve
from tb_featimp.results.report import PartKind

RowState = Literal["trained", "rare", "untrained", "unknown"]
CategoryOrder = Literal["effect", "positive", "negative", "frequency", "norm", "row"]


@dataclass(frozen=True)
class Category:
    """One row of a table, or one position of a one-hot encoding."""

    row: int
    label: str | None
    """None where the files hold no name for the row, as in a hashed column."""
    state: RowState
    effect: float | None
    """Mean change of the output when the feature takes this value, against the feature's usual mix."""
    frequency: float | None
    """Estimated share of training rows."""
    norm: float | None


@dataclass(frozen=True)
class CategoryPage:
    """A page of the categories that match a search."""

    categories: tuple[Category, ...]
    matches: int
    total: int
    notes: tuple[str, ...] = ()
    outputs: int = 1
    """How many outputs the model has. The effects are on one of them."""


@dataclass(frozen=True)
class ProjectedRow:
    """A category on the first two principal components of its table."""

    category: Category
    x: float
    y: float


@dataclass(frozen=True)
class Geometry:
    """The shape of an embedding, over the rows that training looked up."""

    width: int
    effective_rank: float | None
    spectrum: tuple[float, ...]
    """Share of the variance along each principal component, largest first."""
    projection: tuple[ProjectedRow, ...]
    approximate: bool


@dataclass(frozen=True)
class Neighbour:
    """A category whose vector points the same way as another's."""

    category: Category
    similarity: float
    """Cosine, from -1 to 1."""


@dataclass(frozen=True)
class PartDetail:
    """The inside of one categorical part of a feature."""

    kind: PartKind
    table: str | None
    page: CategoryPage
    geometry: Geometry | None
    """For an embedding."""
    neighbours: tuple[Neighbour, ...]
    """Of the first category on the page."""


@dataclass(frozen=True)
class FeatureDetail(Drawn):
    """What `tb_featimp.inspect_feature` returns and `tb-featimp feature --format json` prints."""

    name: str
    checkpoint: str
    parts: tuple[PartDetail, ...]
    effects: tuple[EffectCurve, ...] = ()
    """For a number: its curve at some earlier checkpoints, oldest first, and last at this one."""
