"""Computes and stores the results of a model's checkpoints, newest first."""

import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from tb_featimp.attribution import methods
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import Inputs, infer_inputs
from tb_featimp.results.importance import Ranking
from tb_featimp.results.statistics import Block, Distribution, Statistics
from tb_featimp.service.entries import Entry, FilesGoneError
from tb_featimp.service.indexing.outlines import Described
from tb_featimp.service.indexing.rankings import Rankings
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.tables import feature_facts, trained_rows
from tb_featimp.service.indexing.topics import (
    DISTRIBUTIONS,
    FACTS,
    OUTLINE,
    TRAINED_ROWS,
    Outline,
    block_name,
    ranking_topic,
)
from tb_featimp.service.indexing.weights import ByBlock, WeightHistory
from tb_featimp.service.views.replies import Progress
from tb_featimp.store.keys import digest
from tb_featimp.store.schema import FORMAT_1
from tb_featimp.version import __version__

DEFAULT_METHOD = next(iter(methods.METHODS))


@dataclass(frozen=True)
class Goal:
    """What the checkpoints are to be read for. All that history keeps is always part of it."""

    method: str = DEFAULT_METHOD
    is_viewed: bool = True
    """False where it is enough that history has each checkpoint, be it ranked on older evidence."""

    @classmethod
    def of(cls, method: str | None) -> "Goal":
        """Returns the goal of viewing a method. An unknown name is left for the question to refuse."""
        return cls(method if method and method in methods.METHODS else DEFAULT_METHOD)


CAPTURE = Goal(is_viewed=False)


