"""Groups checkpoints into models and puts each model's in order."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

from tb_featimp.checkpoints.assets import folders_above
from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.checkpoints.formats import FORMATS
from tb_featimp.checkpoints.kinship import Kinship
from tb_featimp.checkpoints.numbering import Numbering, names_a_step, number_labels
from tb_featimp.checkpoints.restarts import split_at_restart
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import StepUnit


@dataclass(frozen=True)
class Probe:
    """What a checkpoint says about itself. Its step is the stored one, if any."""

    checkpoint: Checkpoint
    label: str
    signature: str
    usual_unit: StepUnit
    saves: int | None
    saved_at: float | None
    stored_unit: StepUnit = "step"


SameWeights: TypeAlias = Callable[[Checkpoint, Checkpoint], bool]
KinshipOf: TypeAlias = Callable[[Checkpoint, Checkpoint], Kinship]
_Member: TypeAlias = tuple[Probe, Numbering]


def group(
    probes: Sequence[Probe],
    event_paths: Iterable[str],
    same_weights: SameWeights,
    kinship: KinshipOf,
    latest_in: Callable[[str], str | None],
) -> tuple[list[Series], list[Problem]]:
    runs = {folder.rstrip("/") for path in event_paths for folder in folders_above(path)}
    names_in = Counter(posixpath.dirname(label) for label in {probe.label for probe in probes})
    labels = [(probe.label, _own_name_start(probe.label, names_in, runs)) for probe in probes]
    numberings = number_labels(set(labels))
    models: dict[tuple[str, str, bool], list[_Member]] = defaultdict(list)
    for probe, label in zip(probes, labels, strict=True):
        numbering = numberings[label]
        name = numbering.name if probe.checkpoint.step is None else numbering.timeless_name
        models[name, probe.signature, _is_onnx(probe.checkpoint)].append((probe, numbering))
    series = [one for (name, *_), own in models.items() for one in _as_series(name or ".", own, kinship)]
    problems: list[Problem] = []
    series = [_one_per_step(one, problems) for one in _merge_copies(series, same_weights)]
    saved_at = {probe.checkpoint.path: probe.saved_at for probe in probes}
    series = [split_at_restart(one, saved_at, latest_in) for one in series]
    series = _absorb_exports(series, same_weights)
    return sorted(_named_uniquely(series), key=lambda one: one.name), problems


def _own_name_start(label: str, names_in: Counter[str], runs: Collection[str]) -> int:
    """Returns where a checkpoint's own name starts in its label.

    `epoch_3/model` is numbered by its folder; `run_3/model` and `epochs_10/model-3` are not.
    """
    folder = posixpath.dirname(label)
    name = posixpath.basename(folder)
    if names_in[folder] == 1 and folder not in runs and (name.isdigit() or names_a_step(name)):
        return len(folder) - len(name)
    return label.rfind("/") + 1


def _as_series(name: str, members: Sequence[_Member], kinship: KinshipOf) -> Iterator[Series]:
    signature = members[0][0].signature
    stored = [probe.checkpoint.step for probe, _ in members]
    # A step variable that training never raised says nothing.
    if None not in stored and (len(set(stored)) > 1 or len(members) == 1):
        yield Series(
            name, tuple(probe.checkpoint for probe, _ in members), members[0][0].stored_unit, signature
        )
        return
    numbered = [(probe, numbering) for probe, numbering in members if numbering.step is not None]
    if numbered:
        probe, numbering = numbered[0]
        counts_saves = numbering.unit is None and all(p.saves == n.step for p, n in numbered)
        unit = numbering.unit or ("step" if counts_saves else probe.usual_unit)
        checkpoints = tuple(replace(p.checkpoint, step=n.step) for p, n in numbered)
        series = Series(name, checkpoints, unit, signature, counts_saves)
        # TensorFlow's own savers put the step there, whereas others' files are named by hand.
        if numbering.is_bare and unit == "epoch":
            yield from _by_contents(series, [p.label for p, _ in numbered], kinship)
        else:
            yield series
    for probe, numbering in members:
        if numbering.step is None:
            unit = probe.usual_unit if probe.checkpoint.step is None else probe.stored_unit
            yield Series(numbering.name or name, (probe.checkpoint,), unit, signature)


def _by_contents(series: Series, labels: Sequence[str], kinship: KinshipOf) -> Iterator[Series]:
    """Yields a series that only bare numbers hold together, or else each of its files as a model.

    Both ends must be apart for that, since a new training may be overwriting an earlier one's files.
    """
    pairs = list(
        pairwise(sorted({c.step: c for c in series.checkpoints}.values(), key=lambda c: c.step or 0))
    )
    found = {kinship(*pair) for pair in pairs[:1] + pairs[-1:]}
    if found == {Kinship.APART}:
        for label, checkpoint in zip(labels, series.checkpoints, strict=True):
            yield replace(series, name=label, checkpoints=(replace(checkpoint, step=None),))
    elif Kinship.UPDATES in found:
        yield replace(series, step_unit="step")
    else:
        yield replace(series, is_step_guessed=Kinship.EPOCHS not in found)


def _merge_copies(series: Sequence[Series], same_weights: SameWeights) -> Iterator[Series]:
    """Folds a series into another in its folder that holds the same saves under other names."""
    neighbours: dict[tuple[str, str, bool], list[Series]] = defaultdict(list)
    for one in sorted(series, key=_preference):
        kept = neighbours[posixpath.dirname(one.name), one.signature, _is_onnx(one.checkpoints[0])]
        for index, other in enumerate(kept):
            if _repeats(one, other, same_weights):
                known = {(c.step, c.format) for c in other.checkpoints}
                numbered = tuple(
                    c for c in one.checkpoints if c.step is not None and (c.step, c.format) not in known
                )
                kept[index] = replace(other, checkpoints=other.checkpoints + numbered)
                break
        else:
            kept.append(one)
    return (one for kept in neighbours.values() for one in kept)


def _preference(series: Series) -> tuple[bool, int, bool]:
    """Sorts first the series whose name a copy should give way to."""
    first = series.checkpoints[0]
    return first.step is None, _format_rank(first), _is_lone(series)


def _is_lone(series: Series) -> bool:
    """Returns True for a file such as `last.ckpt` or `best.pt`, which may repeat a numbered save."""
    first, *others = series.checkpoints
    return bool(first.progress) and not others and not names_a_step(posixpath.basename(first.path))


def _repeats(one: Series, other: Series, same_weights: SameWeights) -> bool:
    last = max(one.checkpoints, key=lambda checkpoint: checkpoint.step or 0)
    if last.step is None and any(c.fingerprint == last.fingerprint for c in other.checkpoints):
        return other.checkpoints[0].step is not None  # `best.keras` is one of the numbered epochs.
    by_step = {c.step: c for c in other.checkpoints}
    is_lone = _is_lone(one) and not _is_lone(other) and one.step_unit == other.step_unit
    shared = [
        c for c in one.checkpoints if c.step in by_step and (is_lone or c.format != by_step[c.step].format)
    ]
    latest = max(shared, key=lambda checkpoint: checkpoint.step or 0, default=None)
    return latest is not None and same_weights(latest, by_step[latest.step])


def _absorb_exports(series: list[Series], same_weights: SameWeights) -> list[Series]:
    """Drops the series of SavedModels in or below a model's folder that only repeat its checkpoints."""
    kept = dict(enumerate(series))
    exports = {i: one for i, one in kept.items() if all(c.format == "saved_model" for c in one.checkpoints)}
    trained = defaultdict(list)
    for i in sorted(kept.keys() - exports.keys()):
        trained[folders_above(kept[i].name)[0]].append(i)
    for i, export in exports.items():
        for j in (j for folder in folders_above(export.name) for j in trained[folder]):
            by_step = {c.step: c for c in kept[j].checkpoints if c.step is not None}
            if all(c.step in by_step and same_weights(c, by_step[c.step]) for c in export.checkpoints):
                folder = posixpath.dirname(posixpath.dirname(export.checkpoints[-1].path))
                lent = tuple(replace(c, exports=(*c.exports, folder)) for c in kept[j].checkpoints)
                kept[j] = replace(kept[j], checkpoints=lent)
                del kept[i]
                break
    return list(kept.values())


