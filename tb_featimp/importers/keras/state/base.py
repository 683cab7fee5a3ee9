"""Declares the one interface behind which every format's layout of layers is read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from tb_featimp.network.ops.base import Word


class LayerState(ABC):
    """Finds what a checkpoint holds for one layer, which may be nothing."""

    saves_words_as_text: ClassVar[bool] = False
    """Whether Keras wrote the vocabulary in the encoding of the machine that it ran on."""

    @abstractmethod
    def layers(self, members: Sequence[tuple[str, str]]) -> Sequence["LayerState"]:
        """Returns the states of a model's layers, given the class and name of each."""

    @abstractmethod
    def attribute(self, name: str) -> "LayerState":
        """Returns the state of the layer that an attribute holds."""

    @abstractmethod
    def collection(self, name: str, members: Sequence[tuple[str, str]]) -> Sequence["LayerState"]:
        """Returns the states of the layers in a list or dict attribute, given the class and key of each."""

    @abstractmethod
    def variables(self, names: Sequence[str]) -> list[str]:
        """Returns the keys of the layer's own variables, given all their names in order.

        The list is of another length where the checkpoint holds other variables than these.
        """

    @abstractmethod
    def all_variables(self) -> list[str]:
        """Returns the keys of its variables and those of all layers within it."""

    def wrapped(self) -> "LayerState":
        """Returns the state of the layer within a wrapper, such as `TimeDistributed`."""
        return self.attribute("layer")

    def may_be_called(self, name: str) -> bool:
        """Returns false where the checkpoint records another name for the layer."""
        return True

    def vocabulary(self) -> Sequence[Word] | None:
        """Returns the words that a lookup layer learnt, by id, with or without its special tokens."""
        return None
