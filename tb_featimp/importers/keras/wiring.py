"""How the layers of a functional model are joined, in the notations of Keras 2 and 3."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tb_featimp.importers.keras.config import Json, Reference, decode, leaves, map_leaves, row_shape
from tb_featimp.importers.keras.layer import Layer
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.ops import DType, Shape

_CONSTANT = "_CONSTANT_VALUE"


@dataclass(frozen=True)
class Step:
    layer: Layer
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def references(self) -> list[Reference]:
        return [leaf for leaf in leaves([self.arguments, self.keywords]) if isinstance(leaf, Reference)]


class Wiring:
    """A step is known by its layer's name and the number of the call."""

    def __init__(self, model: Layer, is_keras3: bool) -> None:
        self._layers = {layer.name: layer for layer in model.members}
        steps = {
            (layer.name, number): _step(layer, node)
            for layer in model.members
            for number, node in enumerate(decode(layer.entry.get("inbound_nodes", [])))
        }
        outputs = _references(model.settings["output_layers"])
        within = [reference for step in steps.values() for reference in step.references]
        if is_keras3:
            first = self._first_calls_within(within)
            nested = (layer for layer in model.members if layer.is_model and layer.kind != "Sequential")
            first_output = {layer.name: 1 for layer in nested}
        else:
            # Every call is used by something, so the lowest number used is the first.
            ordered = sorted([*within, *leaves(outputs)], key=lambda reference: -reference.call)
            first = first_output = {reference.layer: reference.call for reference in ordered}
        self.steps = {
            key: Step(step.layer, _from_zero(step.arguments, first), _from_zero(step.keywords, first))
            for key, step in steps.items()
        }
        self.inputs = _references(model.settings["input_layers"])
        self.outputs = _from_zero(outputs, first_output)

    def layer(self, reference: Reference) -> Layer:
        return self._layers[reference.layer]

    def order(self) -> list[tuple[str, int]]:
        needs = {key: [(r.layer, r.call) for r in step.references] for key, step in self.steps.items()}
        try:
            return [key for key in TopologicalSorter(needs).static_order() if key in self.steps]
        except CycleError as error:
            raise MismatchError("the layers are joined in a loop") from error

    def results(self) -> dict[tuple[str, int], dict[int, tuple[Shape | None, DType | None]]]:
        """For each step, what the layers after it record about its results."""
        found: dict[tuple[str, int], dict[int, tuple[Shape | None, DType | None]]] = defaultdict(dict)
        for reference in leaves(self.outputs):
            found[reference.layer, reference.call][reference.result] = None, None
        for (_, call), step in self.steps.items():
            for position, reference in enumerate(step.references):
                known = found[reference.layer, reference.call]
                built = built_for(step.layer, position) if call == 0 else None
                shapes = (reference.shape, built, known.get(reference.result, (None,))[0])
                known[reference.result] = next((s for s in shapes if s is not None), None), reference.dtype
        return found

    def _first_calls_within(self, references: list[Reference]) -> dict[str, int]:
        """Early releases of Keras 3 counted the building of a nested model as its first call."""
        return {
            reference.layer: 1
            for reference in references
            if self.layer(reference).is_model
            and reference.call >= len(self.layer(reference).entry["inbound_nodes"])
        }


def built_for(layer: Layer, position: int = 0) -> Shape | None:
    """The shape of one of the inputs for which a layer was built, where recorded."""
    shapes = decode((layer.entry.get("build_config") or {}).get("input_shape"))
    if isinstance(shapes, list) and position < len(shapes) and isinstance(shapes[position], list):
        return row_shape(shapes[position])
    return row_shape(shapes) if position == 0 else None


def _is_reference(value: Json) -> bool:
    return (
        isinstance(value, list)
        and len(value) in (3, 4)
        and isinstance(value[0], str)
        and type(value[1]) is int
    )


def _step(layer: Layer, node: Json) -> Step:
    if isinstance(node, dict) and isinstance(node.get("kwargs"), dict) and "args" in node:
        return Step(layer, list(node["args"]), node["kwargs"])
    # Keras 2 repeats the keywords after each tensor of the first argument, and wraps a lone tensor.
    first = _first_reference(node)
    keywords = dict(_references(first[3])) if len(first) > 3 else {}
    given = _references(node)
    is_wrapped = isinstance(given, list) and len(given) == 1 and layer.kind != "TFOpLambda"
    return Step(layer, [given[0] if is_wrapped else given], keywords)


def _references(value: Json) -> Any:
    if _is_reference(value):
        return value[2] if value[0] == _CONSTANT else Reference(*value[:3])
    if isinstance(value, dict):
        return {name: _references(item) for name, item in value.items()}
    return [_references(item) for item in value] if isinstance(value, list) else value


def _from_zero(structure: Any, first_calls: Mapping[str, int]) -> Any:
    def renumbered(leaf: Any) -> Any:
        if not isinstance(leaf, Reference):
            return leaf
        return replace(leaf, call=leaf.call - first_calls.get(leaf.layer, 0))

    return map_leaves(renumbered, structure)


def _first_reference(node: Json) -> Json:
    while not _is_reference(node):
        if not isinstance(node, dict | list) or not node:
            raise MismatchError("a layer is called with no input")
        node = next(iter(node.values() if isinstance(node, dict) else node))
    return node
