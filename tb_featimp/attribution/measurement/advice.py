"""Which features could be dropped together, what that would save, and why the others stay."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain

from tb_featimp.arrays import finite_or_none
from tb_featimp.attribution.measurement.verdicts import Criteria
from tb_featimp.attribution.permutation import Effect, Names
from tb_featimp.data.association import clusters
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import DropAdvice, MeasuredFeature
from tb_featimp.results.statistics import Block


class DropSelector:
    """Picks what to drop. `effect_of` shuffles any features together."""

    def __init__(
        self, criteria: Criteria, effect_of: Callable[[Names], Effect], description: Description | None
    ) -> None:
        self._criteria, self._effect_of, self._description = criteria, cache(effect_of), description

    def advise(
        self, harmless: Mapping[str, float], wholes: Iterable[Names]
    ) -> tuple[DropAdvice | None, list[str]]:
        """Returns the advice, and a note on each kind of harmless feature that it leaves out.

        `harmless` holds the harm bounds of the features that are harmless alone; asking that of each keeps
        one whose removal helps from hiding another's harm. Each of `wholes` goes whole or not at all.
        """
        groups = clusters(wholes)
        grouped = set(chain(*groups))
        units = [*((name,) for name in harmless if name not in grouped), *groups]
        whole = [unit for unit in units if harmless.keys() >= set(unit)]
        whole.sort(key=lambda unit: (-parameters_of(unit, self._description), max(harmless[n] for n in unit)))
        chosen, notes = self._extended((), whole), []
        if kept := [name for name in chain(*whole) if name not in chosen]:
            notes.append(
                f"Keep {listed(kept, str)} for now: though harmless one by one, shuffled together with "
                f"{'those advised' if chosen else 'each other'} the harm may pass the tolerance."
            )
        if bound := [name for unit in units if unit not in whole for name in unit if name in harmless]:
            notes.append(
                f"Keep {listed(bound, str)}: a group is dropped whole or not at all, and other members are "
                "not shown to be harmless."
            )
        return self._advice(chosen) if chosen else None, notes

    def _advice(self, chosen: Names) -> DropAdvice:
        saved, criteria = parameters_of(chosen, self._description), self._criteria
        them = "it" if len(chosen) == 1 else "them"
        message = (
            f"Going without {listed(chosen, str)} adds less than "
            f"{criteria.tolerated:.2g} to the loss on these rows. That is the tolerance: "
            f"{100 * criteria.tolerance:.3g}% of what the model gains over a constant guess. "
        )
        message += f"Dropping {them} would save {saved:,} parameter{'s' * (saved > 1)}. " if saved else ""
        bound = finite_or_none(criteria.harm_bound(self._effect_of(chosen)))
        return DropAdvice(chosen, saved, f"{message}To confirm, retrain without {them}.", bound)

    def _extended(self, chosen: Names, more: Sequence[Names]) -> Names:
        """Adds all of `more` that can be added, by halves."""
        together = (*chosen, *chain(*more))
        if not more or self._criteria.is_harmless(self._effect_of(together)):
            return together
        if len(more) == 1:
            return chosen
        half = len(more) // 2
        return self._extended(self._extended(chosen, more[:half]), more[half:])


def open_questions(features: Sequence[MeasuredFeature], rows: int) -> list[str]:
    """Returns notes on the features that are neither plainly needed nor advised against."""
    notes = []
    if unsettled := {f.name: f.rows_needed for f in features if f.rows_needed}:
        low, high = min(unsettled.values()), max(unsettled.values())
        notes.append(
            f"{rows:,} rows are too few to show {listed(list(unsettled), str)} either useful or harmless, so "
            f"dropping {'it' if len(unsettled) == 1 else 'them'} is not advised. "
            f"About {low:,}{f' to {high:,}' * (high > low)} rows would do."
        )
    needed = (f for f in features if f.verdict == "useful" and f.conditional)
    if spare := [f.name for f in needed if f.conditional and f.conditional.verdict == "not_useful"]:
        notes.append(
            f"This model needs {listed(spare, str)}, but given the other columns "
            f"{'it adds' if len(spare) == 1 else 'each adds'} next to nothing. A retrained model may do "
            f"without {'it' if len(spare) == 1 else 'any one of them'}."
        )
    return notes


def parameters_of(names: Collection[str], description: Description | None) -> int:
    """Counts the parameters that go with these features and their crosses. A shared table stays."""
    if description is None:
        return 0
    going: set[Block] = set()
    staying: set[Block] = set()
    for feature in description.features:
        goes = any(name in names for name in (feature.name, *feature.sources))
        (going if goes else staying).update(description.blocks(feature))
    return sum(map(description.size, going - staying))
