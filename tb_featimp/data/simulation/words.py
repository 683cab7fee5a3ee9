"""Raw values that make a categorical encoding yield chosen ids."""

from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network import ops
from tb_featimp.network.ops.base import NUMPY_TYPES

_ABSENT = {"float": np.nan, "int": ops.ABSENT, "string": None}
_MOST_GUESSES = 200_000  # Bounds the hashing where there are very many ids for unknown words.
_FIRST_GUESS = -(1 << 20)  # Exact as a float32, and unlikely to be in a vocabulary.


@dataclass(frozen=True, eq=False)
class Words:
    """The word for each id of a vocabulary, with made-up ones for the ids of unknown words."""

    by_id: Array
    """Its last entry stands for no value."""

    def __call__(self, ids: Array) -> Array:
        return np.asarray(self.by_id[np.where((ids < 0) | (ids >= len(self.by_id)), -1, ids)])


@dataclass(frozen=True)
class Ids:
    """For a node that holds the ids themselves."""

    dtype: ops.DType

    def __call__(self, ids: Array) -> Array:
        return ids.astype(NUMPY_TYPES[self.dtype])


def words_of(lookup: ops.Lookup, dtype: ops.DType) -> Words | None:
    """Returns a word for each id, or None where the column's type cannot hold the words."""
    as_text = isinstance(next(iter(lookup.words), ""), str)
    numbers = range(_FIRST_GUESS, _FIRST_GUESS + min(20 * len(lookup.unknown) + 1, _MOST_GUESSES))
    guesses: list[ops.Word] = [str(number) if as_text else number for number in numbers]
    ids = {word: lookup.id_of(word) for word in guesses} | dict(lookup.words)
    by_id = np.full(lookup.categories + 1, _ABSENT[dtype], object)
    rows = np.fromiter(ids.values(), np.int64, len(ids))
    by_id[rows[rows >= 0]] = np.array(list(ids), object)[rows >= 0]
    try:
        return Words(by_id.astype(NUMPY_TYPES[dtype]))
    except (ValueError, TypeError, OverflowError):
        return None
