"""Ties summary tags to variables and features, by name."""

import re
from collections import defaultdict

from tb_featimp.network.description import Description

# What TensorFlow and Keras add to a variable's name when they log it.
_LOGGING_SUFFIX = re.compile(r"(/(histogram|image(/\d+)?|part_\d+))+$")
_OUTPUT_SUFFIX = re.compile(r"[:_]0$")
_TORCH_WRAPPER = re.compile(r"(?<![^./])(module|_orig_mod)\.")
_GRADIENT = re.compile(r"(^|[_.-])grad(ient)?s?($|[_.-])", re.IGNORECASE)
_COLUMN_SUFFIX = re.compile(r"(_(embeddings?|emb|indicator|bucketized|table|weights))+$")


class TagMatcher:
    """`variable` and `feature` give an answer only where just one fits."""

    def __init__(self, description: Description) -> None:
        self._features = {feature.name for feature in description.features}
        self._variables: dict[str, set[str]] = defaultdict(set)
        for key, variable in description.variables.items():
            for name in () if variable.slot else (key, *variable.names):
                self._variables[_plain(name)].add(key)
        self._owners: dict[str, set[str]] = defaultdict(set)
        for feature in description.features:
            for part in feature.parts:
                if part.table:
                    self._owners[part.table].add(feature.name)

    def variable(self, tag: str) -> str | None:
        return _only(self.candidates(tag))

    def candidates(self, tag: str) -> set[str]:
        """Returns the variables whose name ends the tag, or else the tables of the feature that it names."""
        scopes = _plain(tag).split("/")
        if any(map(_GRADIENT.search, scopes)):
            return set()
        for start in range(len(scopes)):
            if keys := self._variables.get("/".join(scopes[start:])):
                return keys
        feature = self._named_feature(tag)
        return {table for table, owners in self._owners.items() if owners == {feature}}

    def feature(self, tag: str) -> str | None:
        return self._named_feature(tag) or _only(self._owners.get(self.variable(tag) or "", set()))

    def _named_feature(self, tag: str) -> str | None:
        scopes = [*_plain(tag).split("/"), *tag.split("/")]  # A column's own name may hold a dot.
        exact = self._features.intersection(scopes)
        return _only(exact or self._features.intersection(_COLUMN_SUFFIX.sub("", scope) for scope in scopes))


def _plain(name: str) -> str:
    name = _TORCH_WRAPPER.sub("", name).replace(".", "/")
    return _OUTPUT_SUFFIX.sub("", _LOGGING_SUFFIX.sub("", _OUTPUT_SUFFIX.sub("", name)))


def _only(candidates: set[str]) -> str | None:
    return next(iter(candidates)) if len(candidates) == 1 else None
