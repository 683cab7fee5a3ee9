"""Finds the models of a logdir of which only the history is left."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tb_featimp.service.catalog import Listing, Root
from tb_featimp.service.history.moves import follow_event_files
from tb_featimp.service.links import link_runs
from tb_featimp.store import history, results
from tb_featimp.store.database import Database
from tb_featimp.store.history import Training


@dataclass(frozen=True)
class DeletedModel:
    """A model whose checkpoints have all been deleted."""

    training: Training
    folder: str
    """The absolute location of the logdir."""
    runs: tuple[str, ...]


def find_remains(database: Database, listing: Listing) -> dict[str, DeletedModel]:
    """Returns them by name. First it moves the history of trainings whose event files have moved here."""
    events = {posixpath.basename(path): path for run in listing.runs.values() for path in run.locations}
    trainings = history.all_trainings(database)
    if follow_event_files(database, trainings, events):
        trainings = history.all_trainings(database)
    latest = {each.location: each for each in sorted(trainings, key=lambda each: each.number)}
    return {
        name: remains
        for root in listing.files
        for name, remains in _under(root, database, listing, latest, events)
    }


def _under(
    root: Root,
    database: Database,
    listing: Listing,
    latest: Mapping[str, Training],
    events: Mapping[str, str],
) -> Iterator[tuple[str, DeletedModel]]:
    folder, files = listing.files[root]
    prefix = folder.location.rstrip("/") + "/"
    names = {
        location.removeprefix(prefix): t for location, t in latest.items() if location.startswith(prefix)
    }
    # A training whose event files are gone too was wiped on purpose.
    candidates = {
        name: training
        for name, training in names.items()
        if root.label(name) not in listing.models
        if not training.origin or posixpath.basename(training.origin) in events
    }
    if not candidates:
        return
    series = [found.series for found in listing.models.values() if found.root == root]
    moved = {(c.step or 0, c.fingerprint, c.modified) for one in series for c in one.checkpoints}
    # A checkpoint's path is a file, a prefix of files, or a folder of them.
    taken = {form(info.path) for info in files for form in (str, _without_extension, posixpath.dirname)}
    runs = {
        posixpath.dirname(path.removeprefix(prefix)) or "."
        for path in events.values()
        if path.startswith(prefix)
    }
    left: dict[str, list[str]] = {}
    for name, training in candidates.items():
        known = history.remembered(database, training)
        paths = [each.path.removeprefix(prefix) for each in known]
        is_here = taken.intersection(paths) or moved & {(c.step, c.fingerprint, c.modified) for c in known}
        topics = (reference.topic for reference in results.references(database, training.id))
        if not is_here and any(topic.startswith("ranking") for topic in topics):
            left[name] = paths
    links = link_runs([*left.values(), *([c.path for c in one.checkpoints] for one in series)], runs)
    for name, linked in zip(left, links, strict=False):
        yield (
            root.label(name),
            DeletedModel(candidates[name], folder.location, tuple(map(root.label, linked))),
        )


def _without_extension(path: str) -> str:
    return posixpath.splitext(path)[0]
