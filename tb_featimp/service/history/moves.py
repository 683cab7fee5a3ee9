"""Finds a training's history again after its files were moved. A mere copy starts a history of its own."""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.store import history
from tb_featimp.store.database import Database
from tb_featimp.store.history import Remembered, Training


def take_over_moved(database: Database, training: Training, files: Sequence[Remembered]) -> None:
    """Gives a training the history of any other that had one of its files, and has left its own place."""
    by_step = {file.step: file for file in files}
    for other, has_more in history.trainings_with(database, (file.fingerprint for file in files)).items():
        if (other.location, other.signature) == (training.location, training.signature):
            continue
        if not has_more and not _is_missing_folder(posixpath.dirname(other.location)):
            continue
        theirs, ours = history.remembered(database, other), history.remembered(database, training)
        shared = [c for c in theirs if c.step in by_step and by_step[c.step].fingerprint == c.fingerprint]
        if not shared:
            continue
        # Runs with one seed share their first checkpoint, so what came after it takes more to claim.
        is_same_run = any(by_step[c.step].modified == c.modified for c in shared) or (
            bool(other.origin) and posixpath.basename(other.origin) == posixpath.basename(training.origin)
        )
        takes_later = is_same_run and all(each.step <= shared[-1].step for each in ours)
        claimed = theirs if takes_later else theirs[: theirs.index(shared[-1]) + 1]
        held = {(each.step, each.fingerprint) for each in ours}
        gained = [each for each in claimed if (each.step, each.fingerprint) not in held]
        brings_history = any(each not in shared for each in gained)
        is_ended = is_same_run and _is_missing(other, theirs)
        if not is_ended and not (brings_history and _has_left(theirs, training, files)):
            continue
        old, new = _differing_starts(shared[-1].path, by_step[shared[-1].step].path)
        added = [replace(each, path=_rebased(each.path, old, new)) for each in gained]
        database.write(
            *history.remembering(training, added),
            history.inheriting((each.id_in(training), each.id_in(other)) for each in claimed),
            *history.forgetting(each.id_in(other) for each in theirs if is_ended and takes_later),
        )


def follow_event_files(database: Database, trainings: Iterable[Training], here: Mapping[str, str]) -> bool:
    """Moves each training whose first event file is now `here`, by name, and says whether any was moved.

    An event file's name holds a time and a host, so it marks a training even when no checkpoint is left.
    """
    moved = False
    for training in trainings:
        now = here.get(posixpath.basename(training.origin), training.origin)
        if now == training.origin or not os.path.isabs(training.origin) or os.path.exists(training.origin):
            continue
        old, new = _differing_starts(training.origin, now)
        target = replace(training, location=_rebased(training.location, old, new), origin=now)
        known = history.remembered(database, training)
        is_taken = any(
            t.id == target.id for t in history.trainings_at(database, target.location, target.signature)
        )
        if not is_taken and _has_left(known, target, ()):
            database.write(
                *history.remembering(target, [replace(c, path=_rebased(c.path, old, new)) for c in known]),
                history.inheriting((each.id_in(target), each.id_in(training)) for each in known),
                *history.forgetting(each.id_in(training) for each in known),
            )
            moved = True
    return moved


def is_gone_for_good(training: Training, known: Sequence[Remembered]) -> bool:
    """Says whether a training's folder is missing, and was not just renamed or had one above it renamed."""
    if not _is_missing_folder(folder := history.shared_folder(training.location, known[-1].path)):
        return False
    missing = next(path for path in (*reversed(Path(folder).parents), Path(folder)) if not path.is_dir())
    try:
        siblings = list(missing.parent.iterdir())
    except OSError:
        return False
    return not any(
        _is_there(replace(each, path=_rebased(each.path, f"{missing}/", f"{sibling}/")))
        for sibling in siblings
        if os.path.isdir(_rebased(f"{folder}/", f"{missing}/", f"{sibling}/"))
        for each in known
    )


def _is_missing(training: Training, known: Sequence[Remembered]) -> bool:
    """Says whether neither its folder nor its events are where they were."""
    folder = history.shared_folder(training.location, known[-1].path)
    return _is_missing_folder(folder) and not os.path.exists(training.origin)


def _is_missing_folder(folder: str) -> bool:
    """Says whether a local folder is missing. A remote one never is: the network may merely be down."""
    return "://" not in folder and not os.path.isdir(folder)


def _has_left(known: Sequence[Remembered], target: Training, files: Sequence[Remembered]) -> bool:
    """Says whether none of the checkpoints is in its old place, unless it is among the target's files."""
    if "://" in known[-1].path and "://" not in target.location:
        return False  # Viewing a download must not reach for the network.
    claimed = {file.path for file in files}
    return not any(_is_there(each) for each in reversed(known) if each.path not in claimed)


def _is_there(checkpoint: Remembered) -> bool:
    where, name = posixpath.split(checkpoint.path)
    try:
        folder = Folder(where)
        info = folder.stat(name) or folder.stat(f"{name}.index")
    except UnreadableError:
        return True
    return info.modified == checkpoint.modified if info else os.path.isdir(checkpoint.path)


def _differing_starts(old: str, new: str) -> tuple[str, str]:
    """Returns the two paths' folders, less the end that they have in common."""
    before, after = old.split("/")[:-1], new.split("/")[:-1]
    while len(before) > 1 < len(after) and before[-1] == after[-1]:
        before, after = before[:-1], after[:-1]
    return "/".join(before) + "/", "/".join(after) + "/"


def _rebased(path: str, old: str, new: str) -> str:
    return new + path.removeprefix(old) if path.startswith(old) else path
