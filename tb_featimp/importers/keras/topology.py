"""How the layers of a functional model are joined, in the notations of Keras 2 and 3."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tb_featimp.importers.errors import MalformedError
from tb_featimp.importers.keras.config import (
    Json,
    ResultReference,
    decode,
    leaves,
    map_leaves,
    row_shape,
    typed,
)
from tb_featimp.importers.keras.layer import KerasLayer
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.ops import DType, Shape

_CONSTANT = "_CONSTANT_VALUE"


@dataclass(frozen=True)
class CallSite:
    """Records one call of a layer within a functional model."""

    layer: KerasLayer
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def references(self) -> list[ResultReference]:
        return [leaf for leaf in leaves([self.arguments, self.keywords]) if isinstance(leaf, ResultReference)]


class Topology:
    """Holds the calls within a functional model, each under its layer's name and its number."""

    def __init__(self, model: KerasLayer, is_keras3: bool) -> None:
        self._layers = {layer.name: layer for layer in model.members}
        sites = {
            (layer.name, number): _call_site(layer, node)
            for layer in model.members
            for number, node in enumerate(decode(layer.entry.get("inbound_nodes") or []))
        }
        outputs = _ends(model, "output_layers")
        within = [reference for site in sites.values() for reference in site.references]
        if is_keras3:
            first = self._first_calls_within(within)
            nested = (layer for layer in model.members if layer.is_model and layer.kind != "Sequential")
            first_output = {layer.name: 1 for layer in nested}
        else:
            # Every call is used by something, so the lowest number used is the first.
            ordered = sorted([*within, *leaves(outputs)], key=lambda reference: -reference.call)
            first = first_output = {reference.layer: reference.call for reference in ordered}
        self.sites = {
            key: CallSite(site.layer, _from_zero(site.arguments, first), _from_zero(site.keywords, first))
            for key, site in sites.items()
        }
        self.inputs = _ends(model, "input_layers")
        self.outputs = _from_zero(outputs, first_output)

    def layer(self, reference: ResultReference) -> KerasLayer:
        if reference.layer not in self._layers:
            raise MalformedError(f"it uses a layer {reference.layer!r} that it does not list")
        return self._layers[reference.layer]

    def order(self, early: Callable[[KerasLayer], bool] | None = None) -> list[tuple[str, int]]:
        """Returns each call after those that it needs.

        With `early` the order is Keras's own, farthest from the outputs first, and such layers win ties.
        """
        needs = {key: [(r.layer, r.call) for r in site.references] for key, site in self.sites.items()}
        try:
            keys = [key for key in TopologicalSorter(needs).static_order() if key in self.sites]
        except CycleError as error:
            raise MismatchError("the layers are joined in a loop") from error
        if early is None:
            return keys
        depths: dict[tuple[str, int], int] = defaultdict(int)
        for key in reversed(keys):
            for needed in needs[key]:
                depths[needed] = max(depths[needed], depths[key] + 1)
        return sorted(keys, key=lambda key: (-depths[key], not early(self.sites[key].layer)))

    def results(self) -> dict[tuple[str, int], dict[int, tuple[Shape | None, DType | None]]]:
        """Returns, for each call, what the layers after it record about its results."""
        found: dict[tuple[str, int], dict[int, tuple[Shape | None, DType | None]]] = defaultdict(dict)
        for reference in leaves(self.outputs):
            found[reference.layer, reference.call][reference.result] = None, None
        for (_, call), site in self.sites.items():
            for position, reference in enumerate(site.references):
                known = found[reference.layer, reference.call]
                built = built_for(site.layer, position) if call == 0 else None
                shapes = (reference.shape, built, known.get(reference.result, (None,))[0])
                known[reference.result] = next((s for s in shapes if s is not None), None), reference.dtype
        return found

    def _first_calls_within(self, references: list[ResultReference]) -> dict[str, int]:
        """Returns the number of the first call, for nested models where it is not zero.

        Early releases of Keras 3 counted the building of a nested model as its first call.
        """
        return {
            reference.layer: 1
            for reference in references
            if self.layer(reference).is_model
            and reference.call >= len(self.layer(reference).entry.get("inbound_nodes") or ())
        }


def built_for(layer: KerasLayer, position: int = 0) -> Shape | None:
    """Returns the shape of one of the inputs for which a layer was built, where recorded."""
    shapes = decode((layer.entry.get("build_config") or {}).get("input_shape"))
    if isinstance(shapes, list) and position < len(shapes) and isinstance(shapes[position], list):
        return row_shape(shapes[position])
    return row_shape(shapes) if position == 0 else None


def _ends(model: KerasLayer, name: str) -> Any:
    """Returns the references to a model's inputs or outputs, in the structure that it gives them."""
    ends = _references(model.setting(name, list | dict))
    if not all(isinstance(end, ResultReference) for end in list(leaves(ends)) or [None]):
        raise MalformedError(f"the {name} of {model.name!r} are not results of layers")
    return ends


def _is_reference(value: Json) -> bool:
    return (
        isinstance(value, list)
        and len(value) in (3, 4)
        and isinstance(value[0], str)
        and type(value[1]) is int
    )


def _call_site(layer: KerasLayer, node: Json) -> CallSite:
    if isinstance(node, dict) and isinstance(node.get("kwargs"), dict) and "args" in node:
        return CallSite(layer, typed(node["args"], list, "a call's arguments"), node["kwargs"])
    # Keras 2 repeats the keywords after each tensor of the first argument, and wraps a lone tensor.
    first = _first_reference(node)
    keywords = typed(_references(first[3]), dict, "a call's keywords") if len(first) > 3 else {}
    given = _references(node)
    is_wrapped = isinstance(given, list) and len(given) == 1 and layer.kind != "TFOpLambda"
    return CallSite(layer, [given[0] if is_wrapped else given], keywords)


def _references(value: Json) -> Any:
    if _is_reference(value):
        return (
            value[2]
            if value[0] == _CONSTANT
            else ResultReference(value[0], value[1], typed(value[2], int, "a result's number"))
        )
    if isinstance(value, dict):
        return {name: _references(item) for name, item in value.items()}
    return [_references(item) for item in value] if isinstance(value, list) else value


def _from_zero(structure: Any, first_calls: Mapping[str, int]) -> Any:
    def renumbered(leaf: Any) -> Any:
        if not isinstance(leaf, ResultReference):
            return leaf
        return replace(leaf, call=leaf.call - first_calls.get(leaf.layer, 0))

    return map_leaves(renumbered, structure)


def _first_reference(node: Json) -> Json:
    while not _is_reference(node):
        if not isinstance(node, dict | list) or not node:
            raise MismatchError("a layer is called with no input")
        node = next(iter(node.values() if isinstance(node, dict) else node))
    return node
