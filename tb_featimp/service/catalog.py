"""What a logdir holds: its models, its runs, and which belong together."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.checkpoints.checkpoint import Series
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.errors import FeatimpError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.results.problems import Problem
from tb_featimp.service.links import link_runs
from tb_featimp.summaries.run import Run

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Root:
    """The logdir, or one entry of `--logdir_spec`."""

    location: str
    name: str | None = None

    def label(self, path: str) -> str:
        """A path under this root, as TensorBoard would name a run there."""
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

    @property
    def title(self) -> str:
        """For people: the newest checkpoint's path, with a star for each number that varies."""
        paths = [_NUMBER.split(checkpoint.path) for checkpoint in self.series.checkpoints]
        alike = (pieces for pieces in paths if len(pieces) == len(paths[-1]))
        return self.root.label("".join(p[-1] if len(set(p)) == 1 else "*" for p in zip(*alike, strict=True)))


@dataclass(frozen=True)
class Listing:
    models: Mapping[str, Found]
    """By name, most recently written first."""
    runs: Mapping[str, Run]
    problems: tuple[Problem, ...]


class Catalog:
    """Each look opens only what has changed since the last."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._roots = roots
        self._finders: dict[Root, tuple[Folder, Finder]] = {}
        self._runs: dict[tuple[Root, str], Run] = {}

    def look(self) -> Listing:
        models: list[Found] = []
        runs: dict[str, Run] = {}
        problems: list[Problem] = []
        for root in self._roots:
            try:
                folder, finder = self._finder(root)
                discovery = finder.find()
            except FeatimpError as error:
                problems.append(Problem(root.label("."), str(error)))
                continue
            own_runs = self._follow_runs(root, folder, discovery.event_files)
            runs |= {root.label(path): run for path, run in own_runs.items()}
            models += _in_surroundings(root, discovery.series, own_runs)
            problems += [Problem(root.label(problem.path), problem.message) for problem in discovery.problems]
        models.sort(key=lambda found: (-max(c.modified for c in found.series.checkpoints), found.name))
        return Listing(_by_unique_name(models), dict(sorted(runs.items())), tuple(problems))

    def _finder(self, root: Root) -> tuple[Folder, Finder]:
        if root not in self._finders:
            folder = Folder(root.location)
            self._finders[root] = folder, Finder(folder)
        return self._finders[root]

    def _follow_runs(self, root: Root, folder: Folder, event_files: Iterable[FileInfo]) -> dict[str, Run]:
        by_folder: dict[str, list[FileInfo]] = defaultdict(list)
        for info in sorted(event_files, key=lambda info: info.path):
            by_folder[posixpath.dirname(info.path) or "."].append(info)
        for path, files in by_folder.items():
            self._runs.setdefault((root, path), Run(folder)).files = tuple(files)
        return {path: self._runs[root, path] for path in by_folder}


def _in_surroundings(root: Root, all_series: Sequence[Series], runs: Iterable[str]) -> list[Found]:
    links = link_runs([[c.path for c in series.checkpoints] for series in all_series], runs)
    claims = Counter(run for linked in links for run in linked)
    return [
        Found(
            root.label(series.name),
            root,
            series,
            tuple(map(root.label, linked)),
            shares_runs=any(claims[run] > 1 for run in linked),
        )
        for series, linked in zip(all_series, links, strict=True)
    ]


def _by_unique_name(models: Iterable[Found]) -> dict[str, Found]:
    """Unnamed entries of `--logdir_spec` may each hold a model of the same name."""
    by_name: dict[str, list[Found]] = defaultdict(list)
    for found in models:
        by_name[found.name].append(found)
    return {
        name if len(namesakes) == 1 else posixpath.join(found.root.location, name): found
        for name, namesakes in by_name.items()
        for found in namesakes
    }
