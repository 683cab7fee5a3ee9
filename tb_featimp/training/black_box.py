"""Permutation importance of any predict function."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.measurement.losses import (
    SMALLEST_CHANCE,
    add_up_to_one,
    are_chances,
    linked,
    unlinked,
)
from tb_featimp.attribution.measurement.objective import Head
from tb_featimp.attribution.measurement.study import Settings, Study
from tb_featimp.data.binding.domains import Domains
from tb_featimp.data.binding.labelled import labelled_rows
from tb_featimp.data.tables import Table
from tb_featimp.errors import UsageError
from tb_featimp.importers.keras.training import compiled_output
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Link, Output
from tb_featimp.network.ops.base import NO_WEIGHTS
from tb_featimp.results.measurement import Measurement
from tb_featimp.runtime.function import function_network
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner

InputPosition: TypeAlias = tuple[str, int | None]
"""A feature's input and, in a matrix or a series, its position."""

_PROBED_ROWS = 4096  # Enough to see whether outputs are probabilities.
_FEW = 0.005  # Fewer rounded rows than this barely change a root mean square.


@dataclass(frozen=True)
class Prediction:
    """One output of a model for some rows, with the logits behind it where those are known."""

    values: Array
    logits: Array | None = None


@dataclass(frozen=True)
class BlackBox:
    """A function of whole inputs, and the table's sample as that function takes it."""

    pack: Callable[[dict[str, Array]], Any]
    """Puts inputs into the form that `predict` takes."""
    predict: Callable[[Any], Any]
    inputs: Mapping[str, Array]
    features: Mapping[str, InputPosition]
    description: Description | None = None
    """Where the model's structure is known, under the names of `features`."""
    training: Any = None
    """What a Keras model was compiled with."""

    def column_names(self) -> dict[str, list[str] | None]:
        """Returns the feature of each column by input, or None where the columns have only numbers."""
        found: dict[str, list[str] | None] = {}
        for key, values in self.inputs.items():
            own = {name: at for name, (owner, at) in self.features.items() if owner == key}
            names = list(own) * (values.shape[-1] if None in own.values() and 1 < values.ndim < 4 else 1)
            found[key] = None if all(name == f"{key}[{at}]" for name, at in own.items()) else names
        return found


class BlackBoxExperiment:
    def __init__(self, box: BlackBox, table: Table, labels: Sequence[str], settings: Settings) -> None:
        nodes = {key: i for i, key in enumerate(box.inputs)}
        widths = Counter(key for key, _ in box.features.values())
        locations = {
            name: Location(nodes[key], None if at is None else _cells(box.inputs[key], at, widths[key]))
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
        for position, (name, part) in enumerate(first.items()):
            output = known.get(name) or compiled_output(self._box.training, name, position, 0)
            link = output.link if name in known else self._guess_link(part, output)
            heads.append(Head(name, part.values.shape[1], link, output.loss, output.loss_settings))
            links.append(link if are_chances(part.values) else None)
            if links[-1] and name not in known:
                notes.append(f"The values of {name} are taken as probabilities; shifts are of their logits.")
            if links[-1] and part.logits is None and (share := _is_rounded(part.values, link).mean()) > _FEW:
                notes.append(
                    f"{share:.1%} of the probabilities of {name} are rounded to 0 or 1, so shifts are "
                    "understated. Return logits to have them in full."
                )
        network = function_network(partial(_raw_outputs, self._box, links), self._box.inputs)
        measurement = self._study.measure(Runner(network, NO_WEIGHTS), heads)
        return replace(measurement, notes=(*notes, *measurement.notes))

    def _guess_link(self, part: Prediction, output: Output) -> Link | None:
        if part.logits is not None:
            is_sigmoid = np.allclose(linked(part.logits, "sigmoid"), part.values, atol=1e-2, equal_nan=True)
            return "sigmoid" if is_sigmoid else "softmax"
        if self._is_regression or output.loss_settings.from_logits or not are_chances(part.values):
            return None
        if add_up_to_one(part.values):
            return "softmax"
        return "sigmoid" if self._is_two_way else None


def _cells(values: Array, at: int, width: int) -> tuple[int, ...]:
    """Returns a column's positions in the flat row. A series may have its variables first or last."""
    cells: Array = np.arange(values[0].size).reshape(values.shape[1:])
    return tuple(cells.take(at, axis=-1 if cells.shape[-1] == width else 0).ravel().tolist())


def _is_rounded(chances: Array, link: Link | None) -> Array:
    """Marks the rows whose logits cannot be had back."""
    return np.asarray(((chances <= 0) | ((chances >= 1) & (link == "sigmoid"))).any(axis=1, keepdims=True))


def _raw_outputs(box: BlackBox, links: Sequence[Link | None], inputs: dict[str, Array]) -> Array:
    """Calls the function and undoes each output's link."""
    pairs = zip(_call(box, inputs).values(), links, strict=True)
    return np.hstack([_raw(part, link) for part, link in pairs])


def _raw(part: Prediction, link: Link | None) -> Array:
    if link is None:
        return part.values.astype(np.float32)
    if part.logits is not None:
        return part.logits
    # A probability that was rounded to 0 or 1, as a tree's are, gets Keras's clip; any other stays exact.
    clipped, exact = unlinked(part.values, link), unlinked(part.values, link, SMALLEST_CHANCE)
    return np.where(_is_rounded(part.values, link), clipped, exact)


def _call(box: BlackBox, inputs: dict[str, Array]) -> dict[str, Prediction]:
    """Returns each output as [rows, values], with its logits where the function gives those too."""
    count, result = len(next(iter(inputs.values()))), box.predict(box.pack(inputs))
    if isinstance(result, list | tuple) and all(np.shape(_values(part))[:1] == (count,) for part in result):
        result = {f"output_{i}": part for i, part in enumerate(result)}
    outputs = {}
    for name, part in (result if isinstance(result, Mapping) else {"the output": result}).items():
        values = np.asarray(_values(part), np.float64)
        if values.shape[:1] != (count,):
            raise UsageError(f"For {count:,} rows the model gave {name} of shape {list(values.shape)}.")
        logits = part.logits if isinstance(part, Prediction) else None
        flat = None if logits is None else logits.reshape(count, -1)
        outputs[str(name)] = Prediction(values.reshape(count, -1), flat)
    return outputs


def _values(part: Any) -> Any:
    return part.values if isinstance(part, Prediction) else part