class Indexer:
    """Works for one fixed list of checkpoints. What it stores, its successors reuse.

    The newest checkpoint's evidence about the inputs serves all, so that a curve over steps rests on like
    evidence. A new checkpoint thus outdates the other rankings, which are computed again when viewed.
    """

    def __init__(
        self, described: Described, entries: Sequence[Entry], results: StoredResults, outline: Outline
    ) -> None:
        self.described, self.results, self._outline = described, results, outline
        self._description = description = described.description
        self.weights, self.rankings = (
            WeightHistory(description, entries, results),
            Rankings(description, results),
        )
        self._on_disk = on_disk = [entry for entry in entries if entry.checkpoint]
        self._order = [*reversed(on_disk), *(entry for entry in reversed(entries) if not entry.checkpoint)]
        self._evidence = list(dict.fromkeys([*on_disk[-1:], *on_disk[:1], *on_disk[-2:-1]]))
        self._outline_key = digest(outline)
        self._inputs: Inputs | None = None
        self._work, self._inputs_lock = threading.Lock(), threading.Lock()
        self._settled: set[tuple[str, str]] = set()

    def key(self, *what: object) -> str:
        """Returns the key of a result that rests on the model, the evidence about its inputs, and `what`."""
        evidence = [entry.fingerprint for entry in self._evidence]
        return digest(__version__, self.results.setting, evidence, what)

    def due(self, goal: Goal) -> list[Entry]:
        """Returns the checkpoints that are still to be read, in the order in which they will be."""
        waiting = [entry for entry in self._order if (entry.id, goal.method) not in self._settled]
        if goal.is_viewed:
            return waiting
        topic = ranking_topic(goal.method)
        return [entry for entry in waiting if entry.checkpoint and not self.results.key(entry, topic)]

    def progress(self, goal: Goal) -> Progress:
        due, total = self.due(goal), len(self._order)
        done = min(total - len(due) + self.weights.share_read, total)
        return Progress(done, total, f"Reading {due[0].path if due else ''}")

    def advance(self, goal: Goal) -> None:
        """Brings one more checkpoint up to date."""
        with self._work:
            for entry in self.due(goal)[:1]:
                for method in dict.fromkeys([DEFAULT_METHOD, goal.method]):
                    if (entry.id, method) not in self._settled:
                        (self._update if entry.checkpoint else self._recover)(entry, method)
                        self._settled.add((entry.id, method))

    def verify(self) -> None:
        """Decodes what is kept of each checkpoint's weights, and replaces whatever is damaged."""
        for entry in filter(self.weights.is_kept, self._on_disk):
            with self._work, self.weights.open(entry) as reader:
                self.weights.keep(entry, reader)

    def inputs(self) -> Inputs:
        """Returns what the checkpoints on disk say about the training data."""
        with self._inputs_lock, ExitStack() as stack:
            if self._inputs is None and self._evidence:
                readers = [stack.enter_context(self.weights.open(entry)) for entry in self._evidence]
                for entry in self._evidence:
                    self._keep_weights(entry)  # Evidence is read from verified files only.
                self._inputs = infer_inputs(self._description, readers[0], readers[1:])
            return self._inputs or Inputs({}, None, {})

    def _keep_weights(self, entry: Entry) -> None:
        if not self.weights.is_kept(entry):
            with self.weights.open(entry) as reader:
                self.weights.keep(entry, reader)

    def _update(self, entry: Entry, method: str) -> None:
        topic, key = ranking_topic(method), self._ranking_key(entry, method)
        stored = self.results.read(entry, topic, key).get("")
        is_valid = stored is not None and not (stored.is_provisional or self._tells_of_old_names(stored))
        is_newest = entry is self._on_disk[-1]
        if not is_valid or is_newest or self.results.key(entry, topic) != key:
            with self.weights.open(entry) as reader:
                if is_newest or not self.weights.is_kept(entry):
                    self.weights.keep(entry, reader)
                ranking = {} if is_valid else {"": self._rank(entry, reader, method)}
                for other in self._evidence:  # What the tables' figures may ask for cannot wait with them.
                    self._keep_weights(other)
                with self.results.together():
                    self._keep_tables(entry, reader, is_newest)
                    self._keep_outline(entry)
                    self.results.put(entry, topic, key, ranking)
        self._keep_outline(entry)

    def _keep_outline(self, entry: Entry) -> None:
        if self.results.key(entry, OUTLINE) != self._outline_key:
            self.results.put(entry, OUTLINE, self._outline_key, {"": self._outline})

    def _keep_tables(self, entry: Entry, reader: Reader, is_newest: bool) -> None:
        description, results = self._description, self.results
        key = self.key(TRAINED_ROWS.name, entry.fingerprint)
        if results.key(entry, TRAINED_ROWS) != key:
            is_stored = results.read(entry, TRAINED_ROWS, key)
            results.put(
                entry,
                TRAINED_ROWS,
                key,
                {} if is_stored else trained_rows(description, reader, self.inputs()),
            )
        if is_newest:
            key = self.key(FACTS.name, entry.fingerprint)
            results.ensure(entry, FACTS, key, lambda: feature_facts(description, reader, self.inputs()))

    def _recover(self, entry: Entry, method: str) -> None:
        """Ranks a deleted checkpoint from what is kept of its weights, unless a stored ranking fits."""
        stored = self.rankings.get(entry, method)
        if stored and not stored.unmatched and stored.setting.startswith((self.results.setting, FORMAT_1)):
            return
        if not self._on_disk and method == DEFAULT_METHOD:
            return  # The network is gone with the last of the files.
        with suppress(FilesGoneError), self.weights.open(entry) as reader:
            scanned = self.weights.keep(entry, reader)
            if scanned and all(block_name(block) in scanned for block in self._description.own_blocks):
                ranking = self._rank(entry, reader, method)
                if not self._on_disk and all(score.value is None for score in ranking.scores):
                    return  # That may be only for want of the network.
                key = self.key("from samples", self._ranking_key(entry, method))
                self._keep_outline(entry)
                self.results.put(entry, ranking_topic(method), key, {"": ranking})

    def _ranking_key(self, entry: Entry, method: str) -> str:
        first = [other.fingerprint for other in self.weights.earlier(entry)[1:]]
        return self.key(method, entry.fingerprint, first)

    def _rank(self, entry: Entry, reader: Reader, method: str) -> Ranking:
        scanned: dict[str, Distribution] = {}

        def statistics(block: Block) -> Statistics | None:
            if not scanned:
                scanned.update(self.results.all(entry, DISTRIBUTIONS))
            found = scanned.get(block_name(block))
            return found.statistics if found else None

        inputs = self.inputs()
        first = next(reversed(self.weights.earlier(entry)), None)
        movement = self.weights.changes(entry, first)
        subject = methods.Subject(
            self._description, reader, inputs, ByBlock(self.weights.blocks, statistics), movement
        )
        return methods.rank(method, subject)

    def _tells_of_old_names(self, ranking: Ranking) -> bool:
        """Says whether a ranking's sentences mention a feature by a name that it no longer has."""
        pairs = zip(ranking.scores, self._description.features, strict=True)
        old = [score.feature for score, feature in pairs if score.feature != feature.name]
        text = " ".join({*ranking.notes, *(score.basis for score in ranking.scores)}) if old else ""
        return any(name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in old)
