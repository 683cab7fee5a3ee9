"""Compares two steps, models, logdirs or saved results, for the command line and the Python API."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from tb_featimp.diagnostics.comparison.changes import Ranked, compare
from tb_featimp.diagnostics.comparison.thresholds import Thresholds
from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.results.comparison import ComparedFigure, Comparison
from tb_featimp.results.encoding import to_json
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.problems import Problem
from tb_featimp.results.report import Report
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.queries.sides import MEASURED, estimated_side, measured_side
from tb_featimp.service.saved_results import decode_saved, is_saved, read_saved
from tb_featimp.service.workspace import Workspace

_MEASURED_ONLY = (
    "Rows of data go with the saved JSON of `tb-featimp measure`, and not with a method or a saved report."
)


@dataclass(frozen=True)
class Source:
    """Where one side comes from."""

    place: str | Report | Measurement
    """A logdir, a model file, or a result, saved or in memory."""
    model: str | None = None
    step: int | None = None


def compare_sources(
    before: Source,
    after: Source,
    open_logdir: Callable[[str], Workspace],
    *,
    method: str | None,
    output: int | None,
    by: ComparedFigure,
    noise: float,
    thresholds: Thresholds,
) -> Comparison:
    if by not in get_args(ComparedFigure):
        raise UsageError(f"Compare by 'importance' or 'share', not {by!r}.")
    if not 0 <= noise < math.inf:
        raise UsageError(f"The noise is a fraction, such as 0.25, not {noise}.")
    if output is not None and output < 0:
        raise UsageError(f"Outputs are counted from 0, so there is no output {output}.")
    saved = [_saved(before.place, "the earlier result"), _saved(after.place, "the later result")]
    methods = (each.side.method.name for own in saved for each in own.values())
    sides = _Sides(
        open_logdir, method or next((m for m in methods if m != MEASURED.name), None), before, after
    )
    later, earlier = sides.read(after, saved[1]), sides.read(before, saved[0])
    _refuse_other_methods(earlier, later, method)
    if output is not None and output >= (most := max(len(earlier.outputs), len(later.outputs))):
        apart = f"{most} separate outputs" if most else "all outputs together, as measured ones always are"
        raise UsageError(f"These figures are of {apart}, so there is no output {output}.")
    found = compare(earlier, later, by, output, noise)
    found = replace(
        found,
        notes=(*dict.fromkeys(sides.notes), *found.notes),
        problems=tuple(dict.fromkeys(sides.problems)),
    )
    return replace(found, failures=tuple(thresholds.failures(found)))


class _Sides:
    """Reads one side after the other, and gathers what there is to say about that."""

    def __init__(
        self, open_logdir: Callable[[str], Workspace], method: str | None, before: Source, after: Source
    ) -> None:
        self._open, self._method = open_logdir, method
        self._is_one_place = before.place == after.place
        has_steps = (before.step, after.step) != (None, None)
        self._is_one_model = self._is_one_place and has_steps and before.model in (None, after.model)
        self._last_model: str | None = None
        self.notes: list[str] = []
        self.problems: list[Problem] = []

    def read(self, source: Source, saved: dict[str, Ranked]) -> Ranked:
        if isinstance(source.place, str) and not saved:
            return self._from_logdir(source.place, source)
        label = next(iter(saved.values())).side.name
        name = self._choose(source, list(saved), label)
        if name not in saved:
            raise UsageError(f"{label} has no model {name!r}. Choose from: {', '.join(saved)}.")
        if source.step not in (None, saved[name].side.step):
            raise UsageError(
                f"{label} holds the whole ranking of its newest checkpoint only. Give no step for it."
            )
        return saved[name]

    def _from_logdir(self, logdir: str, source: Source) -> Ranked:
        with self._open(logdir) as workspace:
            if workspace.files.options.data and self._method:
                raise UsageError(_MEASURED_ONLY)
            names = [*workspace.names, *workspace.remembered_names]
            chosen = self._choose(source, names, logdir) if names else None
            try:
                name = workspace.ask(chosen, lambda model: model.name)
            except UnreadableError as error:
                raise UnreadableError(f"{logdir}: {error}") from error
            workspace.model(name).method(self._method)
            workspace.indexed(name, Goal.of(self._method))
            if workspace.files.options.data:
                found = workspace.ask(name, measured_side, source.step, self._is_one_model)
            else:
                found = workspace.ask(name, estimated_side, self._method, source.step, self._is_one_model)
            self.problems += workspace.problems()
        if self._is_one_place:
            return found
        at = "" if found.side.step is None else f" at {found.side.step_unit} {found.side.step:,}"
        return replace(found, side=replace(found.side, name=logdir + at))

    def _choose(self, source: Source, names: Sequence[str], label: str) -> str:
        """Returns the model that was named, or else the other side's namesake, or else the newest."""
        follows = self._last_model in names and (self._is_one_model or not self._is_one_place)
        namesake = self._last_model if follows else None
        self._last_model = chosen = source.model or namesake or names[0]
        note = f"{label} holds {len(names)} models, of which {chosen} was taken."
        if source.model is None and len(names) > 1 and not (follows and self._is_one_model):
            self.notes.append(note)
        return chosen


def _saved(place: str | Report | Measurement, name: str) -> dict[str, Ranked]:
    if isinstance(place, str):
        return read_saved(place) if is_saved(place) else {}
    return decode_saved(to_json(place), name)


def _refuse_other_methods(before: Ranked, after: Ranked, method: str | None) -> None:
    """Raises where the call itself sets different measures side by side, as opposed to a stand-in."""
    names = {before.side.method.name, after.side.method.name, *filter(None, [method])}
    if len(names) == 1:
        return
    held = " and ".join(f"{each.side.name} holds “{each.side.method.title}”" for each in (before, after))
    if MEASURED.name in names:
        raise UsageError(f"{held}. {_MEASURED_ONLY}")
    raise UsageError(f"{held}. Rank both by the same method, or leave the method to the saved report.")
