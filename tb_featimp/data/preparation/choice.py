"""Chooses the files that say how a model's inputs were prepared, and says why others were passed over."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from tb_featimp.data.preparation.candidates import PreparationCandidate, candidates_for, completed
from tb_featimp.data.preparation.expected import Expected, spread_of
from tb_featimp.data.preparation.ids import ids_placements
from tb_featimp.importers.preprocessors.columns import Preparation
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.importers.preprocessors.splice import Placement, id_parts
from tb_featimp.limits import MAX_FOLDER_DEPTH
from tb_featimp.network import ops
from tb_featimp.network.graph import Network
from tb_featimp.phrases import listed

_MOST_NAMED = 4  # Keeps a note readable in a folder of many files.


@dataclass(frozen=True)
class NearbyFiles:
    """What lies beside one model."""

    saved: Sequence[Saved] = ()
    folder: str = ""
    """The model's own, within the logdir."""
    model_folders: Sequence[str] = ()
    """Those of all the logdir's models."""
    stated: Sequence[Saved] = ()
    """What the user named. It goes before all else."""
    own: Sequence[Saved] = ()
    """Those of `saved` that the checkpoint itself holds."""

    def nearness(self, file: Saved) -> int:
        return (
            MAX_FOLDER_DEPTH + 1
            if file in self.stated or file in self.own
            else _shared_folders(file.path, self.folder)
        )

    def owner(self, file: Saved) -> str | None:
        """Returns the folder of a model that lies nearer to the file than this one does."""
        own = self.nearness(file)
        return next((path for path in self.model_folders if _shared_folders(file.path, path) > own), None)


@dataclass
class Choice:
    placements: list[Placement] = field(default_factory=list)
    used: list[Saved] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    contradictions: list[str] = field(default_factory=list)
    """Sentences about files that the user named, which are applied although the checkpoint disagrees."""


def choose(beside: NearbyFiles, expected: Expected) -> Choice:
    """Returns what to put before the model's inputs. Where the files cannot tell, nothing is guessed."""
    network, choice = expected.description.network, Choice()
    assert network
    pool = [s for s in beside.saved if not s.is_of_label and not beside.owner(s)]
    if any(s.preparation for s in beside.stated):
        pool = [s for s in pool if not s.preparation or any(c.categories for c in s.preparation.columns)]
    pool = [*beside.stated, *pool]
    ids, mentioned = id_parts(expected.description), set()
    matrices, named = _numeric_inputs(network, ids.keys())
    for nodes in [*matrices, named]:
        if nodes is not named:
            found = candidates_for(len(nodes), pool)
        else:
            found = _for_named(network, named, pool, beside.stated)
        mentioned |= _settle(found, nodes, beside, expected, choice)
    taken = {node for placement in choice.placements for node in placement.nodes}
    free = {node: part for node, part in ids.items() if node not in taken}
    for placement, file in ids_placements(expected, free, pool):
        choice.placements.append(placement)
        choice.used.append(file)
    if not choice.placements or any(nodes[0] not in taken for nodes in matrices):
        widths = [len(nodes) for nodes in matrices if nodes[0] not in taken]
        unused = [s for s in beside.saved if s not in choice.used and s not in mentioned]
        reasons = (
            [f"{s.title} {why}" for s in unused if (why := _why_not(s, widths, beside))] if widths else []
        )
        choice.notes += [f"Not applied: {_some(reasons, '; ')}."] if reasons else []
    return choice


