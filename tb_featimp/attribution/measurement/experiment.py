"""Permutation importance of a checkpoint, measured with the NumPy evaluator."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.engine import Engine
from tb_featimp.attribution.measurement.study import Options, Sample, Study
from tb_featimp.attribution.shuffling import Names, Shuffle
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.inputs import Binding, Feeds, take
from tb_featimp.data.tables import Table
from tb_featimp.network.description import Description
from tb_featimp.network.evaluation import one_blas_thread
from tb_featimp.network.ops import Weights
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import DEFAULT_REPEATS, Measurement, Task
from tb_featimp.runtime.weights import CheckpointWeights
from tb_featimp.threads import thread_count


class Experiment:
    """Reads and preprocesses the rows once, to measure any number of checkpoints."""

    def __init__(
        self,
        description: Description,
        table: Table,
        *,
        label: str | None = None,
        task: Task | None = None,
        loss: str | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        train: Table | None = None,
        repeats: int = DEFAULT_REPEATS,
        seed: int = 0,
    ) -> None:
        options = Options(task, loss, groups or {}, repeats, seed)
        binding = Binding(description, table, label)
        description, network = binding.description, binding.network
        self._notes = binding.notes + [
            f"{listed(names, str)} go together item by item, so they are shuffled as one and share a score."
            for names in binding.lists.paired
        ]
        self._engine = engine = Engine(binding)
        self._nodes = {
            feature.name: [node for i in feature.nodes for node in engine.prepared.get(i, [i])]
            for feature in description.features
            if feature.nodes
        }
        self._moved = cache(self._nodes_to_shuffle)
        held, self._held = self._read(binding)
        self._train: Feeds | None = None
        trained = None
        if train:
            trained, self._train = self._read(Binding(description, train, label))
        categorical = {name for name, i in network.inputs.items() if i in binding.domains.categorical}
        self._study = Study(
            list(self._nodes), held, options, categorical=categorical, train=trained, description=description
        )

    def measure(self, reader: Reader, checkpoint: str, step: int | None) -> Measurement:
        weights = CheckpointWeights(reader, self._engine.network.constants)
        held = _Subject(self._engine, weights, self._held, self._moved)
        train = replace(held, feeds=self._train) if self._train else None
        measurement = self._study.measure(self._engine.heads(weights, self._held), held, train)
        return replace(
            measurement, checkpoint=checkpoint, step=step, notes=(*measurement.notes, *self._notes)
        )

    def _read(self, binding: Binding) -> tuple[Sample, Feeds]:
        feeds, flaws = binding.read(binding.table.sample)
        columns = {name: feeds[i] for name, i in self._engine.network.inputs.items()}
        sample = Sample(binding.table, binding.labels, columns, flaws)
        return sample, self._engine.prepare(take(feeds, sample.rows))

    def _nodes_to_shuffle(self, names: Names) -> list[int]:
        moved = [other for name in names for other in self._engine.lists.together_with(name)]
        nodes = [node for name in moved for node in self._nodes.get(name, ())]
        return nodes if self._engine.lists.sensitive else self._engine.furthest(nodes)


@dataclass(frozen=True)
class _Subject:
    engine: Engine
    weights: Weights
    feeds: Feeds
    moved: Callable[[Names], list[int]]

    @property
    def block_rows(self) -> int:
        return self.engine.block_rows

    def outputs(self, rows: Array) -> Array:
        return self.engine.run(self.weights, take(self.feeds, rows))

    def batch(self, rows: Array) -> Shuffle:
        feeds = take(self.feeds, rows)
        if self.engine.lists.sensitive:
            return partial(self._rerun, feeds)
        base = self.engine.evaluate(self.weights, feeds)
        return lambda names, donors: base.with_changes(
            {node: base.values[node].take(donors, axis=0) for node in self.moved(names)}
        )

    def _rerun(self, feeds: Feeds, names: Names, donors: Array) -> Array:
        """From the raw lists, since a shuffle changes their lengths."""
        values = self.engine.evaluate(self.weights, feeds, self.moved(names)).values
        changes = {node: values[node].take(donors, axis=0) for node in self.moved(names)}
        copies = take(feeds, np.resize(np.arange(len(next(iter(feeds.values())))), len(donors)))
        return self.engine.run(self.weights, copies | changes)

    def map(self, work: Callable[[Array], Array], blocks: Sequence[Array]) -> list[Array]:
        with (
            one_blas_thread(),
            ThreadPoolExecutor(min(len(blocks), thread_count())) as pool,
        ):
            return list(pool.map(work, blocks))
