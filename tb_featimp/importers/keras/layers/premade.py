"""Keras 2's `LinearModel` and `WideDeepModel`."""

from collections.abc import Sequence

from tb_featimp.importers.keras.call import Call, Columns, UnsupportedError
from tb_featimp.importers.keras.config import leaves
from tb_featimp.importers.keras.layer import kind_of
from tb_featimp.importers.keras.layers.activations import activate
from tb_featimp.importers.keras.places import Place

HALVES = ("linear_model", "dnn_model")
"""The attributes that hold the two models within a `WideDeepModel`."""


def linear_model(call: Call) -> int:
    if isinstance(call.given, Columns):
        raise UnsupportedError
    inputs = list(leaves(call.given))
    term = {"class_name": "Dense", "config": {"units": call["units"], "use_bias": False}}
    members, place = [("Dense", str(i)) for i in range(len(inputs))], call.layer.place
    places = _filled(place.collection("dense_layers", members), place.layers(members))
    layers = call.layer.adopt([term] * len(inputs), places)
    terms = [call.inner(layer, tensor).node for layer, tensor in zip(layers, inputs, strict=True)]
    if call["use_bias"]:
        terms.append(call.parameter(call.variables("bias")["bias"]))
    return activate(call, call.combine("add", *terms), call.get("activation"))


def wide_deep_model(call: Call) -> int:
    entries, place = [call.layer.entry["config"][name] for name in HALVES], call.layer.place
    # The linear half comes first among the layers, but takes no number there if its attribute holds it.
    skipped = bool(place.attribute(HALVES[0]).everything())
    listed = [place] * skipped + list(place.layers([(kind_of(entry), "") for entry in entries[skipped:]]))
    halves = call.layer.adopt(entries, _filled([place.attribute(name) for name in HALVES], listed))
    is_pair = isinstance(call.given, list) and len(call.given) == 2
    inputs = call.given if is_pair else [call.given] * 2
    terms = [call.inner(half, given).node for half, given in zip(halves, inputs, strict=True)]
    return activate(call, call.combine("add", *terms), call.get("activation"))


def _filled(by_attribute: Sequence[Place], among_layers: Sequence[Place]) -> list[Place]:
    """A `.keras` file holds a layer only where Keras met it first, which may be its owner's `layers`."""
    return [one if one.everything() else other for one, other in zip(by_attribute, among_layers, strict=True)]
