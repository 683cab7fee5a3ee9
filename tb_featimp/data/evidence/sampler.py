"""A bounded sample of a table's looked-up rows that never misses a frequent one."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.usage import Basis, RowUsage


class RowSampler:
    """Priority sampling (Duffield, Lund and Thorup): keeps the rows with the largest score over a random
    number, which makes max(score, threshold) an unbiased weight for each row kept."""

    def __init__(self, limit: int) -> None:
        self.live = 0
        self._limit, self._passed, self._total, self._threshold = limit, 0, 0.0, 0.0
        self._random = np.random.default_rng(0)
        self._rows, self._scores, self._priorities = np.empty(0, np.int64), np.empty(0), np.empty(0)

    def add(self, scores: Array) -> None:
        """Takes the next rows' scores, zero for a row not looked up."""
        scores = np.where(np.isfinite(scores) & (scores > 0), scores, 0)
        self.live += int(np.count_nonzero(scores))
        self._total += float(scores.sum(dtype=np.float64))
        chances = 1 - self._random.random(len(scores))
        kept = np.flatnonzero(scores > self._threshold * chances)
        self._rows = np.append(self._rows, kept + self._passed)
        self._scores = np.append(self._scores, scores[kept])
        self._priorities = np.append(self._priorities, scores[kept] / chances[kept])
        self._passed += len(scores)
        if len(self._rows) > 2 * self._limit:
            self._trim()

    def usage(self, exact: bool, basis: Basis) -> RowUsage | None:
        """Returns the rows kept. `exact` says that no looked-up row can have been missed."""
        if not self.live:
            return None
        if len(self._rows) > self._limit:
            self._trim()
        frequency, complete = self._scores / self._total, len(self._rows) == self.live
        seen = self.live if exact else None
        return RowUsage(seen, self._rows, frequency, complete, basis, self._threshold / self._total)

    def _trim(self) -> None:
        self._threshold = float(np.partition(self._priorities, -self._limit - 1)[-self._limit - 1])
        kept = self._priorities > self._threshold
        self._rows, self._scores, self._priorities = (
            self._rows[kept],
            self._scores[kept],
            self._priorities[kept],
        )
