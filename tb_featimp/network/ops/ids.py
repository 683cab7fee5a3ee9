"""Operations that turn raw values into category ids."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import ABSENT, Op, WeightSource, Word, present

try:
    from farmhash import Fingerprint64 as fingerprint64
except ImportError:
    from tb_featimp.network.ops.fingerprint import fingerprint64

_MIX = np.uint64(0xC6A4A7935BD1E995)
_MIX_SHIFT = np.uint64(47)
_GOLDEN = np.uint64(0x9E3779B97F4A7800)


def _fingerprint(value: object) -> int:
    return int(fingerprint64(str(value).encode("utf-8", "surrogateescape")))


class Categorize(Op):
    """Yields ids from 0 up to `categories`."""

    @property
    @abstractmethod
    def categories(self) -> int: ...

    def labels(self) -> Mapping[int, str]:
        """Returns names for the ids that have one."""
        return {}


class _ValueByValue(Categorize):
    elementwise = True

    @abstractmethod
    def id_of(self, word: Word) -> int: ...

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        values = inputs[0].astype(np.int64) if inputs[0].dtype.kind == "f" else inputs[0]
        words = values.ravel().tolist()
        ids = {word: ABSENT if word is None or word == ABSENT else self.id_of(word) for word in set(words)}
        return np.array([ids[word] for word in words], np.int64).reshape(values.shape)


@dataclass(frozen=True, eq=False)
class Lookup(_ValueByValue):
    """A vocabulary. Other words go to one of the `unknown` ids or, with none, to `default`."""

    words: Mapping[Word, int]
    unknown: range = range(0)
    spread: Literal["hash", "modulo"] = "hash"
    default: int = -1

    @property
    def categories(self) -> int:
        return max(max(self.words.values(), default=-1) + 1, self.unknown.stop, self.default + 1)

    def labels(self) -> Mapping[int, str]:
        numbered = len(self.unknown) > 1
        labels = {row: f"(unknown {n})" if numbered else "(unknown)" for n, row in enumerate(self.unknown, 1)}
        if self.default >= 0 and not self.unknown:
            labels[self.default] = "(unknown)"
        return labels | {row: str(word) or "(empty)" for word, row in self.words.items() if row >= 0}

    def id_of(self, word: Word) -> int:
        if word in self.words:
            return self.words[word]
        if not self.unknown:
            return self.default
        number = int(word) if self.spread == "modulo" else _fingerprint(word)
        return self.unknown[number % len(self.unknown)]


@dataclass(frozen=True)
class Hash(_ValueByValue):
    """TensorFlow's fast string hash; integers are hashed as their digits. `mask` takes id 0 for itself."""

    buckets: int
    mask: Word | None = None

    @property
    def categories(self) -> int:
        return self.buckets

    def id_of(self, word: Word) -> int:
        if self.mask is None or self.buckets == 1:
            return _fingerprint(word) % self.buckets
        return 0 if word == self.mask else 1 + _fingerprint(word) % (self.buckets - 1)


@dataclass(frozen=True)
class Bucketize(Categorize):
    """The range that a number falls in; an edge belongs to the range above it, unless `includes_upper`."""

    edges: tuple[float, ...]
    includes_upper: bool = False
    elementwise = True

    @property
    def categories(self) -> int:
        return len(self.edges) + 1

    def labels(self) -> Mapping[int, str]:
        edges = [f"{edge:.7g}" for edge in self.edges]
        if not edges:
            return {0: "any"}
        if self.includes_upper:
            inner = [f"> {low} to {high}" for low, high in pairwise(edges)]
            return dict(enumerate([f"≤ {edges[0]}", *inner, f"> {edges[-1]}"]))
        inner = [f"{low} to < {high}" for low, high in pairwise(edges)]
        return dict(enumerate([f"< {edges[0]}", *inner, f"≥ {edges[-1]}"]))

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        edges = np.array(self.edges, np.float32)
        side: Literal["left", "right"] = "left" if self.includes_upper else "right"
        return np.searchsorted(edges, inputs[0].astype(np.float32), side=side).astype(np.int64)


@dataclass(frozen=True)
class ModPartition(Categorize):
    """The row that holds an id in a table whose ids were dealt out to its partitions in turn."""

    partitions: int
    rows: int
    elementwise = True

    @property
    def categories(self) -> int:
        return self.rows

    def row_of(self, ids: Array) -> Array:
        size, longer = divmod(self.rows, self.partitions)
        place, partition = np.divmod(ids, self.partitions)
        rows = partition * size + np.minimum(partition, longer) + place
        return np.where((ids >= 0) & (ids < self.rows), rows, ABSENT)

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return self.row_of(inputs[0].astype(np.int64))


@dataclass(frozen=True)
class Cross(Categorize):
    """A hashed id for every combination of the inputs' values, as [batch, combinations]."""

    buckets: int
    hash_key: int = 0xDECAFCAFFE
    legacy: bool = False
    """Mixes as tf.contrib's crosses did when they were given no key."""

    @property
    def categories(self) -> int:
        return self.buckets

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        rows = len(inputs[0])
        state, whole = np.full((rows, 1), self.hash_key, np.uint64), np.ones((rows, 1), bool)
        mix = _combine_hashes if self.legacy else _concatenate_fingerprints
        for values in (column.reshape(rows, 1, -1) for column in inputs):
            state = mix(state[:, :, None], _as_fingerprints(values)).reshape(rows, -1)
            whole = (whole[:, :, None] & present(values)).reshape(rows, -1)
        return np.where(whole, (state % np.uint64(self.buckets)).astype(np.int64), ABSENT)


def _as_fingerprints(values: Array) -> Array:
    if values.dtype != object:
        return values.astype(np.int64).astype(np.uint64)
    words = values.ravel().tolist()
    hashes = {word: _fingerprint(word) for word in set(words)}
    return np.array([hashes[word] for word in words], np.uint64).reshape(values.shape)


def _concatenate_fingerprints(left: Array, right: Array) -> Array:
    """Computes TensorFlow's FingerprintCat64."""

    def stir(bits: Array) -> Array:
        return np.asarray(bits ^ (bits >> _MIX_SHIFT))

    return stir(stir(((left ^ _MIX) ^ (stir(right * _MIX) * _MIX)) * _MIX) * _MIX)


def _combine_hashes(left: Array, right: Array) -> Array:
    """Computes TensorFlow's Hash64Combine, on signed integers."""
    signed_shift = (left.astype(np.int64) >> 4).astype(np.uint64)
    return np.asarray(left ^ (right + _GOLDEN + (left << np.uint64(10)) + signed_shift))
