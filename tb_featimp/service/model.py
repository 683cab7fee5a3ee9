"""One model as it stands at a moment: what the queries work on."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tb_featimp.errors import UsageError
from tb_featimp.network.description import Description, Feature, Part
from tb_featimp.phrases import nearest
from tb_featimp.results.importance import Method
from tb_featimp.service.entries import Entry
from tb_featimp.service.indexing.indexer import Indexer
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.topics import FACTS, PartFacts
from tb_featimp.service.memo import Memo
from tb_featimp.service.timeline import Timeline
from tb_featimp.service.user_files import UserFiles
from tb_featimp.summaries.source import Summaries

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    """Stays the same as checkpoints come and go."""
    title: str
    entries: tuple[Entry, ...]
    """Oldest first."""
    numbered: bool
    methods: Mapping[str, Method]
    indexer: Indexer
    timeline: Timeline
    summaries: Summaries
    files: UserFiles
    notes: tuple[str, ...] = ()
    """Sentences on its history, such as which steps are missing and why."""
    shares_runs: bool = False
    memo: Memo = field(default_factory=Memo)
    """Open files and prepared data, kept between requests."""

    @property
    def description(self) -> Description:
        return self.indexer.described.description

    @property
    def results(self) -> StoredResults:
        return self.indexer.results

    @property
    def newest(self) -> Entry:
        """Returns the newest checkpoint on disk or, where none is, the newest of all."""
        return next((entry for entry in reversed(self.entries) if entry.checkpoint), self.entries[-1])

    def entry(self, step: int | None) -> Entry:
        if step is None:
            return self.newest
        for entry in self.entries:
            if entry.step == step:
                return entry
        closest = min(self.entries, key=lambda entry: abs(entry.step - step)).step
        raise UsageError(
            f"{self.name} has no checkpoint at {self.timeline.unit} {step}; the nearest is {closest}."
        )

    def method(self, name: str | None) -> Method:
        if name is not None and name not in self.methods:
            raise UsageError(f"There is no method {name!r}. Choose from: {', '.join(self.methods)}.")
        return self.methods[name or next(iter(self.methods))]

    def feature(self, name: str) -> Feature:
        name, features = self.description.resolve(name), {f.name: f for f in self.description.features}
        if name not in features:
            raise UsageError(f"{self.name} has no feature {name!r}.{nearest(name, features)}")
        return features[name]

    def part(self, name: str, number: int) -> tuple[Feature, Part]:
        feature = self.feature(name)
        if number >= len(feature.parts):
            raise UsageError(f"{name} has {len(feature.parts)} parts, so there is no part {number}.")
        return feature, feature.parts[number]

    def part_facts(self) -> list[tuple[PartFacts, ...]]:
        """Returns what the newest checkpoint says of each feature's parts; nothing until it has been read."""
        key, features = self.results.key(self.newest, FACTS), self.description.features
        facts = self.results.read(self.newest, FACTS, key).get("") if key else None
        known = list(facts.parts.values()) if facts else []
        if [len(parts) for parts in known] == [len(feature.parts) for feature in features]:
            return known
        return [(PartFacts(None, None),) * len(feature.parts) for feature in features]

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        return self.memo.get(key, make)
