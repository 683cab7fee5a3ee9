"""The envelope of every answer that the tab is sent."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    done: float
    """May hold a fraction, while a large checkpoint is being read."""
    total: int
    message: str


@dataclass(frozen=True)
class Reply(Generic[T]):
    """While "pending", `data` holds what is known so far, if anything, and the client asks again."""

    status: Literal["ready", "pending"]
    data: T | None
    progress: Progress | None = None
