"""Tells from their weights whether two checkpoints are of one training."""

from collections.abc import Mapping, Sequence

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.kinship import likeness
from tb_featimp.diagnostics.scan import RowSample, take_sample
from tb_featimp.service.entries import reading
from tb_featimp.service.indexing.topics import SAMPLES, samples_key
from tb_featimp.store import results
from tb_featimp.store.database import Database
from tb_featimp.store.history import Remembered

# Weights keep the mark of their random start, so two trainings correlate by chance alone.
_RELATED_CORRELATION = 0.2
_FEWEST_VALUES_TO_COMPARE = 16  # With fewer, chance passes for kinship more than one time in twenty.


class TrainingMatcher:
    """Compares the stored samples of one checkpoint with those of another, which may be on disk."""

    def __init__(self, database: Database, files: Mapping[Remembered, Checkpoint]) -> None:
        self._database, self._files = database, files

    def are_same(self, stored: Remembered, other: Remembered) -> bool:
        pairs = self._pairs(self._stored(stored), other)
        return bool(pairs) and all(before == after for before, after in pairs)

    def are_related(self, stored: Sequence[Remembered], other: Remembered) -> bool:
        """Goes by the last of `stored` that has samples. Where nothing can be compared, they are."""
        samples = next(filter(None, map(self._stored, reversed(stored))), {})
        pairs = self._pairs(samples, other)
        found = [likeness(old.values, new.values, _FEWEST_VALUES_TO_COMPARE) for old, new in pairs]
        return max((value for value in found if value is not None), default=1.0) > _RELATED_CORRELATION

    def _pairs(self, before: Mapping[str, RowSample], other: Remembered) -> list[tuple[RowSample, RowSample]]:
        """Pairs the samples of matrices. Vectors, such as scales, may look alike in any two trainings."""
        if other not in self._files:
            after = self._stored(other)
            return [(before[key], after[key]) for key in before if key in after and after[key].width > 1]
        with reading(self._files[other]) as reader:
            matrices = [key for key in before if key in reader.tensors and len(reader.tensors[key].shape) > 1]
            return [(before[key], take_sample(reader, key)) for key in matrices]

    def _stored(self, checkpoint: Remembered) -> dict[str, RowSample]:
        found = results.read(self._database, samples_key(checkpoint.fingerprint), SAMPLES.type)
        return {name: sample for name, sample in found.items() if sample}
