"""Permutation importance of any predict function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import are_chances, unlinked
from tb_featimp.attribution.measurement.objective import Head
from tb_featimp.attribution.measurement.study import Settings, Study
from tb_featimp.data.binding.domains import Domains
from tb_featimp.data.binding.labelled import labelled_rows
from tb_featimp.data.tables import Table
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Link
from tb_featimp.network.ops.base import NO_WEIGHTS
from tb_featimp.results.measurement import Measurement
from tb_featimp.runtime.function import function_network
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner

Column: TypeAlias = tuple[str, int | None]
"""A feature's input and, in a matrix, its position."""

_PROBED_ROWS = 4096  # Enough to see whether outputs are probabilities.


@dataclass(frozen=True)
class BlackBox:
    """A function of whole inputs, and the table's sample as that function takes it."""

    predict: Callable[[dict[str, Array]], Any]
    inputs: Mapping[str, Array]
    features: Mapping[str, Column]
    description: Description | None = None
    """Where the model's structure is known, under the names of `features`."""


class BlackBoxExperiment:
    def __init__(self, box: BlackBox, table: Table, labels: Sequence[str], settings: Settings) -> None:
        nodes = {key: i for i, key in enumerate(box.inputs)}
        locations = {
            name: Location(nodes[key], None if at is None else (at,))
            for name, (key, at) in box.features.items()
        }
        rows = Rows(dict(enumerate(box.inputs.values())), {name: (at,) for name, at in locations.items()})
        columns = {name: at.read(rows.values[at.node]) for name, at in locations.items()}
        sample = labelled_rows(table, labels, rows, columns, ())
        self._box = replace(box, inputs=dict(zip(box.inputs, sample.rows.values.values(), strict=True)))
        self._network = network = box.description.network if box.description else None
        categorical: set[str] = set()
        if box.description and network:
            ids = Domains(box.description, network).categorical
            categorical = {name for name, i in network.inputs.items() if i in ids}
        self._study = Study(sample, settings, categorical=categorical, description=box.description)
        self._is_regression = settings.task == "regression"
        self._is_two_way = bool(sample.labels) and all(len(np.unique(x.values)) <= 2 for x in sample.labels)

    def measure(self) -> Measurement:
        first = _call(
            self._box, {key: values[:_PROBED_ROWS].copy() for key, values in self._box.inputs.items()}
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
        network = function_network(partial(_raw_outputs, self._box, links), self._box.inputs)
        measurement = self._study.measure(Runner(network, NO_WEIGHTS), heads)
        return replace(measurement, notes=(*notes, *measurement.notes))

    def _guess_link(self, values: Array) -> Link | None:
        if self._is_regression or not are_chances(values):
            return None
        if values.shape[1] > 1 and np.allclose(values.sum(axis=1), 1, atol=1e-2):
            return "softmax"
        return "sigmoid" if self._is_two_way else None


def _raw_outputs(box: BlackBox, links: Sequence[Link | None], inputs: dict[str, Array]) -> Array:
    """Calls the function and undoes each output's link."""
    pairs = zip(_call(box, inputs).values(), links, strict=True)
    return np.hstack([unlinked(values, link) for values, link in pairs])


def _call(box: BlackBox, inputs: dict[str, Array]) -> dict[str, Array]:
    """Returns each output as [rows, values]."""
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
