"""What a logdir holds: its models, its runs, and which belong together."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tb_featimp.checkpoints.checkpoint import Series
from tb_featimp.checkpoints.discovery import Discovery, Finder
from tb_featimp.errors import FeatimpError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.importers.preprocessors.files import SavedFinder
from tb_featimp.importers.saved import natural
from tb_featimp.results.problems import Problem
from tb_featimp.service.links import link_runs
from tb_featimp.service.tracked_folder import TrackedFolder
from tb_featimp.summaries.index import IndexCache
from tb_featimp.summaries.run import Run

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Root:
    """The logdir, or one entry of `--logdir_spec`."""

    location: str
    name: str | None = None
    file: str | None = None
    """The one checkpoint to read there, where the user gave its path in place of a folder."""
    is_extra: bool = False
    """True for checkpoints that were saved outside the logdir, whose runs and preprocessors they share."""

    def resolved(self) -> "Root":
        """Returns a folder as it is, and a local file or a checkpoint's prefix as the folder around it."""
        path = os.path.abspath(os.path.expanduser(self.location.removeprefix("file://")))
        if os.path.isdir(path) or not (os.path.isfile(path) or os.path.isfile(f"{path}.index")):
            return self
        return replace(self, location=os.path.dirname(path), file=os.path.basename(path))

    def label(self, path: str) -> str:
        """Returns a path under this root as TensorBoard would name a run there."""
        return f"{self.name}/{path}" if self.name else path


@dataclass(frozen=True)
class Found:
    """A series of checkpoints, in its surroundings."""

    name: str
    root: Root
    series: Series
    runs: tuple[str, ...]
    shares_runs: bool
    """Whether another model could have written those runs."""
    surroundings: int
    """Rises when a file that may describe the model, such as a vocabulary, comes, goes or changes."""
    saved: tuple[Saved, ...] = ()
    """The preprocessors and lists of names under the same root."""
    model_folders: tuple[str, ...] = ()
    """Where that root's models lie, which tells whose such a file is."""

    @property
    def context(self) -> object:
        """Returns a value that changes with whatever beside the checkpoints may describe the model."""
        return self.surroundings, self.saved, self.model_folders

    @cached_property
    def title(self) -> str:
        """Returns the newest checkpoint's path, with a star for each number that varies."""
        paths = [_NUMBER.split(checkpoint.path) for checkpoint in self.series.checkpoints]
        alike = (pieces for pieces in paths if len(pieces) == len(paths[-1]))
        return self.root.label("".join(p[-1] if len(set(p)) == 1 else "*" for p in zip(*alike, strict=True)))


@dataclass(frozen=True)
class Listing:
    models: Mapping[str, Found]
    """By name, most recently written first."""
    runs: Mapping[str, Run]
    problems: tuple[Problem, ...]
    files: Mapping[Root, tuple[Folder, Sequence[FileInfo]]]
    saved: tuple[Saved, ...] = ()


class Catalog:
    """Opens at each look only what has changed since the last."""

    def __init__(self, roots: Sequence[Root], cache: IndexCache) -> None:
        self._roots, self._cache = roots, cache
        self._folders: dict[Root, _RootFolder] = {}
        self._last: tuple[list[Listing], Listing] | None = None

    def look(self) -> Listing:
        """Returns what the roots hold, which is the same object as before if no file has changed."""
        listings = list(map(self._look_at, self._roots))
        if self._last is None or self._last[0] != listings:
            models = [found for listing in listings for found in listing.models.values()]
            models = _joined_to_logdir(models, listings, self._roots)
            models.sort(key=lambda found: (-max(c.modified for c in found.series.checkpoints), found.name))
            runs = dict(
                sorted((item for one in listings for item in one.runs.items()), key=lambda item: item[0])
            )
            problems = tuple(problem for listing in listings for problem in listing.problems)
            files = {root: found for listing in listings for root, found in listing.files.items()}
            self._last = listings, Listing(_by_unique_name(models), runs, problems, files)
        return self._last[1]

    def _look_at(self, root: Root) -> Listing:
        try:
            if root not in self._folders:
                self._folders[root] = _RootFolder(root, self._cache, any(r.is_extra for r in self._roots))
            return self._folders[root].look()
        except FeatimpError as error:
            return Listing({}, {}, (Problem(root.label("."), str(error)),), {})


