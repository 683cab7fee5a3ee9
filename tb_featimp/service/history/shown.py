"""Which of a training's checkpoints are shown, and notes on those that cannot be."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby

from tb_featimp.phrases import listed
from tb_featimp.service.entries import Entry
from tb_featimp.service.history.lineage import Lineage
from tb_featimp.store.history import Remembered

_LOSSES = {
    "abandoned": "because training went back to an earlier one",
    "erased": "because `tb-featimp store --prune` ran while the folder was elsewhere",
    "kept": "because the files were deleted unread. `tb-featimp index --watch` reads them in time",
}
_SHORTEST_RANGE = 4  # Fewer steps read better one by one.


def shown_entries(lineage: Lineage, logdir: str, has_results: Collection[str]) -> tuple[Entry, ...]:
    """Returns the checkpoints that are on disk or have results, by the ids in `has_results`, oldest first."""
    entries = []
    for each in lineage.remembered:
        identity = each.id_in(lineage.training)
        files = lineage.on_disk.get((each.step, each.fingerprint))
        if files or (each.state == "kept" and identity in has_results):
            path = files.path if files else each.path.removeprefix(logdir.rstrip("/") + "/")
            entries.append(Entry(identity, each.step, path, each.fingerprint, files))
    return tuple(entries)


def loss_notes(
    lineage: Lineage, shown: Sequence[Entry], listed_files: Collection[str], unit: str
) -> Iterator[str]:
    """Yields a sentence for each cause of a gap. Files that are listed among the problems need none."""
    steps = {entry.step for entry in shown}
    lost = [c for c in lineage.remembered if c.step not in steps and c.fingerprint not in listed_files]
    every_step = sorted(steps | {each.step for each in lost})
    for state, cause in _LOSSES.items():
        if own := {each.step for each in lost if each.state == state}:
            yield f"The history lacks {name_steps(unit, own, every_step)}, {cause}."
    if before := _deleted(lineage.before, listed_files):
        which = f" ({name_steps(unit, before, before)})" if any(before) else ""
        yield f"The history of an earlier training into the same folder{which} is left out."


def name_steps(unit: str, steps: Iterable[int], among: Iterable[int]) -> str:
    """Returns words such as "epochs 1 to 4 and 7", where a range stands for all of `among` within it."""
    wanted, pieces = set(steps), []
    for is_wanted, group in groupby(sorted(among), wanted.__contains__):
        run = [f"{step:,}" for step in group] if is_wanted else []
        pieces += run if len(run) < _SHORTEST_RANGE else [f"{run[0]} to {run[-1]}"]
    return f"{unit}{'s' * (len(wanted) > 1)} {listed(pieces, str)}"


def _deleted(checkpoints: Iterable[Remembered], listed_files: Collection[str]) -> set[int]:
    return {each.step for each in checkpoints if each.fingerprint not in listed_files}
