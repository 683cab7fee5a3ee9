"""Operations on lists of varying length, which are padded with a mark for no value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.ops.base import Op, WeightSource, Word, blanked, present


@dataclass(frozen=True)
class Ignore(Op):
    """Treats one value as no value, as feature columns do with "" and -1."""

    value: Word | float
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return blanked(inputs[0], inputs[0] != self.value)


@dataclass(frozen=True)
class Fill(Op):
    """Puts one value wherever there is none."""

    value: Word | float
    elementwise = True

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.where(present(inputs[0]), inputs[0], np.array(self.value, inputs[0].dtype))


@dataclass(frozen=True)
class Restrict(Op):
    """The first input, with no value wherever the second has none."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        values, model = inputs
        return blanked(values, present(model).reshape(len(model), *values.shape[1:]))


@dataclass(frozen=True)
class Length(Op):
    """How many values a row's list has."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.asarray(present(inputs[0]).sum(1))


@dataclass(frozen=True)
class Places(Op):
    """0, 1, 2 and so on, for each place in a padded list."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return np.arange(inputs[0].shape[1])[None]


@dataclass(frozen=True)
class Split(Op):
    """Cuts each row's one string into a list of words."""

    separators: tuple[str, ...]
    """With none, any white space separates."""
    keep_empty: bool = False

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        lists = [self._words(text) for text in inputs[0].reshape(len(inputs[0])).tolist()]
        padded = np.full((len(lists), max([1, *map(len, lists)])), None, object)
        for row, words in zip(padded, lists, strict=True):
            row[: len(words)] = words
        return padded

    def _words(self, text: str | None) -> list[str]:
        if text is None:
            return []
        words = [text] if self.separators else text.split()
        for separator in self.separators:
            words = [piece for word in words for piece in word.split(separator)]
        return [word for word in words if word or self.keep_empty]
