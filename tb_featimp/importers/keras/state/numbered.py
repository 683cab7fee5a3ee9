"""`.keras` and `.weights.h5` files, which file a layer by its class and order, and number its variables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tb_featimp.importers.keras.config import snake_case
from tb_featimp.importers.keras.state.base import LayerState
from tb_featimp.importers.saved import SavedMetadata

# Keras 2.13 and 2.14 walk this dict, which holds each layer with weights twice.
_OLD_LAYERS = "_layer_checkpoint_dependencies"
# The file sorts a layer's parts by name; Keras lists their weights in this order.
_PART_ORDER = ("query", "key", "gate", "value", "forward")
_NOT_LAYERS = ("optimizer", "metrics", "_metrics", "_compile_metrics", "_loss_tracker", "compiled_")


@dataclass(frozen=True)
class NumberedState(LayerState):
    saved: SavedMetadata
    path: str
    saves_words_as_text = True

    def layers(self, members: Sequence[tuple[str, str]]) -> Sequence[LayerState]:
        if self.attribute(_OLD_LAYERS).all_variables():
            return self.collection(_OLD_LAYERS, members, step=2)
        return self.collection("layers", members)

    def attribute(self, name: str) -> "NumberedState":
        return NumberedState(self.saved, f"{self.path}/{name}".lstrip("/"))

    def collection(
        self, name: str, members: Sequence[tuple[str, str]], step: int = 1
    ) -> Sequence[LayerState]:
        states, counts = [], Counter[str]()
        for kind in (snake_case(kind) for kind, _ in members):
            states.append(
                self.attribute(f"{name}/{kind}_{counts[kind]}" if counts[kind] else f"{name}/{kind}")
            )
            counts[kind] += step
        return states

    def variables(self, names: Sequence[str]) -> list[str]:
        named = [key for name in names if (key := f"{self.path}/vars/{name}") in self.saved.reader.tensors]
        return named or self.saved.numbered.get(self.path, [])

    def all_variables(self) -> list[str]:
        inside = [path for path in self.saved.beneath.get(self.path, ()) if not _is_training_state(path)]
        inside.sort(key=lambda path: _rank(path.removeprefix(self.path)))
        return [*self.variables(()), *(key for path in inside for key in self.saved.numbered[path])]

    def may_be_called(self, name: str) -> bool:
        return self.saved.name_of(self.path) in (None, name)

    def vocabulary(self) -> Sequence[str] | None:
        text = self.saved.reader.asset(f"assets/{self.path}/vocabulary.txt")
        if text is None:
            return None
        return text.decode(errors="surrogateescape").replace("\r\n", "\n").split("\n")


def _is_training_state(path: str) -> bool:
    return any(part.startswith(_NOT_LAYERS) for part in path.split("/"))


def _rank(path: str) -> int:
    return next((i for i, part in enumerate(_PART_ORDER) if part in path), len(_PART_ORDER))
