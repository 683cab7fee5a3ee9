"""What history keeps of a checkpoint's weights: their distributions, and samples of their values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.diagnostics.scan import RowSample, change_between, scan_checkpoint, take_sample
from tb_featimp.network.description import Description
from tb_featimp.results.statistics import Block, Change, Distribution
from tb_featimp.service.entries import Entry, FilesGoneError, reading
from tb_featimp.service.indexing.sample_reader import SampleReader
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.topics import (
    DISTRIBUTIONS,
    SAMPLES,
    block_name,
    sample_name,
    samples_key,
    scan_key,
)

T = TypeVar("T")

_BYTES_PER_VALUE = 4  # Near enough for a progress bar.


class WeightHistory:
    """Changes between checkpoints follow from the samples whenever they are asked for, so none is stored."""

    def __init__(self, description: Description, entries: Sequence[Entry], results: StoredResults) -> None:
        self._description, self._results = description, results
        sampled = [e for e in entries if e.checkpoint or results.references(e, SAMPLES)]
        self._earlier = {e.id: (before, sampled[0]) for before, e in pairwise(sampled)}
        self.share_read = 0.0
        """How far the scan that is under way has come."""

    def earlier(self, entry: Entry) -> tuple[Entry, ...]:
        """Returns the previous checkpoint and the first, or nothing for the first itself."""
        return self._earlier.get(entry.id, ())

    def open(self, entry: Entry) -> AbstractContextManager[Reader]:
        """Opens the entry's files or, once those are gone, what is stored of its weights."""
        if entry.checkpoint:
            return reading(entry.checkpoint)
        return nullcontext(SampleReader(entry, self._description, self._results.all(entry, SAMPLES)))

    def is_kept(self, entry: Entry) -> bool:
        keys = [self._results.key(entry, DISTRIBUTIONS), self._results.key(entry, SAMPLES)]
        return keys == [scan_key(entry.fingerprint), samples_key(entry.fingerprint)]

    def keep(self, entry: Entry, reader: Reader) -> dict[str, Distribution]:
        """Scans and samples whatever is not stored yet, and returns the distributions by block name."""
        if entry.checkpoint is None:
            return self._scan_samples(entry, reader)
        stored = self._results.read(entry, DISTRIBUTIONS, scan_key(entry.fingerprint))
        missing = self.unscanned(reader, stored)
        scanned = by_name(scan_checkpoint(reader, missing, self._counter(reader))) if missing else {}
        sampled = self._results.read(entry, SAMPLES, samples_key(entry.fingerprint))
        samples = {
            name: take_sample(reader.along(block.axis), block.variable)
            for name, block in self._to_sample.items()
            if name not in sampled and (info := reader.tensors.get(block.variable)) and info.numeric
        }
        with self._results.together():
            self._results.put(entry, DISTRIBUTIONS, scan_key(entry.fingerprint), scanned)
            self._results.put(entry, SAMPLES, samples_key(entry.fingerprint), samples)
        self.share_read = 0.0
        return stored | scanned

    def unscanned(self, reader: Reader, stored: Mapping[str, Distribution]) -> list[Block]:
        whole = [Block(key) for key, info in reader.tensors.items() if info.numeric]
        blocks = dict.fromkeys([*whole, *self._description.own_blocks])
        return [block for block in blocks if block_name(block) not in stored]

    def changes(self, entry: Entry, earlier: Entry | None) -> Mapping[Block, Change]:
        """Returns how far each weight and each feature's block moved from an earlier checkpoint."""
        samples: dict[str, list[RowSample | None]] = {}

        def change(block: Block) -> Change | None:
            if (name := sample_name(block)) not in samples and earlier:
                samples[name] = [self._results.get(each, SAMPLES, name) for each in (earlier, entry)]
            before, after = samples[name]
            return change_between(before, after, block.rows) if before and after else None

        return ByBlock(self.blocks if earlier else {}, change)

    @cached_property
    def blocks(self) -> dict[Block, None]:
        """Lists every weight as a whole, and the blocks that are a feature's own."""
        weights = (Block(key) for key, v in self._description.variables.items() if v.role == "weight")
        return dict.fromkeys([*weights, *self._description.own_blocks])

    @cached_property
    def _to_sample(self) -> dict[str, Block]:
        """Lists, by the name of its sample, all that running the model or judging its training reads."""
        variables = self._description.variables.items()
        whole = (Block(key) for key, v in variables if v.role != "optimizer" or v.counts_updates)
        return {sample_name(block): block for block in (*whole, *self._description.own_blocks)}

    def _scan_samples(self, entry: Entry, reader: Reader) -> dict[str, Distribution]:
        """Scans a deleted checkpoint for blocks that are new, in those tensors that are kept whole."""
        stored = self._results.all(entry, DISTRIBUTIONS)
        by_variable: dict[str, list[Block]] = {}
        for block in self._description.own_blocks:
            if block_name(block) not in stored:
                by_variable.setdefault(block.variable, []).append(block)
        scanned: dict[str, Distribution] = {}
        for blocks in by_variable.values():
            with suppress(FilesGoneError):
                scanned |= by_name(scan_checkpoint(reader, blocks))
        for reference in self._results.references(entry, DISTRIBUTIONS)[:1]:
            self._results.put(entry, DISTRIBUTIONS, reference.key, scanned)
        return stored | scanned

    def _counter(self, reader: Reader) -> Callable[[int], None]:
        expected = _BYTES_PER_VALUE * sum(info.size for info in reader.tensors.values() if info.numeric) or 1

        def count(read: int) -> None:
            self.share_read = min(self.share_read + read / expected, 0.95)  # Ranking is still to come.

        return count


class ByBlock(Mapping[Block, T]):
    """Works out a block's figure when it is first asked for, since most are never wanted."""

    def __init__(self, blocks: Mapping[Block, None], figure: Callable[[Block], T | None]) -> None:
        self._blocks, self._figure = blocks, figure
        self._found: dict[Block, T | None] = {}

    def __getitem__(self, block: Block) -> T:
        if block in self._blocks and block not in self._found:
            self._found[block] = self._figure(block)
        if (figure := self._found.get(block)) is None:
            raise KeyError(block)
        return figure

    def __iter__(self) -> Iterator[Block]:
        return (block for block in self._blocks if block in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)


def by_name(scanned: Mapping[Block, Distribution]) -> dict[str, Distribution]:
    return {block_name(block): distribution for block, distribution in scanned.items()}
