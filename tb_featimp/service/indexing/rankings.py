"""Reads stored rankings back in terms of the features as they are named and grouped now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tb_featimp.attribution.methods.base import output_names
from tb_featimp.network.description import Description
from tb_featimp.phrases import listed
from tb_featimp.results.importance import Ranking, Score
from tb_featimp.service.entries import Entry
from tb_featimp.service.indexing import format_1
from tb_featimp.service.indexing.outlines import Layout, layout_of, match
from tb_featimp.service.indexing.stored import StoredResults
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, OUTLINE, ranking_topic
from tb_featimp.store.results import Reference
from tb_featimp.store.schema import FORMAT_1

_REGROUPED = "it was not one feature when this checkpoint was read"


@dataclass(frozen=True)
class StoredRanking:
    ranking: Ranking
    key: str
    setting: str
    unmatched: int = 0
    """How many of today's features it has no score for."""


class Rankings:
    def __init__(self, description: Description, results: StoredResults) -> None:
        self._description, self._results = description, results
        self._names = [feature.name for feature in description.features]
        self._outputs = output_names(description.network) if description.network else ()
        self._positions: dict[str, list[int | None]] = {}

    def get(self, entry: Entry, method: str) -> StoredRanking | None:
        """Returns the one stored under this setting or, for a deleted checkpoint, the one that fits best."""
        topic, found = ranking_topic(method), []
        for reference in self._results.references(entry, topic):
            if ranking := self._results.read(entry, topic, reference.key).get(""):
                found.append(self._in_todays_terms(entry, reference, ranking))
                if not found[-1].unmatched:
                    break
        return min(found, key=lambda each: each.unmatched, default=None)

    def _in_todays_terms(self, entry: Entry, reference: Reference, ranking: Ranking) -> StoredRanking:
        scores: Sequence[Score | None] = ranking.scores
        if reference.setting != self._results.setting:
            if reference.setting not in self._positions:
                then = self._layout_behind(entry, reference.setting, [s.feature for s in ranking.scores])
                self._positions[reference.setting] = match(self._layout, then)
            scores = [None if i is None else ranking.scores[i] for i in self._positions[reference.setting]]
        named = tuple(map(_named, scores, self._names))
        unmatched = sum(score is None for score in scores)
        today = {score.feature: name for score, name in zip(scores, self._names, strict=True) if score}
        groups = tuple(
            _regrouped(group, today) for group in ranking.groups if today.keys() >= set(group.members)
        )
        outputs = self._outputs if len(self._outputs) == len(ranking.outputs) else ranking.outputs
        ranking = replace(ranking, scores=named, groups=groups, outputs=outputs)
        return StoredRanking(ranking, reference.key, reference.setting, unmatched)

    def _layout_behind(self, entry: Entry, setting: str, names: Sequence[str]) -> Layout:
        for reference in self._results.references(entry, OUTLINE, setting)[:1]:
            outline = self._results.read(entry, OUTLINE, reference.key).get("")
            if outline and reference.setting == setting:
                return outline.features
        blocks = self._results.all(entry, DISTRIBUTIONS) if setting.startswith(FORMAT_1) else ()
        return format_1.layout_behind(setting, names, self._layout, blocks)

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(self._description)


def _regrouped(group: Score, today: Mapping[str, str]) -> Score:
    members = tuple(sorted(today[name] for name in group.members))
    return replace(group, feature=listed(members, str, limit=4), members=members)


def _named(score: Score | None, name: str) -> Score:
    if score is None:
        return Score(name, None, None, None, _REGROUPED, "low")
    return score if score.feature == name else replace(score, feature=name)
