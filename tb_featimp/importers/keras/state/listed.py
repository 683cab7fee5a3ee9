"""Legacy `.h5` files, which list the weights of each of the outermost model's layers by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tb_featimp.importers.keras.state.base import LayerState
from tb_featimp.importers.saved import SavedMetadata

_OPTIMIZER = "optimizer_weights"


@dataclass(frozen=True)
class ListedState(LayerState):
    weights: Mapping[str, str]
    """Keys, and their names in training."""
    groups: Mapping[str, Mapping[str, str]] | None = None
    """For the outermost model, the weights of each layer."""

    @classmethod
    def of_model(cls, saved: SavedMetadata) -> "ListedState":
        groups = {
            path.removeprefix("model_weights/"): weights
            for path, weights in saved.listed.items()
            if path != _OPTIMIZER
        }
        return cls({key: name for weights in groups.values() for key, name in weights.items()}, groups)

    def layers(self, members: Sequence[tuple[str, str]]) -> Sequence[LayerState]:
        if self.groups is not None:
            return [ListedState(self.groups.get(name, {})) for _, name in members]
        # A nested model's weights are in one list, and their names need not mention the models between.
        return [
            self if kind in ("Functional", "Model", "Sequential") else self._named(name)
            for kind, name in members
        ]

    def attribute(self, name: str) -> LayerState:
        return ListedState({})

    def collection(self, name: str, members: Sequence[tuple[str, str]]) -> Sequence[LayerState]:
        return [ListedState({})] * len(members)

    def variables(self, names: Sequence[str]) -> list[str]:
        return list(self.weights)

    def all_variables(self) -> list[str]:
        return list(self.weights)

    def wrapped(self) -> LayerState:
        return self

    def _named(self, layer: str) -> "ListedState":
        return ListedState({key: name for key, name in self.weights.items() if f"/{layer}/" in f"/{name}"})