def _one_per_step(series: Series, problems: list[Problem]) -> Series:
    by_step: dict[int | None, Checkpoint] = {}
    for checkpoint in sorted(series.checkpoints, key=lambda c: (-_format_rank(c), c.modified, c.path))[::-1]:
        kept = by_step.setdefault(checkpoint.step, checkpoint)
        if kept.format == checkpoint.format and kept.fingerprint != checkpoint.fingerprint:
            message = (
                f"{kept.path} is also {series.step_unit} {kept.step} and was written later, so it is shown "
                "instead. If they are from two runs, give each run a folder of its own."
            )
            problems.append(Problem(checkpoint.path, message))
    return replace(series, checkpoints=tuple(sorted(by_step.values(), key=lambda c: c.step or 0)))


def _named_uniquely(series: Sequence[Series]) -> Iterator[Series]:
    """Yields the series under distinct names.

    Of those that share a name, the one begun last keeps it, as it may be the one in training.
    """
    taken = set()
    for one in sorted(series, key=lambda s: (-s.checkpoints[0].modified, s.checkpoints[0].path)):
        name = one.name
        if name in taken:
            name = one.checkpoints[0].path if len(one.checkpoints) == 1 else f"{name} ({one.signature[:6]})"
        while name in taken:
            name += "'"
        taken.add(name)
        yield replace(one, name=name)


def _is_onnx(checkpoint: Checkpoint) -> bool:
    """Returns whether a checkpoint is an ONNX file.

    Such a file is kept apart from those of other formats, since it may serve as their graph.
    """
    return checkpoint.format == "onnx"


def _format_rank(checkpoint: Checkpoint) -> int:
    return list(FORMATS).index(checkpoint.format)
