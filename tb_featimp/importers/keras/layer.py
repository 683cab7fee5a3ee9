"""The layers of a config as a tree, each with the place where the checkpoint keeps its state."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.importers.keras.config import Json, decode
from tb_featimp.importers.keras.places import Place
from tb_featimp.limits import MAX_NESTING, MAX_NETWORK_NODES

_KERAS_PACKAGES = {"keras", "tf_keras", "keras_core", "tensorflow"}


@dataclass(eq=False)
class Layer:
    entry: Json
    """As the config has it."""
    place: Place
    parent: "Layer | None" = None
    members: list["Layer"] = field(default_factory=list)
    """The layers inside it, in the order in which Keras lists their weights."""
    variables: dict[str, str] = field(default_factory=dict)
    """The keys of its own variables by name, once it has been traced."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        config = self.entry.get("config") or {}
        return {name: decode(value) for name, value in config.items() if name != "layers"}

    @property
    def name(self) -> str:
        return str(self.entry.get("name") or self.settings.get("name") or self.kind)

    @property
    def kind(self) -> str:
        return kind_of(self.entry)

    @property
    def is_builtin(self) -> bool:
        """False for a user's class, whatever it is called."""
        module = self.entry.get("module", "keras")
        return ">" not in self.entry["class_name"] and str(module).partition(".")[0] in _KERAS_PACKAGES

    @property
    def is_model(self) -> bool:
        return _listed(self.entry) is not None

    @property
    def is_operation(self) -> bool:
        """True for a function of `keras.ops`, some of which share a name with a layer."""
        if "module" in self.entry:
            return ".ops" in str(self.entry["module"])
        calls = self.entry.get("inbound_nodes") or [None]
        return "trainable" not in self.settings and isinstance(calls[0], dict) and "args" in calls[0]

    @property
    def is_trainable(self) -> bool:
        return self.settings.get("trainable", True) and (self.parent is None or self.parent.is_trainable)

    def recipe(self, **settings: Any) -> bytes:
        """What Keras needs to make this layer on its own, with some settings changed."""
        entry = {name: value for name, value in self.entry.items() if name != "inbound_nodes"}
        return json.dumps(entry | {"config": entry["config"] | settings}).encode()

    def lineage(self) -> list["Layer"]:
        return [*(self.parent.lineage() if self.parent else ()), self]

    def walk(self) -> Iterator["Layer"]:
        yield self
        for member in self.members:
            yield from member.walk()

    def adopt(self, entries: Sequence[Json], places: Sequence[Place]) -> list["Layer"]:
        """Makes members of serialized layers, and in turn of the layers that they list."""
        if len(self.lineage()) > MAX_NESTING:
            raise LimitError(f"models are nested more than {MAX_NESTING} deep")
        if len(entries) > MAX_NETWORK_NODES:
            raise LimitError(f"a model has more than {MAX_NETWORK_NODES:,} layers")
        self.members = [Layer(entry, place, self) for entry, place in zip(entries, places, strict=True)]
        for member in self.members:
            member.unfold()
        return self.members

    def unfold(self) -> None:
        if entries := _listed(self.entry):
            self.adopt(entries, self.place.layers([(kind_of(entry), _name_of(entry)) for entry in entries]))


def layer_tree(model: Json, place: Place) -> Layer:
    root = Layer(model, place)
    root.unfold()
    # A layer that two nested models share is saved once, where Keras first meets it.
    first: dict[tuple[str, str], Place] = {}
    for layer in root.walk():
        if layer.place.everything():
            first.setdefault((layer.kind, layer.name), layer.place)
        elif not layer.is_model:
            layer.place = first.get((layer.kind, layer.name), layer.place)
    return root


def kind_of(entry: Json) -> str:
    return str(entry["class_name"].rpartition(">")[2])


def _name_of(entry: Json) -> str:
    return str(entry.get("name") or entry["config"].get("name"))


def _listed(entry: Json) -> list[Json] | None:
    config = entry.get("config")
    if isinstance(config, dict) and "layers" in config:
        is_graph = "output_layers" in config or kind_of(entry) in ("Sequential", "Pipeline")
        return list(config["layers"]) if is_graph else None
    return None
