"""Computes and stores the results of a model's checkpoints, newest first."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from tb_featimp.attribution import methods
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import Inputs, infer_inputs
from tb_featimp.diagnostics.geometry import effective_rank
from tb_featimp.diagnostics.scan import (
    RowSample,
    change_between,
    describe_values,
    scan_checkpoint,
    take_sample,
)
from tb_featimp.errors import UnreadableError
from tb_featimp.files.storage import AccessError
from tb_featimp.network.description import Description, Part
from tb_featimp.results.statistics import Block, Change, Distribution
from tb_featimp.service.ledger import Detail, Ledger, PartFacts, Stamp, block_name, digest
from tb_featimp.service.lineage import Entry
from tb_featimp.service.views import Progress

_MOST_TRAINED_VALUES = 1 << 22


class CheckpointError(UnreadableError):
    """One checkpoint turned out unreadable; the model goes on without it."""

    def __init__(self, checkpoint: Checkpoint, cause: Exception) -> None:
        super().__init__(str(cause))
        self.checkpoint, self.may_pass = checkpoint, isinstance(cause, AccessError)


@contextmanager
def reading(checkpoint: Checkpoint, vocabularies: str | None = None) -> Iterator[Reader]:
    try:
        with open_checkpoint(checkpoint, vocabularies) as reader:
            yield reader
    except CheckpointError:
        raise
    except UnreadableError as error:
        raise CheckpointError(checkpoint, error) from error


class Indexer:
    """Works for one fixed list of checkpoints. What it stores, its successors reuse.

    The newest checkpoint's evidence about the inputs serves all, so that a curve over steps rests on like
    evidence. A stored ranking is kept while the evidence stays of the same kind, so a new checkpoint costs
    one estimate and not one for each checkpoint before it.
    """

    def __init__(
        self, description: Description, entries: Sequence[Entry], ledger: Ledger, setup: str
    ) -> None:
        self._description, self._entries, self._ledger, self._setup = description, entries, ledger, setup
        self._on_disk = [entry for entry in entries if entry.checkpoint]
        self._witnesses = list(
            dict.fromkeys([*self._on_disk[-1:], *self._on_disk[:1], *self._on_disk[-2:-1]])
        )
        self._inputs: Inputs | None = None
        self._work, self._inputs_lock = threading.Lock(), threading.Lock()
        self._evidence: str | None = None
        self._share_read = 0.0
        self.done = 0

    @property
    def finished(self) -> bool:
        return self.done == len(self._on_disk)

    @property
    def progress(self) -> Progress:
        total = len(self._on_disk)
        path = self._on_disk[max(total - 1 - self.done, 0)].path if total else ""
        return Progress(min(self.done + self._share_read, total), total, f"Reading {path}")

    def advance(self) -> None:
        """Brings one more checkpoint up to date."""
        with self._work:
            if not self.finished:
                entry = self._on_disk[-1 - self.done]
                stamp = self._ledger.stamps.get(entry.fingerprint)
                if stamp is None or not self._holds(stamp, entry):
                    stamp = self._analyse(entry)
                self._evidence = stamp.evidence
                self.done, self._share_read = self.done + 1, 0.0

    def inputs(self) -> Inputs:
        with self._inputs_lock:
            if self._inputs is None:
                for entry in self._witnesses:
                    self._scan(entry)  # Evidence is read from verified files only.
                with ExitStack() as stack:
                    newest, *earlier = (stack.enter_context(reading(files_of(e))) for e in self._witnesses)
                    self._inputs = infer_inputs(self._description, newest, earlier)
            return self._inputs

    def unscanned(self) -> list[tuple[Checkpoint, list[Block]]]:
        """What is left to scan, for a cluster to do ahead of `advance`."""
        jobs = []
        for checkpoint in map(files_of, reversed(self._on_disk)):
            with reading(checkpoint) as reader:
                if missing := self._missing(reader, self._ledger.distributions.all(checkpoint.fingerprint)):
                    jobs.append((checkpoint, missing))
        return jobs

    def _holds(self, stamp: Stamp, entry: Entry) -> bool:
        if (stamp.version, stamp.compared_with) != (methods.VERSION, self._compared_with(entry)):
            return False
        is_newest = entry is self._on_disk[-1]
        return stamp.evidence_from == self._evidence_from if is_newest else stamp.evidence == self._evidence

    @property
    def _evidence_from(self) -> str:
        return digest([entry.fingerprint for entry in self._witnesses])

    def _compared_with(self, entry: Entry) -> str:
        return digest(self._setup, [other.fingerprint for other in self._references(entry)])

    def _references(self, entry: Entry) -> list[Entry]:
        """The previous checkpoint and the first."""
        position = self._entries.index(entry)
        return [self._entries[position - 1], self._entries[0]] if position else []

    def _analyse(self, entry: Entry) -> Stamp:
        ledger, description = self._ledger, self._description
        scanned, inputs = self._scan(entry), self.inputs()
        samples = self._samples(entry)
        earlier = [self._samples(reference) for reference in self._references(entry)] or [{}, {}]
        blocks = dict.fromkeys(
            [*(Block(k) for k in samples if k in description.variables), *description.own_blocks]
        )
        since_previous, since_first = (_changes(before, samples, blocks) for before in earlier)
        statistics = {b: scanned[block_name(b)].statistics for b in blocks if block_name(b) in scanned}
        with reading(files_of(entry)) as reader:
            subject = methods.Subject(description, reader, inputs, statistics, since_first)
            rankings = {name: methods.rank(name, subject) for name in methods.METHODS}
            trained = _trained_rows(description, reader, inputs)
            parts = {f.name: tuple(_facts(reader, inputs, p) for p in f.parts) for f in description.features}
        details = {
            block_name(b): Detail(since_previous.get(b), since_first.get(b), *trained.get(b, (None, False)))
            for b in blocks
        }
        stamp = Stamp(
            methods.VERSION, inputs.evidence, self._evidence_from, self._compared_with(entry), parts
        )
        ledger.database.write(
            ledger.rankings.insertion(entry.fingerprint, rankings),
            ledger.details.insertion(entry.fingerprint, details),
            ledger.stamps.insertion(entry.fingerprint, {"": stamp}),
        )
        return stamp

    def _scan(self, entry: Entry) -> dict[str, Distribution]:
        stored = self._ledger.distributions.all(entry.fingerprint)
        with reading(files_of(entry)) as reader:
            if missing := self._missing(reader, stored):
                scanned = scan_checkpoint(reader, missing, self._byte_counter(reader))
                stored |= self._ledger.store_scan(entry.fingerprint, scanned)
        return stored

    def _missing(self, reader: Reader, stored: Mapping[str, Distribution]) -> list[Block]:
        whole = [Block(key) for key, info in reader.tensors.items() if info.numeric]
        return [
            b for b in dict.fromkeys([*whole, *self._description.own_blocks]) if block_name(b) not in stored
        ]

    def _byte_counter(self, reader: Reader) -> Callable[[int], None]:
        # Four bytes a value is near enough for a progress bar.
        expected = 4 * sum(info.size for info in reader.tensors.values() if info.numeric) or 1
        self._share_read = 0.0

        def count(read: int) -> None:
            self._share_read = min(self._share_read + read / expected, 0.95)

        return count

    def _samples(self, entry: Entry) -> dict[str, RowSample]:
        samples = self._ledger.samples.all(entry.fingerprint)
        weights = [Block(key) for key, v in self._description.variables.items() if v.role == "weight"]
        wanted = {_sample_name(block): block for block in (*weights, *self._description.own_blocks)}
        if entry.checkpoint is None or wanted.keys() <= samples.keys():
            return samples
        with reading(entry.checkpoint) as reader:
            taken = {
                name: take_sample(reader.along(block.axis), block.variable)
                for name, block in wanted.items()
                if name not in samples and reader.tensors[block.variable].numeric
            }
        self._ledger.database.write(self._ledger.samples.insertion(entry.fingerprint, taken))
        return samples | taken


def files_of(entry: Entry) -> Checkpoint:
    if entry.checkpoint is None:
        raise UnreadableError(
            f"This view needs the files of step {entry.step:,}, which are gone. "
            "Choose a step that is still on disk."
        )
    return entry.checkpoint


def _changes(
    before: Mapping[str, RowSample], after: Mapping[str, RowSample], blocks: Mapping[Block, None]
) -> dict[Block, Change]:
    names = {block: name for block in blocks if (name := _sample_name(block)) in before and name in after}
    return {block: change_between(before[name], after[name], block.rows) for block, name in names.items()}


def _sample_name(block: Block) -> str:
    """Names the sample of the block's variable, which is taken once for each axis that rows run along."""
    return block_name(Block(block.variable, axis=block.axis)) if block.axis else block.variable


def _trained_rows(
    description: Description, reader: Reader, inputs: Inputs
) -> dict[Block, tuple[Distribution, bool]]:
    """For each table, its looked-up rows alone, and whether those are a sample."""
    found = {}
    for part in (part for feature in description.features for part in feature.parts):
        block, usage = part.table_block, inputs.usage(part)
        if block and block not in found and block.variable in reader.tensors and usage and usage.seen:
            stride = 1 + len(usage.rows) * description.shape(block)[1] // _MOST_TRAINED_VALUES
            rows = usage.rows[::stride] + (block.rows[0] if block.rows else 0)
            found[block] = (
                describe_values(reader.along(block.axis).gather(block.variable, rows)),
                stride > 1 or not usage.complete,
            )
    return found


def _facts(reader: Reader, inputs: Inputs, part: Part) -> PartFacts:
    usage = inputs.usage(part)
    is_table = part.kind == "embedding" and part.table in reader.tensors
    return PartFacts(usage.seen if usage else None, effective_rank(reader, part, usage) if is_table else None)
