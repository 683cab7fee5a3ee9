"""Puts a `Model` together from checkpoints, runs, the user's files and the store."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from tb_featimp.attribution.methods import METHODS
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.errors import UnreadableError
from tb_featimp.results.report import StepUnit
from tb_featimp.service.catalog import Found
from tb_featimp.service.describing import describe_series
from tb_featimp.service.entries import Entry
from tb_featimp.service.history.deleted import DeletedModel
from tb_featimp.service.history.lineage import Lineage, trace_lineage
from tb_featimp.service.history.shown import loss_notes, shown_entries
from tb_featimp.service.indexing.indexer import DEFAULT_METHOD, Indexer
from tb_featimp.service.indexing.outlines import Described, described_by, outline_of
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.topics import OUTLINE, Outline, ranking_topic
from tb_featimp.service.memo import Memo
from tb_featimp.service.model import Model
from tb_featimp.service.timeline import Timeline
from tb_featimp.service.user_files import UserFiles
from tb_featimp.store import history, results
from tb_featimp.store.database import Database
from tb_featimp.store.history import Training
from tb_featimp.summaries.source import Summaries

_ALL_DELETED = (
    "Every checkpoint of this model has been deleted, so this is its stored history. "
    "`tb-featimp store --forget` removes it."
)


class Assembler:
    """Keeps the costly pieces of one model while only the others change."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pieces = Memo(2)
        self.set_aside: dict[str, str] = {}
        """Readable checkpoints that are not part of the model, by path, with the reason."""

    def assemble(
        self, name: str, found: Found, usable: Sequence[Checkpoint], summaries: Summaries, files: UserFiles
    ) -> Model:
        series, runs = found.series, {run: summaries.runs[run] for run in found.runs}
        unit = None if usable[-1].step is None else series.step_unit
        timeline = Timeline.of(runs, unit, series.counts_saves, usable)
        lineage = self._lineage(found, usable, timeline)
        entries = self._entries(lineage, usable[0].folder.location)
        # Summaries that end at the newest number, counted from 0 or from 1, show that it is the epoch.
        is_guess = series.is_step_guessed and not (runs and timeline.last_step - entries[-1].step in (0, 1))
        doubts = [_step_doubt(entries)] if is_guess else []
        if is_guess and len(entries) == 1:
            unit = None
        newest = list(lineage.on_disk.values())[-1]
        described = self._pieces.get(
            "description",
            lambda: describe_series(newest, usable, list(runs.values()), found, files),
            version=(newest, files, found.context, [run.count_structures() for run in runs.values()]),
        )
        outline = outline_of(described.description, unit, series.counts_saves)
        model = self._model(
            name, found.title, lineage, entries, described, outline, found.runs, summaries, files
        )
        listed = {c.fingerprint for c in (*series.checkpoints, *series.abandoned)}
        notes = loss_notes(lineage, entries, listed, model.timeline.unit)
        return replace(model, shares_runs=found.shares_runs, notes=(*model.notes, *doubts, *notes))

    def assemble_remains(
        self, name: str, remains: DeletedModel, summaries: Summaries, files: UserFiles
    ) -> Model:
        """Returns a model that has no checkpoint left, as it was last described."""
        lineage = Lineage(remains.training, history.remembered(self._database, remains.training), {})
        entries = self._entries(lineage, remains.folder)
        setting, outline = _last_outline(StoredResults(self._database, remains.training.id, ""), entries)
        described = Described(described_by(outline), setting, "")
        model = self._model(name, name, lineage, entries, described, outline, remains.runs, summaries, files)
        notes = loss_notes(lineage, entries, (), model.timeline.unit)
        return replace(model, notes=(_ALL_DELETED, *model.notes, *notes))

    def _model(
        self,
        name: str,
        title: str,
        lineage: Lineage,
        entries: tuple[Entry, ...],
        described: Described,
        outline: Outline,
        runs: Sequence[str],
        summaries: Summaries,
        files: UserFiles,
    ) -> Model:
        are_versions = outline.unit is None and len(entries) > 1
        timeline = Timeline.of(
            {run: summaries.runs[run] for run in runs},
            "step" if are_versions else outline.unit,
            outline.counts_saves or are_versions,
            [entry.checkpoint for entry in entries if entry.checkpoint],
        )
        notes: tuple[str, ...] = ()
        if are_versions:
            entries = tuple(replace(entry, step=number) for number, entry in enumerate(entries, 1))
            notes = (
                f"{entries[-1].path} records no step and was overwritten, so the steps count the "
                f"{len(entries):,} versions of it that were read.",
            )
        indexer, memo = self._pieces.get(
            "indexer",
            lambda: (
                Indexer(
                    described,
                    entries,
                    StoredResults(self._database, lineage.training.id, described.setting),
                    outline,
                ),
                Memo(),
            ),
            version=(described.setting, described.wording, entries, files),
        )
        numbered = outline.unit is not None or are_versions
        if not numbered:
            entries = (replace(entries[-1], step=timeline.last_step),)
        return Model(
            name, title, entries, numbered, METHODS, indexer, timeline, summaries, files, notes, memo=memo
        )

    def _entries(self, lineage: Lineage, logdir: str) -> tuple[Entry, ...]:
        has_results = {each.checkpoint for each in results.references(self._database, lineage.training.id)}
        return shown_entries(lineage, logdir, has_results)

    def _lineage(self, found: Found, usable: Sequence[Checkpoint], timeline: Timeline) -> Lineage:
        overtaken = timeline.overtaken(usable)
        abandoned = (*found.series.abandoned, *overtaken)
        place = Training(posixpath.join(usable[0].folder.location, found.series.name), found.series.signature)
        event_files = [location for run in timeline.runs.values() for location in run.locations]
        current = [c for c in usable if c not in overtaken]
        lineage = trace_lineage(self._database, place, current, abandoned, event_files)
        self.set_aside = {
            c.path: f"Training went back to an earlier {timeline.unit} after writing this checkpoint, so the "
            "newer data is shown. Copy it to a folder of its own to see it."
            for c in abandoned
        } | {
            c.path: "This is left over from an earlier training into the same folder. Move it to a folder of "
            "its own to see it."
            for c in lineage.leftovers
        }
        return lineage


