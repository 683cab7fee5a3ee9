"""What could not be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """A file that was skipped or read only in part."""

    path: str
    """Relative to the logdir."""
    message: str
    """What is wrong, and what to do."""