class _RootFolder:
    def __init__(self, root: Root, cache: IndexCache, shares: bool) -> None:
        self._shares = shares
        self._root, self._cache, self._folder = root, cache, TrackedFolder(root.location)
        self._finder = Finder(self._folder, root.file)
        # Not tracked: what they hold is compared instead, so that a growing text log sets nothing off.
        self._saved_finder = SavedFinder(Folder(root.location))
        self._runs: dict[str, Run] = {}
        self._other_files: dict[str, FileInfo] = {}
        self._surroundings = 0
        self._last: tuple[Discovery, Listing] | None = None

    def look(self) -> Listing:
        root, discovery = self._root, self._finder.find()
        if self._last is None or self._last[0] is not discovery:
            runs = self._follow_runs(discovery.event_files)
            self._follow_other_files(discovery)
            saved = (
                self._saved_finder.find(self._other_files.values())
                if discovery.series or self._shares
                else ()
            )
            useful = {each.path for each in saved if each.preparation}
            listing = Listing(
                {
                    found.name: found
                    for found in _in_surroundings(root, discovery.series, runs, self._surroundings, saved)
                },
                {root.label(path): run for path, run in runs.items()},
                tuple(
                    Problem(root.label(p.path), p.message) for p in discovery.problems if p.path not in useful
                ),
                {root: (self._folder, discovery.files)},
                saved,
            )
            self._last = discovery, listing
        return self._last[1]

    def _follow_runs(self, event_files: Iterable[FileInfo]) -> dict[str, Run]:
        by_folder: dict[str, list[FileInfo]] = defaultdict(list)
        # Files of one second differ by a counter, whose 10 must follow its 9.
        for info in sorted(event_files, key=lambda info: natural(info.path)):
            by_folder[posixpath.dirname(info.path) or "."].append(info)
        self._runs = {path: self._runs.get(path) or Run(self._folder, self._cache) for path in by_folder}
        for path, files in by_folder.items():
            self._runs[path].files = tuple(files)
        return self._runs

    def _follow_other_files(self, discovery: Discovery) -> None:
        """Counts a change to a file only if it was ever read, so that a growing text log sets nothing off."""
        known = {info.path for info in discovery.event_files}
        known.update(path for series in discovery.series for c in series.checkpoints for path in c.files)
        before, now = (
            self._other_files,
            {info.path: info for info in discovery.files if info.path not in known},
        )
        opened = self._folder.opened
        if before.keys() != now.keys() or any(path in opened and before[path] != now[path] for path in now):
            self._surroundings += 1
        self._other_files = now


def _in_surroundings(
    root: Root, all_series: Sequence[Series], runs: Iterable[str], surroundings: int, saved: tuple[Saved, ...]
) -> list[Found]:
    links = link_runs([[c.path for c in series.checkpoints] for series in all_series], runs)
    claims = Counter(run for linked in links for run in linked)
    folders = tuple(sorted({posixpath.dirname(s.checkpoints[-1].path) for s in all_series})) if saved else ()
    return [
        Found(
            root.label(series.name),
            root,
            series,
            tuple(map(root.label, linked)),
            shares_runs=any(claims[run] > 1 for run in linked),
            surroundings=surroundings,
            saved=saved,
            model_folders=folders,
        )
        for series, linked in zip(all_series, links, strict=True)
    ]


def _joined_to_logdir(models: list[Found], listings: Sequence[Listing], roots: Sequence[Root]) -> list[Found]:
    """Gives the models from outside the logdir its preprocessors, and its runs that have no model."""
    outside = [found for found in models if found.root.is_extra]
    if not outside:
        return models
    logdirs = [listing for root, listing in zip(roots, listings, strict=True) if not root.is_extra]
    taken = {run for found in models for run in found.runs}
    free = [run for listing in logdirs for run in listing.runs if run not in taken]
    paths = [[found.root.label(c.path) for c in found.series.checkpoints] for found in outside]
    links, saved = link_runs(paths, free), tuple(each for listing in logdirs for each in listing.saved)
    claims = Counter(run for linked in links for run in linked)
    return [found for found in models if not found.root.is_extra] + [
        replace(
            found,
            runs=found.runs or tuple(linked),
            shares_runs=found.shares_runs if found.runs else any(claims[run] > 1 for run in linked),
            saved=found.saved or saved,
        )
        for found, linked in zip(outside, links, strict=True)
    ]


def _by_unique_name(models: Iterable[Found]) -> dict[str, Found]:
    """Names models by their location where unnamed entries of `--logdir_spec` hold namesakes."""
    by_name: dict[str, list[Found]] = defaultdict(list)
    for found in models:
        by_name[found.name].append(found)
    return {
        name if len(namesakes) == 1 else posixpath.join(found.root.location, name): found
        for name, namesakes in by_name.items()
        for found in namesakes
    }