def _settle(
    found: Sequence[PreparationCandidate],
    nodes: tuple[int, ...],
    beside: NearbyFiles,
    expected: Expected,
    choice: Choice,
) -> set[Saved]:
    """Enters the one candidate that is left into the choice, and returns the files that its notes name."""
    agreeing, refuted = [], {}
    for candidate in found:
        spreads = zip(nodes, map(spread_of, candidate.preparation.columns), strict=True)
        instead = expected.contradiction({node: spread for node, spread in spreads if spread})
        if instead:
            refuted[_titles(candidate.files)] = instead
        if not instead or any(file in beside.stated and file.preparation for file in candidate.files):
            agreeing.append(candidate)
    best = max((_rank(candidate, beside) for candidate in agreeing), default=None)
    distinct = {repr(c.content()): c for c in reversed(agreeing) if _rank(c, beside) == best}
    if len(distinct) > 1:
        options = sorted({_titles(candidate.files) for candidate in distinct.values()})
        is_order = len({frozenset(candidate.files) for candidate in distinct.values()}) == 1
        choice.notes.append(
            f"{options[0]} fit the model together, but nothing records their order, so they are not applied. "
            "Save the list of the matrix's columns beside them."
            if is_order
            else f"Several files fit the model, so none is applied: {_some(options, '; ')}. "
            "Choose with --preprocessor FILE."
        )
    elif distinct:
        chosen = distinct.popitem()[1]
        choice.placements.append(Placement(chosen.preparation, nodes))
        choice.used += chosen.files
        if instead := refuted.get(titles := _titles(chosen.files)):
            choice.contradictions.append(f"{titles} is applied as asked, but the model {instead}.")
    else:
        choice.notes += [
            f"{titles} has the right width, but is not applied: the checkpoint shows that the model "
            f"{instead}. If it is right all the same, name it with --preprocessor."
            for titles, instead in list(refuted.items())[:_MOST_NAMED]
        ]
    return {file for candidate in found for file in candidate.files}


def _rank(candidate: PreparationCandidate, beside: NearbyFiles) -> tuple[int, float, bool]:
    """Puts first what the user named, then the nearest files, then those that have names."""
    stated = sum(file in beside.stated for file in candidate.files)
    return (
        stated,
        sum(map(beside.nearness, candidate.files)) / len(candidate.files),
        candidate.preparation.is_named,
    )


def _numeric_inputs(network: Network, ids: Iterable[int]) -> tuple[list[tuple[int, ...]], tuple[int, ...]]:
    """Returns the columns of each unnamed matrix, and the single numbers that have names."""
    matrices: dict[str | None, list[int]] = defaultdict(list)
    of_ids = set(ids)
    for i in network.inputs.values():
        node = network.nodes[i]
        if isinstance(node.op, ops.Input) and node.dtype != "string" and node.is_fixed and node.width == 1:
            matrices[node.op.matrix].append(i)
    named = tuple(i for i in matrices.pop(None, ()) if i not in of_ids)
    return [tuple(nodes) for nodes in matrices.values() if not of_ids.issuperset(nodes)], named


def _for_named(
    network: Network, nodes: tuple[int, ...], pool: Sequence[Saved], stated: Sequence[Saved]
) -> list[PreparationCandidate]:
    """Returns the candidates for inputs that have names.

    They take the steps that make columns of those names, or a stated one in order.
    """
    if not nodes:
        return []
    names = network.names_of(nodes)
    for file in stated:
        if (
            (step := file.preparation)
            and not step.is_named
            and step.keeps_columns
            and len(step.columns) == len(nodes)
        ):
            pool = [replace(file, preparation=step.named(names))]
            return [
                replace(c, files=(file,))
                for c in completed(PreparationCandidate(Preparation.of(names), ()), pool)
            ]
    return [
        candidate
        for candidate in completed(PreparationCandidate(Preparation.of(names), ()), pool)
        if candidate.files
    ]


def _why_not(file: Saved, widths: Sequence[int], beside: NearbyFiles) -> str | None:
    if file.fault:
        return f"cannot be used, because {file.fault}"
    count = len(file.preparation.columns if file.preparation else file.names or ())
    if file.is_header or not count or (file.names and min(abs(count - width) for width in widths) > 1):
        return None
    if file.is_of_label:
        return "is taken for the label's" if count > 1 else None
    if owner := beside.owner(file):
        return f"lies nearer to the model in {owner}" if count in widths else None
    does = "makes" if file.preparation else "names"
    return (
        f"{does} {count:,} column{'s' * (count != 1)}, and the model takes {listed([*map(str, widths)], str)}"
    )


def _shared_folders(path: str, folder: str) -> int:
    folders = zip(posixpath.dirname(path).split("/"), folder.split("/"), strict=False)
    shared = 0
    for own, its in folders:
        if own != its or not own:
            break
        shared += 1
    return shared


def _titles(files: Sequence[Saved]) -> str:
    return listed([file.title for file in files], str, _MOST_NAMED)


def _some(items: Sequence[str], separator: str) -> str:
    more = [f"and {len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return separator.join([*items[:_MOST_NAMED], *more])
