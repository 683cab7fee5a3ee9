"""Joins the checkpoints on disk to those that the store remembers, if they are of the same training."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.service.history.matching import TrainingMatcher
from tb_featimp.service.history.moves import take_over_moved
from tb_featimp.store import history
from tb_featimp.store.database import Database
from tb_featimp.store.history import Remembered, Training


@dataclass(frozen=True)
class Lineage:
    training: Training
    remembered: Sequence[Remembered]
    """All of its checkpoints, oldest first."""
    on_disk: dict[tuple[int, str], Checkpoint]
    """Those whose files are here, by step and fingerprint."""
    leftovers: Sequence[Checkpoint] = ()
    """Files that are here, but are of an earlier training into the same folder."""
    before: Sequence[Remembered] = ()
    """The checkpoints of that earlier training."""


def trace_lineage(
    database: Database,
    place: Training,
    checkpoints: Sequence[Checkpoint],
    abandoned: Sequence[Checkpoint],
    event_files: Collection[str],
) -> Lineage:
    """Returns the training that a series of checkpoints belongs to, and brings the store up to date with it.

    `place` gives the series' location and signature. `abandoned` are those that training went back from.
    """
    files = {_remember(checkpoint): checkpoint for checkpoint in checkpoints}
    kinship = TrainingMatcher(database, files)
    trainings = history.trainings_at(database, place.location, place.signature) or [place]
    histories = {training: history.remembered(database, training) for training in trainings}
    training, members = _training_of(list(files), histories)
    is_numbered = checkpoints[-1].step is not None
    known = _follow_renames(database, training, histories[training], members, kinship, is_numbered)
    if not _continues(training, known, members, event_files, kinship, is_numbered):
        written = {(each.fingerprint, each.modified) for each in known}
        training = replace(training, number=trainings[-1].number + 1)
        members = [each for each in members if (each.fingerprint, each.modified) not in written] or members
    origin = min(event_files, key=posixpath.basename, default="")
    is_outdated, training = origin != training.origin, replace(training, origin=origin)
    take_over_moved(database, training, members)
    earlier = [other for other in trainings if other.number < training.number and histories[other]]
    if not is_numbered:
        earlier = _join_versions(database, training, members[0], earlier, kinship)
    changes = _changes(history.remembered(database, training), members, abandoned, is_numbered)
    if changes or is_outdated:
        database.write(*history.remembering(training, changes))
    return Lineage(
        training,
        history.remembered(database, training),
        {_content(each): files[each] for each in members},
        [checkpoint for each, checkpoint in files.items() if each not in members],
        histories[earlier[-1]] if earlier else (),
    )


def _training_of(
    files: Sequence[Remembered], histories: dict[Training, list[Remembered]]
) -> tuple[Training, list[Remembered]]:
    """Returns the latest training that may have written any of the files, and those that it may have."""
    *earlier, latest = histories
    contents = set(map(_content, histories[latest]))
    older = {(each.fingerprint, each.modified) for training in earlier for each in histories[training]}
    members = [f for f in files if _content(f) in contents or (f.fingerprint, f.modified) not in older]
    return (latest, members) if members else _training_of(files, {each: histories[each] for each in earlier})


def _follow_renames(
    database: Database,
    training: Training,
    known: list[Remembered],
    files: Sequence[Remembered],
    kinship: TrainingMatcher,
    is_numbered: bool,
) -> list[Remembered]:
    """Returns `known` once checkpoints that only got another step or fingerprint are under the new one."""
    contents, present = set(map(_content, known)), set(map(_content, files))
    gone = [each for each in known if _content(each) not in present and each.state == "kept"]
    by_writing = {(each.fingerprint, each.modified): each for each in gone if is_numbered}
    by_step = {each.step: each for each in gone}
    renames: dict[Remembered, Remembered] = {}
    for file in (file for file in files if _content(file) not in contents):
        if old := by_writing.get((file.fingerprint, file.modified)):
            renames[old] = file
        elif (old := by_step.get(file.step)) and kinship.are_same(old, file):
            renames[old] = file  # A large file's fingerprint changes with its time.
    if not renames:
        return known
    database.write(
        *history.remembering(training, renames.values()),
        history.inheriting((new.id_in(training), old.id_in(training)) for old, new in renames.items()),
        *history.forgetting(old.id_in(training) for old in renames),
    )
    return history.remembered(database, training)


def _continues(
    training: Training,
    known: Sequence[Remembered],
    files: Sequence[Remembered],
    event_files: Collection[str],
    kinship: TrainingMatcher,
    is_numbered: bool,
) -> bool:
    """Says whether the files are of the training that the store knows in their place."""
    contents, present = set(map(_content, known)), set(map(_content, files))
    known = [each for each in known if each.state != "abandoned"]
    if not known:
        return True
    names = set(map(posixpath.basename, event_files))
    was_wiped = bool(training.origin) and posixpath.basename(training.origin) not in names
    first_new = next((file for file in files if _content(file) not in contents), None)
    if first_new is None:  # A run with the same seed starts out with the same files.
        return not (was_wiped and names) or not {*known}.isdisjoint(files)
    survivors = [each for each in known if _content(each) in present]
    if first_new.step > known[-1].step or not is_numbered:
        # Unless the last known one is still here, all were replaced: by later ones, or by another model's.
        return known[-1] in survivors or (not was_wiped and kinship.are_related(known, first_new))
    # Training went back. That is a resumption only if what it resumed from is still there.
    if earlier := [each for each in survivors if each.step < first_new.step]:
        return kinship.are_related(earlier, first_new)
    is_copy = any(each.fingerprint == first_new.fingerprint for each in known)
    fills_a_gap = bool(survivors) and all(each.step != first_new.step for each in known)
    return is_copy or (fills_a_gap and kinship.are_related(survivors[::-1], first_new))


def _join_versions(
    database: Database,
    training: Training,
    file: Remembered,
    earlier: list[Training],
    kinship: TrainingMatcher,
) -> list[Training]:
    """Takes in earlier versions of a file that format 1 stored apart, and returns the other trainings."""
    while earlier and posixpath.basename(earlier[-1].origin) == posixpath.basename(training.origin):
        versions = history.remembered(database, earlier[-1])
        successor = next(iter(history.remembered(database, training)), file)
        if any(each.step for each in versions) or not kinship.are_related(versions, successor):
            break
        *earlier, other = earlier
        database.write(
            *history.remembering(training, versions),
            history.inheriting((each.id_in(training), each.id_in(other)) for each in versions),
            *history.forgetting(each.id_in(other) for each in versions),
        )
    return earlier


def _changes(
    known: Sequence[Remembered],
    files: Sequence[Remembered],
    abandoned: Sequence[Checkpoint],
    is_numbered: bool,
) -> list[Remembered]:
    """Returns what to write so that the store has the files, and knows what training went back from."""
    contents, present = set(map(_content, known)), set(map(_content, files))
    left_behind = {_content(_remember(checkpoint)) for checkpoint in abandoned}
    steps, fingerprints = {file.step for file in files}, {each.fingerprint for each in known}
    newest_known = max((file.step for file in files if _content(file) in contents), default=-1)
    # A file below one that is still here only fills a gap, and a copy is no sign of training.
    new = (f.step for f in files if f.step > newest_known and f.fingerprint not in fingerprints)
    resumed_at = min(new, default=float("inf"))
    overtaken = [
        replace(each, state="abandoned")
        for each in known
        if is_numbered and each.state != "abandoned" and _content(each) not in present
        if each.step in steps or each.step > resumed_at or _content(each) in left_behind
    ]
    unchanged = set(known)
    return [*overtaken, *(file for file in files if file not in unchanged)]


def _remember(checkpoint: Checkpoint) -> Remembered:
    path = posixpath.join(checkpoint.folder.location, checkpoint.path)
    return Remembered(checkpoint.step or 0, path, checkpoint.fingerprint, checkpoint.modified)


def _content(checkpoint: Remembered) -> tuple[int, str]:
    return checkpoint.step, checkpoint.fingerprint
