"""Permutation importance of any predict function."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import are_chances, unlinked
from tb_featimp.attribution.measurement.objective import Head
from tb_featimp.attribution.measurement.study import Options, Sample, Study
from tb_featimp.attribution.shuffling import Names, Shuffle
from tb_featimp.data.binding.domains import Domains
from tb_featimp.data.tables import Table
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Link
from tb_featimp.results.measurement import Measurement

Place: TypeAlias = tuple[str, int | None]
"""A feature's input and, in a matrix, its position."""

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class BlackBox:
    """A function of whole inputs, and the table's sample as that function takes it."""

    predict: Callable[[dict[str, Array]], Any]
    inputs: Mapping[str, Array]
    features: Mapping[str, Place]
    description: Description | None = None
    """Where the model's structure is known, under the names of `features`."""


class BlackBoxExperiment:
    def __init__(self, box: BlackBox, table: Table, labels: Sequence[str], options: Options) -> None:
        columns = {name: box.inputs[key][_within(at)] for name, (key, at) in box.features.items()}
        sample = Sample(table, labels, columns, ())
        self._box = replace(box, inputs={key: values[sample.rows] for key, values in box.inputs.items()})
        self._network = network = box.description.network if box.description else None
        categorical: set[str] = set()
        if box.description and network:
            ids = Domains(box.description, network).categorical
            categorical = {name for name, i in network.inputs.items() if i in ids}
        self._study = Study(
            list(columns), sample, options, categorical=categorical, description=box.description
        )
        self._is_regression = options.task == "regression"
        self._is_two_way = bool(sample.labels) and all(len(np.unique(x.values)) <= 2 for x in sample.labels)

    def measure(self) -> Measurement:
        first = _call(
            self._box, {key: values[:_BLOCK_ROWS].copy() for key, values in self._box.inputs.items()}
        )
        known = {output.name: output for output in self._network.outputs} if self._network else {}
        if len(known) == len(first) and set(known) != set(first):
            first = dict(zip(known, first.values(), strict=True))
        heads, links, notes = [], [], []
        for name, values in first.items():
            link = known[name].link if name in known else self._guess_link(values)
            heads.append(Head(name, values.shape[1], link, known[name].loss if name in known else None))
            links.append(link if are_chances(values) else None)
            if links[-1] and name not in known:
                notes.append(f"The values of {name} are taken as probabilities; shifts are of their logits.")
        measurement = self._study.measure(heads, _Subject(self._box, links))
        return replace(measurement, notes=(*notes, *measurement.notes))

    def _guess_link(self, values: Array) -> Link | None:
        if self._is_regression or not are_chances(values):
            return None
        if values.shape[1] > 1 and np.allclose(values.sum(axis=1), 1, atol=1e-2):
            return "softmax"
        return "sigmoid" if self._is_two_way else None


@dataclass(frozen=True)
class _Subject:
    box: BlackBox
    links: Sequence[Link | None]
    """To undo, for each output."""
    block_rows = _BLOCK_ROWS

    def outputs(self, rows: Array) -> Array:
        blocks = np.array_split(rows, math.ceil(len(rows) / _BLOCK_ROWS))
        return np.concatenate([self._raw(self._take(block)) for block in blocks])

    def batch(self, rows: Array) -> Shuffle:
        def shuffle(names: Names, donors: Array) -> Array:
            inputs = self._take(np.resize(rows, len(donors)))
            for key, at in map(self.box.features.__getitem__, names):
                inputs[key][_within(at)] = self.box.inputs[key][_within(at)][rows[donors]]
            return self._raw(inputs)

        return shuffle

    def map(self, work: Callable[[Array], Array], blocks: Sequence[Array]) -> list[Array]:
        return [work(block) for block in blocks]

    def _take(self, rows: Array) -> dict[str, Array]:
        return {key: values[rows] for key, values in self.box.inputs.items()}

    def _raw(self, inputs: dict[str, Array]) -> Array:
        pairs = zip(_call(self.box, inputs).values(), self.links, strict=True)
        return np.hstack([unlinked(values, link) for values, link in pairs])


def _call(box: BlackBox, inputs: dict[str, Array]) -> dict[str, Array]:
    """Each output as [rows, values]."""
    count, result = len(next(iter(inputs.values()))), box.predict(inputs)
    if isinstance(result, list | tuple) and all(np.shape(part)[:1] == (count,) for part in result):
        result = {f"output_{i}": part for i, part in enumerate(result)}
    outputs = {}
    for name, part in (result if isinstance(result, Mapping) else {"the output": result}).items():
        values = np.asarray(part, np.float32)
        if values.shape[:1] != (count,):
            raise UsageError(f"For {count:,} rows the model gave {name} of shape {list(values.shape)}.")
        outputs[str(name)] = values.reshape(count, -1)
    return outputs


def _within(position: int | None) -> tuple[slice | int, ...]:
    return (slice(None),) if position is None else (slice(None), position)
