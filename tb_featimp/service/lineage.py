"""Joins the checkpoints on disk to those that the store remembers, if they are of the same training."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.store.database import Database
from tb_featimp.store.history import ModelKey, Remembered, remembered, revise


@dataclass(frozen=True)
class Entry:
    """A checkpoint in a model's history."""

    step: int
    path: str
    fingerprint: str
    checkpoint: Checkpoint | None
    """None once its files are gone."""


@dataclass(frozen=True)
class Lineage:
    entries: tuple[Entry, ...]
    leftovers: tuple[Checkpoint, ...]
    """Still on disk, but from an earlier training into the same folder."""


def trace_lineage(
    database: Database,
    key: ModelKey,
    on_disk: Sequence[Checkpoint],
    event_files: Collection[str],
    descends: Callable[[str, Checkpoint], bool],
) -> Lineage:
    """`descends` says whether a checkpoint's weights grew out of those stored under a fingerprint."""
    everything = remembered(database, key)
    training = everything[-1].training if everything else 0
    known = [entry for entry in everything if entry.training == training]
    contents = {(entry.step, entry.fingerprint) for entry in known}
    written = {(entry.fingerprint, entry.modified) for entry in everything}
    new = [c for c in on_disk if (c.fingerprint, c.modified) not in written]
    fresh = [c for c in new if (_step(c), c.fingerprint) not in contents]
    if known and fresh and not _continues(known, fresh[0], on_disk, event_files, descends):
        training, known, contents = training + 1, [], set()
    members = [c for c in on_disk if c in new or (_step(c), c.fingerprint) in contents] or list(on_disk)

    present = {_step(c): c for c in members}
    resumed_at = _step(fresh[0]) if fresh else None
    gone = [entry for entry in known if entry.step not in present]
    abandoned = [entry for entry in gone if resumed_at is not None and entry.step > resumed_at]
    if new:
        origin = min(event_files, key=posixpath.basename, default="")
        added = [Remembered(training, origin, _step(c), _location(c), c.fingerprint, c.modified) for c in new]
        revise(database, key, added, abandoned)

    logdir = members[0].folder.location.rstrip("/") + "/"
    entries = [Entry(step, c.path, c.fingerprint, c) for step, c in present.items()]
    entries += [
        Entry(e.step, e.location.removeprefix(logdir), e.fingerprint, None)
        for e in gone
        if e not in abandoned and e.step < max(present)
    ]
    entries.sort(key=lambda entry: entry.step)
    return Lineage(tuple(entries), tuple(c for c in on_disk if c not in members))


def _continues(
    known: Sequence[Remembered],
    first_new: Checkpoint,
    on_disk: Sequence[Checkpoint],
    event_files: Collection[str],
    descends: Callable[[str, Checkpoint], bool],
) -> bool:
    step, fingerprints = _step(first_new), {c.fingerprint for c in on_disk}
    survivors = [entry for entry in known if entry.fingerprint in fingerprints]
    if step > known[-1].step:
        if known[-1] in survivors:
            return True
        # Every checkpoint was replaced unseen: by later ones, or by another model's.
        names = {posixpath.basename(path) for path in event_files}
        was_wiped = bool(known[-1].origin) and posixpath.basename(known[-1].origin) not in names
        return not was_wiped and descends(known[-1].fingerprint, first_new)
    # Training went back. That is a resumption only if what it resumed from is still there.
    earlier = [entry for entry in survivors if entry.step < step]
    if earlier:
        return descends(earlier[-1].fingerprint, first_new)
    is_filling_in = bool(survivors) and all(entry.step != step for entry in known)
    return is_filling_in and descends(survivors[0].fingerprint, first_new)


def _step(checkpoint: Checkpoint) -> int:
    return checkpoint.step or 0


def _location(checkpoint: Checkpoint) -> str:
    return posixpath.join(checkpoint.folder.location, checkpoint.path)
