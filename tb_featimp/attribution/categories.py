"""The categories of one feature: what each does to the output, and how far that can be trusted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from tb_featimp.arrays import Array, finite_or_none
from tb_featimp.attribution.category_search import category_name, matching
from tb_featimp.attribution.curves import responses
from tb_featimp.attribution.measurement.objective import check_output, heads_of
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.evidence.lookups import UsageFinder
from tb_featimp.data.inference import NO_USAGE, Inputs, RowUsage
from tb_featimp.data.simulation.result import CategorySetter
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.results.categories import CategoryOrder, CategoryPage
from tb_featimp.runtime.budget import affordable_rows
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights
from tb_featimp.threads import one_blas_thread

_MOST_LISTED = 1 << 21  # About 100 MB of figures.
_MOST_SIMULATED = 1024  # Leaves 128 simulated rows for each, of those below.
_CHECKED_EXTREMES = 100  # The first two pages at either end.
_SIMULATED_ROWS_IN_ALL = 1 << 17  # A few tenths of a second for an ordinary model.
_GATHERED_AT_ONCE = 1 << 14  # Bounds the memory for wide vectors.


class CategoryTable:
    """Computes every listed category's figures once; pages then only filter and sort."""

    def __init__(
        self,
        description: Description,
        reader: Reader,
        inputs: Inputs,
        feature: Feature,
        part: Part,
        output: int,
    ) -> None:
        block = part.category_block
        self._block = block if block and block.variable in reader.tensors else None
        self._table = BlockReader(reader, self._block) if self._block else None
        self._total = self._table.rows if self._table else part.categories or 0
        if part.kind == "numeric":
            raise UsageError(f"This part of {feature.name!r} is a number, which has no categories.")
        self._reader, self._part = reader, part
        self._notes: list[str] = []
        self._outputs = 1
        self._usage = self._fullest_usage(description, inputs.usage(part) or NO_USAGE)
        self._rows = self._listed_rows()
        self._frequency = self._usage.frequency_of(self._rows)
        with np.errstate(all="ignore"), one_blas_thread():
            self._norms = self._of_vectors(lambda vectors: np.linalg.norm(vectors, axis=1))
            self._effects = self._find_effects(description, inputs, feature, output)
        self._ordered = lru_cache(maxsize=2)(self._order)
        self._matching = lru_cache(maxsize=2)(lambda search: matching(search, self._rows, part.labels))

    def page(
        self, search: str, order: CategoryOrder, offset: int, limit: int, rare_last: bool = True
    ) -> CategoryPage:
        """Returns a page of those that `search` finds."""
        places = self._ordered(order)
        if search := search.strip():
            places = places[self._matching(search)[places]]
        notes: list[str] = []
        if rare_last and order not in ("row", "frequency"):
            places, notes = self._with_rare_last(places)
        categories = tuple(
            self._usage.category(
                int(self._rows[i]),
                self._part,
                effect=finite_or_none(self._effects[i]),
                norm=finite_or_none(self._norms[i]),
            )
            for i in places[offset : offset + limit]
        )
        return CategoryPage(categories, len(places), self._total, (*notes, *self._notes), self._outputs)

    def _order(self, order: CategoryOrder) -> Array:
        if order == "row":
            return np.arange(len(self._rows))
        frequency = np.nan_to_num(self._frequency)
        if order == "frequency":
            return np.argsort(-frequency, kind="stable")
        sizes = {"effect": np.abs(self._effects), "positive": self._effects, "negative": -self._effects}
        return np.lexsort((-frequency, -sizes.get(order, self._norms)))

    def _with_rare_last(self, places: Array) -> tuple[Array, list[str]]:
        """Moves rare and then untrained rows to the end, and says so if that changes the order."""
        frequency = np.nan_to_num(self._frequency[places])
        doubt = (frequency < self._usage.rare_below).astype(np.int8) + (frequency == 0)
        moved = places[np.argsort(doubt, kind="stable")]
        sound = int(np.count_nonzero(doubt == 0))
        if not doubt[:sound].any():
            return moved, []
        first = int(np.flatnonzero(doubt)[0])
        name = category_name(self._part.labels, int(self._rows[places[first]]))
        return moved, [
            f"Rare and untrained categories come last, from place {sound + 1:,}, since their weights are "
            f"mostly chance. By its figure alone, “{name}” would be in place {first + 1:,}."
        ]

    def _fullest_usage(self, description: Description, usage: RowUsage) -> RowUsage:
        """Reads a large table's lookups again, since `Inputs` keeps only a sample of them."""
        if not usage.basis.counts:
            self._notes.append(
                "The files do not show how often each row was looked up, so rare ones are not marked."
            )
        elif usage.basis.trust != "high":
            self._notes.append(f"Rough figures: {usage.basis.text}.")
        if usage is NO_USAGE or usage.complete or not self._block:
            return usage
        fuller = UsageFinder(description, [self._reader]).usage(self._block, _MOST_LISTED)
        return fuller if fuller and fuller.basis.counts and len(fuller.rows) > len(usage.rows) else usage

    def _listed_rows(self) -> Array:
        if self._total <= _MOST_LISTED:
            return np.arange(self._total)
        rows = self._usage.rows if len(self._usage.rows) else np.arange(_MOST_LISTED)
        self._notes.append(
            f"Only {len(rows):,} of the {self._total:,} rows are listed, every frequent one among them."
        )
        return rows

    def _of_vectors(self, function: Callable[[Array], Array]) -> Array:
        if not self._table or not self._total:
            return np.full(len(self._rows), np.nan)
        if len(self._rows) == self._total:
            return self._table.map(function)
        runs = range(0, len(self._rows), _GATHERED_AT_ONCE)
        return np.concatenate([function(self._vectors(slice(i, i + _GATHERED_AT_ONCE))) for i in runs])

    def _vectors(self, places: Array | slice) -> Array:
        assert self._table
        return self._table.gather(self._rows[places])

    def _find_effects(self, description: Description, inputs: Inputs, feature: Feature, output: int) -> Array:
        effects = np.full(len(self._rows), np.nan)
        chosen, simulate = self._worth_simulating(), None
        with suppress(CannotRunError):  # The ranking's note gives the reason.
            simulate = self._simulation(description, inputs, feature, output)
        if not simulate:
            self._notes.append(
                "Effects are not shown, because the network behind this feature cannot be simulated."
            )
            return effects
        effects[chosen] = simulate(chosen)
        if len(chosen) < len(effects) and self._block:
            effects = self._extend(effects, simulate)
        finite = np.isfinite(effects)
        weights = np.nan_to_num(self._frequency) if len(self._usage.rows) else np.ones(len(effects))
        return np.asarray(effects - effects[finite] @ weights[finite] / weights[finite].sum())

    def _simulation(
        self, description: Description, inputs: Inputs, feature: Feature, output: int
    ) -> Callable[[Array], Array] | None:
        """Returns a function from places in the list to the mean output with each one's category."""
        network, node, simulation = description.network, self._part.node, inputs.simulation
        setters = simulation.setters.get((feature.name, node)) if simulation and node is not None else None
        if not (network and simulation and setters and self._total):
            return None
        runner, rows = Runner(network, CheckpointWeights(self._reader, network.constants)), simulation.rows
        runs = min(self._total, _MOST_SIMULATED)
        rows = rows.take(slice(_SIMULATED_ROWS_IN_ALL // runs))
        rows = rows.take(slice(affordable_rows(runner, rows, runs)))
        heads = heads_of(runner, rows)
        check_output(output, heads)
        self._outputs = sum(head.width for head in heads)
        sound = rows.take(np.flatnonzero(np.isfinite(runner.outputs(rows)[:, output])))
        return lambda places: _mean_outputs(runner, sound, setters, self._rows[places], output)

    def _worth_simulating(self) -> Array:
        """Picks the most frequent rows, and others from all over the table."""
        if len(self._rows) <= _MOST_SIMULATED:
            return np.arange(len(self._rows))
        half = _MOST_SIMULATED // 2
        frequent = np.argpartition(-np.nan_to_num(self._frequency), half)[:half]
        return np.union1d(frequent, np.linspace(0, len(self._rows) - 1, half).astype(np.int64))

    def _extend(self, simulated: Array, simulate: Callable[[Array], Array]) -> Array:
        """Fills in the other rows by a linear fit to their vectors, then simulates its strongest."""
        known = np.flatnonzero(np.isfinite(simulated))
        if len(known) < 8:
            return simulated
        fitted, checked = np.delete(known, np.s_[::4]), known[::4]
        vectors = self._vectors(fitted).astype(np.float64)
        slopes = np.linalg.lstsq(np.c_[vectors, np.ones(len(fitted))], simulated[fitted], rcond=1e-6)[0]
        effects = self._of_vectors(lambda rows: rows @ slopes[:-1] + slopes[-1])
        miss = float(np.sqrt(np.mean(np.square(effects[checked] - simulated[checked]))))
        effects[known] = simulated[known]
        trusted = np.flatnonzero(~(self._frequency < self._usage.rare_below) & np.isfinite(effects))
        ranked = trusted[np.argsort(effects[trusted])]
        extremes = np.setdiff1d(np.append(ranked[:_CHECKED_EXTREMES], ranked[-_CHECKED_EXTREMES:]), known)
        effects[extremes] = simulate(extremes)
        self._notes.append(
            f"Effects are simulated for {len(known) + len(extremes):,} rows, among them the most frequent "
            "and the strongest. The others come from a linear fit to their vectors, which misses by about "
            f"{miss:.2g}."
        )
        return effects


def _mean_outputs(
    runner: Runner, rows: Rows, setters: Sequence[CategorySetter], categories: Array, output: int
) -> Array:
    """Returns the mean output when every row has a category, and it alone where the feature is a list."""
    means = np.full(len(categories), np.nan)
    if not len(rows):
        return means
    example = runner.values(rows.take(slice(1)), [setter.location.node for setter in setters])

    def values(setter: CategorySetter, chosen: Array) -> Array:
        like = setter.location.read(example[setter.location.node])
        ids = np.where(np.arange(like.size) == 0, chosen[:, None] - setter.rows.start, -1)
        return setter.values(ids).astype(like.dtype).reshape(len(chosen), *like.shape[1:])

    for span in {setter.rows for setter in setters}:
        if (inside := (categories >= span.start) & (categories < span.stop)).any():
            points = {s.location: values(s, categories[inside]) for s in setters if s.rows == span}
            means[inside] = responses(runner, rows, points, output).mean(axis=0, dtype=np.float64)
    return means