def _step_doubt(entries: Sequence[Entry]) -> str:
    """Returns a sentence on a number in the files' names that may be the epoch, or something else."""
    name, step = posixpath.basename(entries[-1].path), entries[-1].step
    if len(entries) == 1:
        return f"Nothing shows that the {step} in {name} is an epoch. If it is, put “epoch” before it."
    return (
        f"The {step} in {name} is taken as the epoch, which the files do not confirm. Put “epoch” before "
        "such a number if it is one, or “seed” or “fold” if the files are separate models."
    )


def _last_outline(stored: StoredResults, entries: Sequence[Entry]) -> tuple[str, Outline]:
    """Returns the setting under which a model was last ranked, and its outline."""
    topic = ranking_topic(DEFAULT_METHOD)
    for entry in reversed(entries):
        for reference in stored.references(entry, topic):
            for own in stored.references(entry, OUTLINE, reference.setting)[:1]:
                outline = stored.read(entry, OUTLINE, own.key).get("")
                if outline and own.setting == reference.setting:
                    return reference.setting, outline
            if ranking := stored.read(entry, topic, reference.key).get(""):  # Format 1 kept only the names.
                features = tuple((score.feature, ()) for score in ranking.scores)
                unit: StepUnit | None = "step" if any(each.step for each in entries) else None
                return reference.setting, Outline(
                    features, {}, "Features as an earlier release stored them.", unit, False
                )
    raise UnreadableError("Its checkpoints are gone, and none of its stored rankings can be decoded.")
