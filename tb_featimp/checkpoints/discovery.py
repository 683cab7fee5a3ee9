"""Finds the checkpoints and event files under a logdir."""

import posixpath
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from tb_featimp.checkpoints.candidate import Candidate, FilesByPath, NoModelError
from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.checkpoints.file_reader import FileReader
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.formats import FORMATS
from tb_featimp.checkpoints.grouping import Probe, group
from tb_featimp.checkpoints.kinship import kinship, same_weights
from tb_featimp.checkpoints.onnx.neighbours import with_graphs
from tb_featimp.checkpoints.restarts import latest_in_state
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.files.storage import AccessError
from tb_featimp.results.problems import Problem

_LEFTOVER = re.compile(r"(.*_temp(?:_[0-9a-f]+)?)/part-\d{5}[^/]*|(.*\.tempstate\d*)", re.DOTALL)
_UNFINISHED = "This is part of a save that has not finished. If training has stopped, it can be deleted."
OUR_FAULT = "tb-featimp failed on this file"
_REMOTE_PROBES = 8  # Threads, since a remote probe mostly waits for the network.


@dataclass(frozen=True)
class Discovery:
    series: tuple[Series, ...]
    problems: tuple[Problem, ...]
    event_files: tuple[FileInfo, ...]
    files: tuple[FileInfo, ...]
    """All that were listed."""


class Finder:
    """Call `find` again to refresh: files that have not changed are not opened again.

    Where none has, it returns the same object as before.
    """

    def __init__(self, folder: Folder, only: str | None = None) -> None:
        """Prepares to search a folder.

        With `only`, it finds no checkpoint but the one of that file or prefix.
        """
        self._folder, self._only = folder, only
        self._known: dict[Candidate, Probe | Problem | None] = {}
        self._same_weights = cache(same_weights)
        self._kinship = cache(kinship)
        self._latest_in_state = cache(lambda info: latest_in_state(folder, info.path))
        self._lock = threading.Lock()
        self._last: tuple[object, Discovery] | None = None

    def find(self) -> Discovery:
        problems: list[Problem] = []
        listing = self._list(problems)
        seen = listing, tuple(problems)
        if self._last and self._last[0] == seen:
            return self._last[1]
        events = tuple(info for path, info in listing.items() if "tfevents" in posixpath.basename(path))
        with self._lock:
            results = self._probe_all({c: name for c, name in _claim(listing, problems) if self._wants(c)})
        problems = [problem for problem in problems if self._only in (None, problem.path)]
        problems += (result for result in results if isinstance(result, Problem))
        probes = [result for result in results if isinstance(result, Probe)]

        def latest_in(folder: str) -> str | None:
            state = listing.get(posixpath.join(folder, "checkpoint"))
            return self._latest_in_state(state) if state else None

        event_paths = (info.path for info in events)
        series, clashes = group(probes, event_paths, self._same_weights, self._kinship, latest_in)
        series = with_graphs(series, self._same_weights, problems)
        ordered = sorted({*problems, *clashes}, key=lambda problem: (problem.path, problem.message))
        discovery = Discovery(tuple(series), tuple(ordered), events, tuple(listing.values()))
        self._last = (
            (seen, discovery) if len(self._known) == len(results) else None
        )  # Else some are to retry.
        return discovery

    def _wants(self, candidate: Candidate) -> bool:
        return self._only in (None, candidate.path, *(info.path for info in candidate.files))

    def _list(self, problems: list[Problem]) -> FilesByPath:
        listing = {}
        try:
            for info in self._folder.walk(problems.append):
                # The folder around one file may be a whole home. A local walk goes by depth.
                if self._only and info.path.count("/") > 1:
                    break
                if "temp" in info.path and (leftover := _LEFTOVER.fullmatch(info.path)):
                    problems.append(Problem(leftover[1] or leftover[2], _UNFINISHED))
                elif "/._" not in f"/{info.path}":  # macOS keeps a file's attributes under this name.
                    listing[info.path] = info
        except UnreadableError as error:
            problems.append(Problem(".", str(error)))
        return listing

    def _probe_all(self, formats: dict[Candidate, str]) -> list[Probe | Problem | None]:
        known, self._known = self._known, {}

        def look(candidate: Candidate) -> Probe | Problem | None:
            try:
                result = (
                    known[candidate]
                    if candidate in known
                    else _probe(self._folder, candidate, formats[candidate])
                )
            except AccessError as error:
                # Not remembered, so the next look tries again.
                return None if candidate.is_guess else Problem(candidate.path, str(error))
            except NoModelError:
                result = None
            except UnreadableError as error:
                result = Problem(candidate.path, str(error))
            except Exception as error:  # Even a fault of ours must not hide the other checkpoints.
                result = Problem(candidate.path, f"{OUR_FAULT} ({error!r}). Please report it.")
            self._known[candidate] = result
            return result

        if not self._folder.remote:
            return list(map(look, formats))
        with ThreadPoolExecutor(_REMOTE_PROBES) as pool:
            return list(pool.map(look, formats))


def _probe(folder: Folder, candidate: Candidate, format_name: str) -> Probe:
    path, files = candidate.path, tuple(info.path for info in candidate.files)
    try:
        reader = FORMATS[format_name].open(folder, path, files)
    except NoModelError:
        other = FORMATS[format_name].otherwise
        for claimed in FORMATS[other].claim({path: candidate.files[0]}) if other else ():
            if other and isinstance(claimed, Candidate):
                return _probe(folder, claimed, other)
        raise
    with closing(reader):
        reader.require_weights()
        step, modified = reader.stored_step(), candidate.files[0].modified
        checkpoint = Checkpoint(
            folder, path, step, reader.fingerprint, modified, format_name, files, progress=reader.progress()
        )
        return Probe(
            checkpoint,
            candidate.label,
            _signature(reader),
            reader.usual_unit(),
            reader.saves(),
            reader.saved_at(),
            reader.stored_unit(),
        )


def _is_checkpoint(folder: Folder, candidate: Candidate, format_name: str) -> bool:
    try:
        return not candidate.is_guess or bool(_probe(folder, candidate, format_name))
    except UnreadableError:
        return False


def has_checkpoints(folder: Folder, seconds: float) -> bool | None:
    """Returns whether a folder holds checkpoints, or None if time ran out.

    It goes mostly by file names. A remote listing is not interrupted.
    """
    deadline = time.monotonic() + seconds
    try:
        for _, files in groupby(folder.walk(seconds=seconds), lambda info: posixpath.dirname(info.path)):
            claimed = _claim({info.path: info for info in files}, [])
            for candidate, name in sorted(claimed, key=lambda pair: pair[0].is_guess):
                if _is_checkpoint(folder, candidate, name):
                    return True
                if time.monotonic() >= deadline:
                    return None
    except TimeoutError:
        return None
    except UnreadableError:
        pass
    return False


def _claim(listing: FilesByPath, problems: list[Problem]) -> Iterator[tuple[Candidate, str]]:
    unclaimed = dict(listing)
    for name, file_format in FORMATS.items():
        for found in list(file_format.claim(unclaimed)):
            if isinstance(found, Problem):
                problems.append(found)
                continue
            yield found, name
            for info in found.files:
                unclaimed.pop(info.path, None)


def _signature(reader: FileReader) -> str:
    infos = {key: reader.tensors[key] for key in reader.structural_keys()}
    shapes = {key: info.shape for key, info in infos.items() if "float" in info.dtype}
    # Scalars are mostly an optimizer's, but a model may have nothing else.
    return digest(sorted(item for item in shapes.items() if item[1]) or sorted(shapes.items()))
