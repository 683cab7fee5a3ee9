"""What a mapping file may say. docs/mapping.md describes each field."""

from typing import Annotated

import msgspec

from tb_featimp.errors import UsageError
from tb_featimp.network.description import Layer
from tb_featimp.results.report import PartKind

VERSION = 1
UNKNOWN = "unknown"
KERAS_UNKNOWN_WORD = "[UNK]"

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]


class MappingEntry(msgspec.Struct, frozen=True):
    """One feature, or one more part of a feature that is listed twice."""

    name: str
    column: str | tuple[str, ...] | None = None
    kind: PartKind | None = None
    kernel: str | None = None
    rows: tuple[Count, Count] | str | None = None
    """Once read, the only text here is `UNKNOWN`."""
    table: str | None = None
    vocabulary: tuple[str, ...] | None = None
    vocabulary_file: str | None = None
    unknown_first: Count = 0
    unknown_last: Count = 0
    takes_ids: bool = False
    hashed: bool = False
    edges: tuple[float, ...] | None = None
    mean: str | tuple[str, ...] | None = None
    variance: str | tuple[str, ...] | None = None
    """Each is a number, a variable, or a number for each of several columns."""
    drop_first: bool | msgspec.UnsetType = msgspec.UNSET
    """Unset, and not false, so that a file without it keeps its digest."""

    @property
    def categories(self) -> int | None:
        if self.vocabulary is not None:
            return self.unknown_first + len(self.vocabulary) + self.unknown_last
        return None if self.edges is None else len(self.edges) + 1

    @property
    def width(self) -> int:
        """Counts the columns that it takes of a matrix, unless it says which."""
        if self.categories:
            return self.categories - (self.drop_first is True)
        return len(self.mean) if isinstance(self.mean, tuple) else 1

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None or self.hashed or self.kind not in (None, "numeric")

    def error(self, problem: str) -> UsageError:
        return UsageError(f"Feature {self.name!r}: {problem}")


class FeatureMapping(msgspec.Struct, frozen=True):
    features: tuple[MappingEntry, ...]
    kernel: str | None = None
    layers: tuple[Layer, ...] = ()
    version: int = VERSION
    activation: str | None = None
