"""Tells from their contents whether two files are saves of one training, where their names cannot."""

import re
from contextlib import closing
from enum import Enum

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.file_reader import FileReader
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError

_COUNTER = re.compile("optimizer|num_batches_tracked")
_SAMPLED_ROWS = 64
_MOST_CHANCE = 0.2  # Allowing more for chance would part the checkpoints of a small model that learns fast.
_UNRELATED = 0.1  # Weights keep the mark of their random start, so two trainings correlate by chance alone.
_FEWEST_VALUES = 64  # A smaller matrix can lose that mark in one epoch.


class Kinship(Enum):
    EPOCHS = "the numbers rise in proportion to the optimizer's updates"
    UPDATES = "the numbers are the optimizer's updates"
    APART = "the files are of two trainings"
    UNKNOWN = "the files do not tell"


def kinship(earlier: Checkpoint, later: Checkpoint) -> Kinship:
    """Says what the numbers in the names of two files stand for. Their `step`s hold those numbers."""
    try:
        with closing(open_checkpoint(earlier)) as first, closing(open_checkpoint(later)) as second:
            (start, end), counts = (earlier.step or 0, later.step or 0), (_updates(first), _updates(second))
            if counts[1] and counts == (start, end):
                return Kinship.UPDATES
            if counts[1] and any(counts[0] * (end + i) == counts[1] * (start + i) for i in (0, 1)):
                return Kinship.EPOCHS
            pairs = [(_sample(first, key), _sample(second, key)) for key in _matrices(first, second)]
    except UnreadableError:
        return Kinship.UNKNOWN
    if counts[0] and counts[0] == counts[1] and not all(np.array_equal(*pair) for pair in pairs):
        return Kinship.APART
    found = [value for pair in pairs if (value := likeness(*pair, fewest=_FEWEST_VALUES)) is not None]
    return Kinship.APART if found and max(found) < _UNRELATED else Kinship.UNKNOWN


def same_weights(a: Checkpoint, b: Checkpoint) -> bool:
    """Compares some rows of every tensor that both hold. One must hold all the matrices of the other."""
    try:
        with open_checkpoint(a) as first, open_checkpoint(b) as second:
            own, other = ({k for k, t in r.tensors.items() if len(t.shape) > 1} for r in (first, second))
            return (own <= other or other <= own) and all(
                _sample(first, key).tobytes() == _sample(second, key).tobytes()
                for key, info in first.tensors.items()
                if info.numeric and info.size and second.tensors.get(key) == info
            )
    except UnreadableError:
        return False


def likeness(old: Array, new: Array, fewest: int) -> float | None:
    """Returns two samples' correlation less what chance alone could give, or None where it says nothing."""
    if old.size < fewest or old.size != new.size:
        return None
    with np.errstate(all="ignore"):
        correlation = float(np.corrcoef(old.ravel(), new.ravel(), dtype=np.float64)[0, 1])
    return correlation - min(2 / old.size**0.5, _MOST_CHANCE) if np.isfinite(correlation) else None


def _updates(reader: FileReader) -> int:
    """Returns how many updates the file counts, or 0."""
    if (progress := reader.progress()) and progress.updates:
        return progress.updates
    counters = (k for k, t in reader.tensors.items() if t.dtype.startswith("int") and not t.shape)
    return max((int(reader.read(key).item()) for key in counters if _COUNTER.search(key)), default=0)


def _matrices(first: FileReader, second: FileReader) -> list[str]:
    """Returns the keys of both files' matrices. Vectors, such as scales, may look alike in any two."""
    infos = ((key, first.tensors[key]) for key in first.structural_keys())
    shared = ((key, info) for key, info in infos if info.size and second.tensors.get(key) == info)
    return [key for key, info in shared if len(info.shape) > 1 and "float" in info.dtype]


def _sample(reader: Reader, key: str) -> Array:
    last = reader.tensors[key].rows - 1
    return reader.gather(key, np.unique(np.linspace(0, last, _SAMPLED_ROWS).astype(np.int64)))
