"""A Keras model in memory, read as if it had been saved as a `.keras` file."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import ArrayReader, PartialChecksum, RecordName, TensorInfo, Visitor
from tb_featimp.importers.keras.config import snake_case

# A megabyte of float32 at a time keeps what a visitor computes from it in the processor's cache.
_CHUNK_VALUES = 1 << 18


class LiveReader(ArrayReader):
    """Gives the model's values as they are at each call. It holds no optimizer state."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._variables: dict[str, Any] = {}
        self._lookups: dict[str, Any] = {}
        self._attributes: dict[str, dict[str, str]] = {}
        self._visit(model, "", set())
        self.tensors = {key: _info(variable) for key, variable in self._variables.items()}

    def stream(self, key: str, start: int, stop: int, visit: Visitor) -> Sequence[PartialChecksum]:
        matrix = self._matrix(key)
        step = max(1, _CHUNK_VALUES // max(matrix.shape[1], 1))
        for first in range(start, stop, step):
            visit(first, matrix[first : min(stop, first + step)])
        return ()

    def read(self, key: str) -> Array:
        return np.asarray(self._variables[key].numpy())

    def record(self, name: RecordName) -> bytes | None:
        if name == "hdf5_attributes":
            return json.dumps(self._attributes).encode()
        if name != "keras_config":
            return None
        try:
            config = json.loads(self._model.to_json())
        except (NotImplementedError, TypeError, ValueError):
            return None  # A user's layer or model need not be serializable.
        _mark_plain_models(self._model, config)
        return json.dumps(config).encode()

    def asset(self, path: str) -> bytes | None:
        lookup = self._lookups.get(path)
        return None if lookup is None else "\n".join(map(str, lookup.get_vocabulary())).encode()

    def _matrix(self, key: str) -> Array:
        return self.read(key).reshape(self.tensors[key].rows, self.tensors[key].width)

    def _visit(self, layer: Any, path: str, seen: set[int]) -> None:
        if id(layer) in seen:
            return
        seen.add(id(layer))
        members = _members(layer)
        inner = {id(weight) for member in members.values() for weight in member.weights}
        own = [w for w in layer.weights if id(w) not in inner and hasattr(w, "numpy")]
        self._attributes[f"{path}vars"] = {"name": layer.name}
        self._variables |= {f"{path}vars/{i}": weight for i, weight in enumerate(own)}
        if hasattr(layer, "get_vocabulary"):
            self._lookups[f"assets/{path}vocabulary.txt"] = layer
        for name, member in members.items():
            self._visit(member, f"{path}{name}/", seen)


def _members(layer: Any) -> dict[str, Any]:
    """Returns the layers within a layer by their paths in a file, or by a subclassed model's attributes."""
    group = "preprocessors" if hasattr(layer, "preprocessors") else "layers"
    layers = getattr(layer, group, [])
    attributes = {id(value): name for name, value in vars(layer).items() if not name.startswith("_")}
    is_graph = any(base.__name__ in ("Functional", "Sequential") for base in type(layer).__mro__)
    members, counts = {}, Counter[str]()
    for member in layers.values() if isinstance(layers, dict) else layers:
        kind = snake_case(type(member).__name__)
        numbered = f"{group}/{kind}_{counts[kind]}" if counts[kind] else f"{group}/{kind}"
        members[numbered if is_graph else attributes.get(id(member), numbered)] = member
        counts[kind] += 1
    return members


def _mark_plain_models(model: Any, entry: dict[str, Any]) -> None:
    """Marks a subclassed model as Keras's own if it keeps Keras's `call`, which a file cannot tell."""
    if "layers" not in entry.get("config", {}) or not hasattr(model, "layers"):
        return
    if all(_is_from_keras(getattr(type(model), method)) for method in ("call", "__call__")):
        entry["module"], entry["class_name"] = "keras", entry["class_name"].rpartition(">")[2]
    members = {layer.name: layer for layer in model.layers}
    for inner in entry["config"]["layers"]:
        if isinstance(inner, dict) and (member := members.get(inner.get("config", {}).get("name"))):
            _mark_plain_models(member, inner)


def _is_from_keras(method: Any) -> bool:
    return method.__module__.partition(".")[0] in ("keras", "tf_keras")


def _info(variable: Any) -> TensorInfo:
    dtype = str(getattr(variable.dtype, "name", variable.dtype))
    return TensorInfo(tuple(variable.shape), dtype, dtype != "string")
