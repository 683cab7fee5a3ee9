"""Simulated rows as a user would read them: in round figures, and starting with a typical one."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.flaws import Flaw
from tb_featimp.data.binding.model_inputs import ModelInputs
from tb_featimp.data.inference import Inputs
from tb_featimp.data.samples.base import NumberedRows, Sample
from tb_featimp.data.samples.numbers import numbers_in
from tb_featimp.data.simulation.numeric import ASSUMED
from tb_featimp.errors import CannotRunError
from tb_featimp.network.description import Description
from tb_featimp.phrases import RECORD_ADVICE, listed
from tb_featimp.results.importance import Trust, least_trust, overall_trust
from tb_featimp.results.prediction import RowSource, Value
from tb_featimp.runtime.rows import Location, Rows, written
from tb_featimp.runtime.runner import Runner

_DIGITS = 3  # Of a number's deviation.
_GIVE_ROWS = "Give rows of data with --data (in TensorBoard, --featimp_data)."


class SimulatedSample(Sample):
    def __init__(self, description: Description, evidence: Inputs) -> None:
        network, simulation = description.network, evidence.simulation
        if network is None or simulation is None:
            raise CannotRunError(f"{evidence.obstacle}. {_GIVE_ROWS if network else RECORD_ADVICE}")
        for name, reason in simulation.hidden.items():
            raise CannotRunError(f"There are no simulated values of {name}, since {reason}. {_GIVE_ROWS}")
        self._simulation = simulation
        inputs, rows = ModelInputs(description, network), simulation.rows
        rounded = {
            (node := network.inputs[name]): _rounded(values, network.nodes[node].dtype == "int").reshape(
                rows.values[node].shape
            )
            for name, values in numbers_in(description, rows).items()
        }
        super().__init__(inputs, NumberedRows(rows.with_values(rounded), np.arange(len(rows))), len(rows))
        self.rows = self._typical_first()

    def source(self, features: Collection[str] = ()) -> RowSource:
        bases, doubts = self._simulation.bases, self.inputs.description.doubts
        names = [name for name in features or self.players.values() if bases.get(name)]
        trusts = [least_trust(*(basis.trust for basis in bases[name])) for name in names]
        notes = [doubt.reason for doubt in doubts]
        if unscaled := [name for name in names if ASSUMED in bases[name]]:
            notes.append(
                f"The files do not show the scale of {listed(unscaled, str, 4)}, so the values are "
                "taken to be standardised, which may not be your units."
            )
        # Never high: how the columns go together, and their shapes, are known roughly at best.
        caps: list[Trust] = ["medium", *(doubt.trust for doubt in doubts)]
        if any(map(self.tied_with, names)):
            caps.append(self._simulation.tie_basis.trust)
        trust = least_trust(overall_trust(trusts), *caps)
        return RowSource("simulated", trust, tuple(notes))

    def row(self, number: int) -> tuple[Rows, Value]:
        return self.rows.take(slice(number, number + 1)), None

    def in_order(self, count: int, notes: list[str]) -> Iterator[NumberedRows]:
        if count:
            yield NumberedRows(self.rows.take(slice(count)), self.row_numbers[:count])

    def changed(self, runner: Runner, rows: Rows, values: Mapping[int, Array]) -> tuple[Rows, list[Flaw]]:
        raw = {i: rows.values[i] for i in self.network.inputs.values()}
        own = set(map(str, self.inputs.complete(raw)[1]))  # Such as a word made up for the unknown ones.
        feeds, flaws = self.inputs.complete({**raw, **values})
        rows, flaws = rows.with_values({i: feeds[i] for i in values}), [f for f in flaws if str(f) not in own]
        names = self.network.names_of(values)
        drawn = [at for name in names for at in rows.features.get(name, ()) if at.node not in raw]
        if not drawn or any(flaw.is_fatal for flaw in flaws):
            return rows, flaws
        # These were drawn as ids, which must now follow from the raw value.
        made = runner.values(self.inputs.rows(feeds), [at.node for at in drawn])
        return rows.with_values(written(rows.values, {at: at.read(made[at.node]) for at in drawn})), flaws

    def tied_with(self, name: str) -> tuple[str, ...]:
        return tuple(sorted({each for tie in self._simulation.ties if name in tie for each in tie} - {name}))

    def values(self, rows: Rows, name: str) -> list[Value]:
        node = self.network.inputs[name]
        if Location(node) not in rows.features.get(name, ()):
            return [None] * len(rows)
        vocabulary, values = self.inputs.domains.vocabularies.get(node), super().values(rows, name)
        if vocabulary is None:
            return values
        known = {*vocabulary.words, *map(str, vocabulary.words)}

        def is_known(word: object) -> bool:
            return word in known or str(word) in known

        return [
            tuple(filter(is_known, v)) if isinstance(v, tuple) else v if is_known(v) else None for v in values
        ]

    def is_unnamed(self, rows: Rows, name: str) -> bool:
        return self.values(rows.take(slice(1)), name) == [None]

    def _typical_first(self) -> Rows:
        """Gives the first row each number's median, and each category's most common value."""
        rows, donors = self.rows, dict[Location, Array]()
        numbers = numbers_in(self.inputs.description, rows)
        for name in self.players.values():
            locations = [at for at in rows.features[name] if at.node in rows.values]
            if name in numbers:
                typical = np.argsort(numbers[name])[np.count_nonzero(np.isfinite(numbers[name])) // 2]
            else:
                cells = locations[0].read(rows.values[locations[0].node]).reshape(len(rows), -1)
                keys = list(map(tuple, cells.tolist()))
                typical = keys.index(Counter(keys).most_common(1)[0][0])
            donors |= dict.fromkeys(locations, np.append(typical, np.arange(1, len(rows))))
        return rows.mixed(np.arange(len(rows)), donors)


def _rounded(values: Array, is_whole: bool) -> Array:
    if is_whole:
        return np.nan_to_num(values).round().astype(np.int64)
    deviation = np.nanstd(values, dtype=np.float64) if np.isfinite(values).any() else 0
    decimals = _DIGITS - 1 - math.floor(math.log10(deviation)) if 0 < deviation < math.inf else _DIGITS
    return values.astype(np.float64).round(decimals).astype(np.float32)
