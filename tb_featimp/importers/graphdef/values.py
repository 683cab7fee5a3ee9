"""What the tracer knows about a tensor without running the graph."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from tb_featimp.arrays import Array
from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.limits import MAX_CONSTANT_VALUES
from tb_featimp.network.ops.base import Word


@dataclass(frozen=True)
class Size:
    """A size known only at run time: `factor` times the batch size and list length to these powers."""

    factor: int = 1
    batch: int = 0
    length: int = 0
    of: int | None = field(default=None, compare=False)
    """The node of the list whose length this is."""

    def __mul__(self, other: "Size | int") -> "Size":
        other = as_size(other)
        return Size(self.factor * other.factor, self.batch + other.batch, self.length + other.length)

    __rmul__ = __mul__

    def __floordiv__(self, other: "Size | int") -> "Size | int":
        other = as_size(other)
        if not other.factor:
            raise MalformedError("a size is divided by zero")
        factor, remainder = divmod(self.factor, other.factor)
        quotient = Size(factor, self.batch - other.batch, self.length - other.length)
        if remainder or quotient.batch < 0 or quotient.length < 0:
            raise CrossesRowsError  # The result would not have whole rows.
        return quotient if quotient.batch or quotient.length else factor

    def __gt__(self, other: int) -> bool:
        if self.length or other >= self.factor:
            raise CrossesRowsError  # The answer would depend on the batch.
        return True


BATCH, LENGTH = Size(batch=1), Size(length=1)


def as_size(size: Size | int) -> Size:
    return size if isinstance(size, Size) else Size(int(size))


@dataclass(frozen=True, eq=False)
class Known:
    """A constant. One that holds a shape may have `Size` objects among its integers."""

    value: Array

    def __post_init__(self) -> None:
        # One value repeated, or none, takes no room in a file whatever shape it claims.
        is_stored = self.value.size > 0 and all(self.value.strides)
        if not is_stored and math.prod(size or 1 for size in self.value.shape) > MAX_CONSTANT_VALUES:
            raise UnsupportedError

    @property
    def is_symbolic(self) -> bool:
        return self.value.dtype == object and self.value.size > 0 and not isinstance(self.value.flat[0], str)


@dataclass(frozen=True)
class Traced:
    """Stands for a tensor that a node of the network computes."""

    node: int
    lead: int = 1
    """How many of the node's axes make the tensor's first. 1: the batch. 2: the batch and the next axis,
    as in a sparse tensor's values. 0: the tensor has no batch axis, being one example or the same for all."""
    entries: int | None = None
    """The node that tells real entries from padding, which arithmetic on this one may have overwritten."""
    default: int | None = None
    """The id that stands in for an empty list."""


@dataclass(frozen=True)
class Positions:
    """Coordinates of a sparse tensor's entries, or of their rows. Padded lists make them needless."""

    mask: Traced | None = None
    """The condition that chose them."""
    column: Traced | None = None
    """Values that serve as the last coordinate."""


@dataclass(frozen=True, eq=False)
class LookupTable:
    words: Mapping[Word, int] | None
    """None where the files that we may read do not hold them."""
    size: int | None


@dataclass(frozen=True)
class Shard:
    """The ids that go to one partition of a table, and that partition once they are looked up in it."""

    rows: Traced
    """Each id's row within its partition."""
    partitions: Traced
    """Each id's partition."""
    weight: Weight | None = None


@dataclass(frozen=True)
class Mark:
    """A tensor that matters only for its part in an idiom."""

    meaning: str


@dataclass(frozen=True)
class Unknown:
    """Stands for a tensor that depends on neither data nor weights, and that we cannot compute."""


DEAD = Mark("in a branch that is not taken")
NOISE = Mark("uniform random numbers")
DROPOUT_MASK = Mark("which values dropout keeps")
EMPTY_ROWS = Mark("which rows have no entries")

GraphValue: TypeAlias = Known | Weight | Traced | Positions | LookupTable | Shard | Mark | Unknown


def list_of(value: GraphValue) -> int | None:
    """Returns the node of the list whose length a value is, if it is that."""
    size = value.value.item() if isinstance(value, Known) and value.value.ndim == 0 else None
    return size.of if isinstance(size, Size) else None
