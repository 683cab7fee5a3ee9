"""Which features could be dropped together, and what that would save."""

from collections.abc import Callable, Collection, Sequence

from tb_featimp.attribution.permutation import Names
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import DropAdvice, MeasuredFeature
from tb_featimp.results.statistics import Block


def advise(
    idle: Sequence[MeasuredFeature], is_harmless: Callable[[Names], bool], description: Description | None
) -> DropAdvice | None:
    """Advises on features of no use one by one. `is_harmless` tests whether that holds together."""
    candidates: list[str] = []
    for feature in sorted(idle, key=lambda f: (-parameters_of([f.name], description), f.loss_increase or 0)):
        if not set(feature.correlated_with).intersection(candidates):
            candidates.append(feature.name)
    chosen = _extended((), tuple(candidates), is_harmless)
    if not chosen:
        return None
    saved = parameters_of(chosen, description)
    them = "it" if len(chosen) == 1 else "them"
    saving = f"would save {saved:,} parameters" if saved else "may cost nothing"
    message = (
        f"Shuffling {listed(chosen, str)}{' together' * (len(chosen) > 1)} did not raise the loss beyond "
        f"chance on these rows. Dropping {them} {saving}; retrain without {them} to confirm."
    )
    if kept := [feature.name for feature in idle if feature.name not in chosen]:
        message += f" Keep {listed(kept, str)} for now: dropping those too may cost accuracy."
    return DropAdvice(chosen, saved, message)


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


def _extended(chosen: Names, more: Names, is_harmless: Callable[[Names], bool]) -> Names:
    """Adds all of `more` that can be added, by halves."""
    if not more or is_harmless(chosen + more):
        return chosen + more
    if len(more) == 1:
        return chosen
    half = len(more) // 2
    return _extended(_extended(chosen, more[:half], is_harmless), more[half:], is_harmless)
