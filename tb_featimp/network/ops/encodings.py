"""Operations that turn category ids into vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import Op, WeightSource

Combiner = Literal["sum", "mean", "sqrtn"]


@dataclass(frozen=True)
class OneHot(Op):
    """Adds an axis of `depth`; with `combine`, folds all of a row's ids into one vector.

    A second input weighs each id in the count.
    """

    depth: int
    combine: Literal["count", "any"] | None = None

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        ids = inputs[0].astype(np.int64)
        lists = ids.reshape(len(ids), -1) if self.combine else ids.reshape(-1, 1)
        owner, place = np.nonzero((lists >= 0) & (lists < self.depth))
        hot = np.zeros((len(lists), self.depth), np.float32)
        if self.combine == "count":
            amounts = np.nan_to_num(inputs[1].reshape(lists.shape)[owner, place]) if len(inputs) > 1 else 1
            np.add.at(hot, (owner, lists[owner, place]), amounts)
        else:
            hot[owner, lists[owner, place]] = 1
        return hot if self.combine else hot.reshape(*ids.shape, self.depth)


@dataclass(frozen=True, eq=False, kw_only=True)
class Codes(OneHot):
    """A one-hot that has been scaled or has lost a column, or any other fixed vector for each id."""

    table: Array
    """A row for each id, and a last one for no id."""
    moments: Array
    """For each column, its mean and variance in training, or NaN."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        ids = inputs[0].astype(np.int64).ravel()
        return np.asarray(self.table[np.where((ids >= 0) & (ids < self.depth), ids, self.depth)])


@dataclass(frozen=True)
class Embed(Op):
    """Rows of a table; with a combiner, one pooled vector per row. A second input weighs each id."""

    table: str
    combiner: Combiner | None = None
    padding: int | None = None
    """An id that pooling leaves out."""
    max_norm: float | None = None
    default: int | None = None
    """The id that pooling takes for a list with none."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        ids = inputs[0].astype(np.int64)
        rows, *width = weights.shape(self.table)
        counted = (ids >= 0) & (ids < rows)
        vectors = self._vectors(np.where(counted, ids, 0).ravel(), weights)
        vectors[~counted.ravel()] = 0
        if self.combiner is None:
            return vectors.reshape(*ids.shape, *width)
        shares = (counted & (ids != self.padding)).reshape(len(ids), -1).astype(np.float32)
        if len(inputs) > 1:
            shares *= np.nan_to_num(inputs[1].reshape(shares.shape))
        vectors = vectors.reshape(*shares.shape, math.prod(width))
        pooled = np.asarray(np.einsum("nl,nld->nd", _normalised(shares, self.combiner), vectors))
        if self.default is not None:
            pooled[~shares.any(1)] = self._vectors(np.array([self.default]), weights)
        return pooled.reshape(len(ids), *width)

    def _vectors(self, ids: Array, weights: WeightSource) -> Array:
        vectors = weights.gather(self.table, ids)
        if self.max_norm is not None:
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            vectors *= self.max_norm / np.maximum(lengths, self.max_norm)
        return vectors


def _normalised(shares: Array, combiner: Combiner) -> Array:
    if combiner == "sum":
        return shares
    total = shares.sum(1) if combiner == "mean" else np.linalg.norm(shares, axis=1)
    return np.asarray(shares / np.where(total == 0, 1, total)[:, None], np.float32)
