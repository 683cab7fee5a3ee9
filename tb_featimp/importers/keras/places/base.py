"""The one interface behind which every format's layout of layers is read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tb_featimp.network.ops.base import Word


class Place(ABC):
    """The state of one layer. A place that the checkpoint lacks is empty."""

    @abstractmethod
    def layers(self, members: Sequence[tuple[str, str]]) -> Sequence["Place"]:
        """The places of a model's layers, given the class and name of each."""

    @abstractmethod
    def attribute(self, name: str) -> "Place":
        """The place of the layer that an attribute holds."""

    @abstractmethod
    def collection(self, name: str, members: Sequence[tuple[str, str]]) -> Sequence["Place"]:
        """The places of the layers in a list or dict attribute, given the class and the key of each."""

    @abstractmethod
    def variables(self, names: Sequence[str]) -> list[str]:
        """The keys of the layer's own variables, given all their names in Keras's order.

        The list is of another length where the checkpoint holds other variables than these.
        """

    @abstractmethod
    def everything(self) -> list[str]:
        """The keys of its variables and those of all layers within it."""

    def may_be_called(self, name: str) -> bool:
        """False where the checkpoint records another name for the layer."""
        return True

    def vocabulary(self) -> Sequence[Word] | None:
        """The words that a lookup layer learnt, by id, with or without its special tokens."""
        return None
