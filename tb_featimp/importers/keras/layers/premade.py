"""Keras 2's `LinearModel` and `WideDeepModel`."""

from collections.abc import Sequence

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import ColumnInputs, LayerCall
from tb_featimp.importers.keras.config import PositiveInt, checked_entry, leaves
from tb_featimp.importers.keras.layer import kind_of
from tb_featimp.importers.keras.layers.activations import activate
from tb_featimp.importers.keras.state import LayerState

HALVES = ("linear_model", "dnn_model")
"""The attributes that hold the two models within a `WideDeepModel`."""


def linear_model(call: LayerCall) -> int:
    if isinstance(call.given, ColumnInputs):
        raise UnsupportedError
    inputs = list(leaves(call.given))
    term = {
        "class_name": "Dense",
        "config": {"units": call.setting("units", PositiveInt), "use_bias": False, "activation": None},
    }
    members, state = [("Dense", str(i)) for i in range(len(inputs))], call.layer.state
    states = _filled(state.collection("dense_layers", members), state.layers(members))
    layers = call.layer.adopt([term] * len(inputs), states)
    terms = [call.inner(layer, tensor) for layer, tensor in zip(layers, inputs, strict=True)]
    if call.setting("use_bias", bool):
        terms.append(call.parameter(call.variables("bias")["bias"]))
    return activate(call, call.combine("add", *terms), call.setting("activation", object, None))


def wide_deep_model(call: LayerCall) -> int:
    entries, state = (
        [checked_entry(call.layer.entry["config"].get(name)) for name in HALVES],
        call.layer.state,
    )
    # The linear half comes first among the layers, but takes no number there if its attribute holds it.
    skipped = bool(state.attribute(HALVES[0]).all_variables())
    listed = [state] * skipped + list(state.layers([(kind_of(entry), "") for entry in entries[skipped:]]))
    halves = call.layer.adopt(entries, _filled([state.attribute(name) for name in HALVES], listed))
    is_pair = isinstance(call.given, list) and len(call.given) == 2
    inputs = call.given if is_pair else [call.given] * 2
    terms = [call.inner(half, given) for half, given in zip(halves, inputs, strict=True)]
    return activate(call, call.combine("add", *terms), call.setting("activation", object, None))


def _filled(by_attribute: Sequence[LayerState], among_layers: Sequence[LayerState]) -> list[LayerState]:
    """Returns, of each layer's two states, the one that holds its variables.

    A `.keras` file holds a layer only where Keras met it first, which may be its owner's `layers`.
    """
    return [
        one if one.all_variables() else other for one, other in zip(by_attribute, among_layers, strict=True)
    ]
