"""Puts a `Model` together from checkpoints, runs, the user's files and the store."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from tb_featimp.attribution.methods import METHODS
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.diagnostics.scan import RowSample, take_sample
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.importers.describe import describe
from tb_featimp.network.description import Description
from tb_featimp.service.catalog import Found
from tb_featimp.service.indexer import Indexer, reading
from tb_featimp.service.ledger import Ledger, digest, layout_digest
from tb_featimp.service.lineage import Lineage, trace_lineage
from tb_featimp.service.memo import Memo
from tb_featimp.service.model import Model
from tb_featimp.service.timeline import Timeline
from tb_featimp.service.user_files import UserFiles
from tb_featimp.store.database import Database
from tb_featimp.store.history import ModelKey
from tb_featimp.summaries.run import Run
from tb_featimp.summaries.source import Summaries

_RELATED_CORRELATION = 0.2
_FEWEST_VALUES_TO_COMPARE = 100


class Assembler:
    """Keeps the costly pieces of one model while only the others change."""

    def __init__(self, database: Database, files: UserFiles) -> None:
        self._database, self._files = database, files
        self._pieces = Memo(3)
        self.set_aside: dict[str, str] = {}
        """Readable checkpoints that are not part of the model, by path, with the reason."""

    def assemble(self, name: str, found: Found, usable: Sequence[Checkpoint], summaries: Summaries) -> Model:
        numbered = usable[-1].step is not None
        runs = {run: summaries.runs[run] for run in found.runs}
        timeline = Timeline.of(runs, found.series.step_unit if numbered else None, found.series.counts_saves)
        lineage = self._lineage(found, usable, timeline)
        newest = lineage.entries[-1].checkpoint
        assert newest
        description = self._pieces.get(
            "description",
            lambda: self._describe(newest, usable, list(runs.values())),
            version=(newest.fingerprint, self._files.state(), [len(run.files) for run in runs.values()]),
        )
        ledger = Ledger(self._database, layout_digest(description))
        entries = tuple(e for e in lineage.entries if e.checkpoint or ledger.stamps.get(e.fingerprint))
        mapping = self._files.mapping()
        setup = digest(mapping.digest if mapping else None, self._files.options.dataset, description.source)
        indexer, memo = self._pieces.get(
            "indexer",
            lambda: (Indexer(description, entries, ledger, setup), Memo(16)),
            (description, entries),
        )
        if not numbered:
            entries = (replace(entries[-1], step=timeline.last_step),)
        return Model(
            name,
            found.title,
            description,
            entries,
            numbered,
            METHODS,
            ledger,
            indexer,
            timeline,
            summaries,
            found.shares_runs,
            self._files,
            memo,
        )

    def _lineage(self, found: Found, usable: Sequence[Checkpoint], timeline: Timeline) -> Lineage:
        overtaken = timeline.overtaken(usable)
        key = ModelKey(posixpath.join(usable[0].folder.location, found.series.name), found.series.signature)
        event_files = [info.path for run in timeline.runs.values() for info in run.files]
        current = [c for c in usable if c not in overtaken]
        lineage = trace_lineage(self._database, key, current, event_files, self._descends)
        self.set_aside = {
            c.path: f"Training went back to an earlier {timeline.unit} after writing this checkpoint, so the "
            "newer data is shown. Copy it to a folder of its own to see it."
            for c in (*found.series.abandoned, *overtaken)
        } | {
            c.path: "This is left over from an earlier training into the same folder. Move it to a folder of "
            "its own to see it."
            for c in lineage.leftovers
        }
        return lineage

    def _describe(
        self, checkpoint: Checkpoint, series: Sequence[Checkpoint], runs: Sequence[Run]
    ) -> Description:
        options = self._files.options
        with reading(checkpoint, options.vocabularies) as reader:
            description = describe(
                reader,
                logged_graphs=partial(_logged, runs, Run.graphs),
                logged_configs=lambda: chain(_logged(runs, Run.keras_configs), _saved_config(series)),
                mapping=self._files.mapping(),
                dataset=options.dataset,
            )
        return self._named_by_data(description)

    def _named_by_data(self, description: Description) -> Description:
        if self._files.options.data:
            from tb_featimp.data.binding.columns import name_columns

            with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
                return name_columns(description, self._files.rows(), self._files.data.label)
        return description

    def _descends(self, fingerprint: str, checkpoint: Checkpoint) -> bool:
        """Weights keep the mark of their random start, so two trainings are uncorrelated."""
        before = Ledger(self._database).samples.all(fingerprint)
        with reading(checkpoint) as reader:
            matrices = (key for key in before if key in reader.tensors and len(reader.tensors[key].shape) > 1)
            found = [_correlation(before[key], take_sample(reader, key)) for key in matrices]
        return max((value for value in found if value is not None), default=1.0) > _RELATED_CORRELATION


def _logged(runs: Sequence[Run], records: Callable[[Run], Iterator[bytes]]) -> Iterator[bytes]:
    for run in reversed(runs):
        with suppress(UnreadableError):  # The run lists its own damage.
            yield from records(run)


def _saved_config(series: Sequence[Checkpoint]) -> Iterator[bytes]:
    """A series may mix whole models with files of weights alone."""
    for checkpoint in [c for c in series if c.format != series[-1].format][-1:]:
        with reading(checkpoint) as reader:
            yield from filter(None, [reader.record("keras_config")])


def _correlation(before: RowSample, after: RowSample) -> float | None:
    """Less what chance alone could give; None where it says nothing."""
    old, new = before.values.ravel(), after.values.ravel()
    if old.size < _FEWEST_VALUES_TO_COMPARE:
        return None
    with np.errstate(all="ignore"):
        correlation = float(np.corrcoef(old, new)[0, 1])
    return correlation - 2 / old.size**0.5 if np.isfinite(correlation) else None
