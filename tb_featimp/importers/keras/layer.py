"""The layers of a config as a tree, each with what the checkpoint holds for it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tb_featimp.errors import LimitError
from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.keras.config import REQUIRED, Json, checked_entry, decode, type_name, typed
from tb_featimp.importers.keras.state import LayerState
from tb_featimp.limits import MAX_NESTING, MAX_NETWORK_NODES
from tb_featimp.network.builder import MismatchError

_KERAS_PACKAGES = {"keras", "tf_keras", "keras_core", "tensorflow"}


@dataclass(eq=False)
class KerasLayer:
    entry: dict[str, Json]
    """As the config has it, once `checked_entry` has passed it."""
    state: LayerState
    parent: "KerasLayer | None" = None
    members: list["KerasLayer"] = field(default_factory=list)
    """The layers inside it, in the order in which Keras lists their weights."""
    variables: dict[str, str] = field(default_factory=dict)
    """The keys of its own variables by name, once it has been traced."""
    explanations: dict[str, str] = field(default_factory=dict)
    """By key, a sentence for each variable whose purpose does not show in the network."""
    settings_read: set[str] = field(default_factory=set)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {name: decode(value) for name, value in self.entry["config"].items() if name != "layers"}

    def setting(self, name: str, kind: Any, default: Any = REQUIRED) -> Any:
        """Returns a setting of this type. `default` stands in for one that is absent or null."""
        self.settings_read.add(name)
        value = self.settings.get(name)
        if value is None and default is not REQUIRED:
            return default
        if name not in self.settings:
            raise MalformedError(f"layer {self.name!r} has no setting {name!r}")
        return typed(value, kind, f"the setting {name!r} of layer {self.name!r}")

    @property
    def name(self) -> str:
        return _name_of(self.entry)

    @property
    def kind(self) -> str:
        return kind_of(self.entry)

    @property
    def policy(self) -> str:
        """Returns the name of its dtype policy, such as "mixed_float16"."""
        return type_name(self.settings.get("dtype"))

    @property
    def is_builtin(self) -> bool:
        """Returns false for a class that the config marks as the user's, whatever it is called."""
        module = self.entry.get("module", "keras")
        return ">" not in self.entry["class_name"] and str(module).partition(".")[0] in _KERAS_PACKAGES

    @property
    def is_model(self) -> bool:
        return _listed(self.entry) is not None

    @property
    def is_operation(self) -> bool:
        """Returns true for a function of `keras.ops`, some of which share a name with a layer."""
        if "module" in self.entry:
            return ".ops" in str(self.entry["module"])
        calls = self.entry.get("inbound_nodes") or [None]
        return "trainable" not in self.settings and isinstance(calls[0], dict) and "args" in calls[0]

    @property
    def is_trainable(self) -> bool:
        return self.settings.get("trainable", True) and (self.parent is None or self.parent.is_trainable)

    def recipe(self, **settings: Any) -> bytes:
        """Returns what Keras needs to make this layer on its own, with some settings changed."""
        entry = {name: value for name, value in self.entry.items() if name != "inbound_nodes"}
        return json.dumps(entry | {"config": entry["config"] | settings}).encode()

    def lineage(self) -> list["KerasLayer"]:
        return [*(self.parent.lineage() if self.parent else ()), self]

    def walk(self) -> Iterator["KerasLayer"]:
        yield self
        for member in self.members:
            yield from member.walk()

    def adopt(self, entries: Sequence[Json], states: Sequence[LayerState]) -> list["KerasLayer"]:
        """Makes members of serialized layers, and in turn of the layers that they list."""
        if len(self.lineage()) > MAX_NESTING:
            raise LimitError(f"models are nested more than {MAX_NESTING} deep")
        if len(entries) > MAX_NETWORK_NODES:
            raise LimitError(f"a model has more than {MAX_NETWORK_NODES:,} layers")
        pairs = zip(map(checked_entry, entries), states, strict=True)
        self.members = [KerasLayer(entry, state, self) for entry, state in pairs]
        for member in self.members:
            member.unfold()
        return self.members

    def unfold(self) -> None:
        if entries := [checked_entry(entry) for entry in _listed(self.entry) or ()]:
            self.adopt(entries, self.state.layers([(kind_of(entry), _name_of(entry)) for entry in entries]))


def layer_tree(model: Json, state: LayerState) -> KerasLayer:
    """Returns the outermost model, with all the layers within it."""
    root = KerasLayer(checked_entry(model), state)
    root.unfold()
    # A layer that two nested models share is saved once, where Keras first meets it.
    saved: dict[tuple[str, str], list[KerasLayer]] = defaultdict(list)
    for layer in root.walk():
        namesakes = saved[layer.kind, layer.name]
        if layer.state.all_variables():
            namesakes.append(layer)
        elif namesakes and not layer.is_model:
            layer.state = _shared_state(layer, namesakes)
    return root


def kind_of(entry: dict[str, Json]) -> str:
    return str(entry["class_name"].rpartition(">")[2])


def _shared_state(layer: KerasLayer, namesakes: list[KerasLayer]) -> LayerState:
    """Returns the saved state of a shared layer.

    Names are unique only within one model, so several saved layers may have this one's.
    """
    wanted = _without_ids(layer.entry["config"])
    same = [other for other in namesakes if _without_ids(other.entry["config"]) == wanted] or namesakes
    if len({tuple(other.state.all_variables()) for other in same}) > 1:
        raise MismatchError(
            f"it does not say which of the layers called {layer.name!r} is shared between its nested "
            "models. Give them different names"
        )
    return same[0].state


def _without_ids(value: Json) -> Json:
    """Returns a config without the ids of shared objects.

    Keras gives the objects within a shared layer an id in some copies of its config, and not in others.
    """
    if not isinstance(value, dict):
        return value
    return {name: _without_ids(item) for name, item in value.items() if name != "shared_object_id"}


def _name_of(entry: dict[str, Json]) -> str:
    return str(entry.get("name") or entry["config"].get("name") or kind_of(entry))


def _listed(entry: dict[str, Json]) -> list[Json] | None:
    config = entry["config"]
    if "layers" in config and ("output_layers" in config or kind_of(entry) in ("Sequential", "Pipeline")):
        return typed(config["layers"], list, "a model's layers")
    return None
