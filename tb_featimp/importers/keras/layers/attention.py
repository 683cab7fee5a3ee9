"""Attention layers, spelled out in the network's own operations."""

from typing import Any

from tb_featimp.importers.errors import UnsupportedError
from tb_featimp.importers.keras.call import UNKNOWN_MASK, KerasTensor, LayerCall
from tb_featimp.importers.keras.config import PositiveInt, typed
from tb_featimp.network import ops

# What Keras puts in place of a masked score. The softmax of it is exactly zero in float32.
_MASKED_SCORE = -1e9
_TITLES = {"attention_output": "output"}


def multi_head(call: LayerCall) -> list[KerasTensor] | KerasTensor:
    if call.setting("attention_axes", list[int], [1]) not in ([1], [-2]):
        raise UnsupportedError
    heads, size = call.setting("num_heads", PositiveInt), call.setting("key_dim", PositiveInt)
    return _with_heads(call, heads, heads, size, call.setting("value_dim", PositiveInt, size))


def grouped_query(call: LayerCall) -> list[KerasTensor] | KerasTensor:
    heads, shared = (
        call.setting("num_query_heads", PositiveInt),
        call.setting("num_key_value_heads", PositiveInt),
    )
    size = call.setting("head_dim", PositiveInt)
    return _with_heads(call, heads, shared, size, size)


def dot_product(call: LayerCall) -> list[KerasTensor] | KerasTensor:
    """Traces `Attention`, whose scores are dot products unless its `score_mode` is "concat"."""
    query, _, key = _listed_inputs(call)
    adds = call.setting("score_mode", str, "dot") == "concat"
    names = [*(["scale"] if call.setting("use_scale", bool) else []), *(["concat_score_weight"] * adds)]
    own = _score_weights(call, names)
    if adds:
        sums = _scaled(call, _pair_sums(call, query, key), own.get("scale"))
        scores = call.add(ops.Reduce("sum", (-1,)), call.add(ops.Apply("tanh"), sums))
        return _weighted_values(call, _scaled(call, scores, own["concat_score_weight"]))
    scores = call.add(ops.Contract("td,sd->ts"), query.node, key.node)
    return _weighted_values(call, _scaled(call, scores, own.get("scale")))


def additive(call: LayerCall) -> list[KerasTensor] | KerasTensor:
    query, _, key = _listed_inputs(call)
    own = _score_weights(call, ["scale"] if call.setting("use_scale", bool) else [])
    terms = _scaled(call, call.add(ops.Apply("tanh"), _pair_sums(call, query, key)), own.get("scale"))
    return _weighted_values(call, call.add(ops.Reduce("sum", (-1,)), terms))


def _with_heads(
    call: LayerCall, heads: int, key_heads: int, key_size: int, value_size: int
) -> list[KerasTensor] | KerasTensor:
    """Traces attention with several heads.

    Here t is a query's step, s a key's step, h a head, and k a position within a head.
    """
    query, value = call.tensor(call.argument(0, "query")), call.tensor(call.argument(1, "value"))
    key = call.tensor(call.argument(2, "key") or value)
    _require_sequences(call, query, value, key)
    if len(call.arguments) > 3 or heads % key_heads:
        raise UnsupportedError  # The order of the later arguments differs between releases.
    has_gate = call.setting("use_gate", bool, False)
    own = _projections(call, ["query", "key", *["gate"] * has_gate, "value", "attention_output"])

    def project(name: str, source: KerasTensor, count: int, size: int) -> int:
        call.expect(own[f"{name}/kernel"], None, count, size)
        node = call.context.builder.contract(
            "td,dhk->thk", source.node, own[f"{name}/kernel"], own.get(f"{name}/bias")
        )
        if count == heads:
            return node
        return call.add(ops.Index((slice(None), [h * count // heads for h in range(heads)])), node)

    queries = call.combine(
        "multiply", project("query", query, heads, key_size), call.constant(key_size**-0.5)
    )
    scores = call.add(ops.Contract("thk,shk->hts"), queries, project("key", key, key_heads, key_size))
    returns_scores = _flag(call, "return_attention_scores")
    weights = _head_weights(call, scores, [query, value, key], returns_scores)
    mixed = call.add(ops.Contract("hts,shk->thk"), weights, project("value", value, key_heads, value_size))
    if has_gate:
        gate = call.add(ops.Apply("sigmoid"), project("gate", query, heads, value_size))
        mixed = call.combine("multiply", mixed, gate)
    kernel, bias = own["attention_output/kernel"], own.get("attention_output/bias")
    units = "uvwxyz"[: max(len(call.context.reader.tensors[kernel].shape) - 2, 0)]
    output = KerasTensor(
        call.context.builder.contract(f"thk,hk{units}->t{units}", mixed, kernel, bias), query.mask
    )
    return [output, KerasTensor(weights)] if returns_scores else output


def _projections(call: LayerCall, names: list[str]) -> dict[str, str]:
    """Claims the kernels and biases. Most formats file each under an inner layer; others list them all."""
    layer = call.layer
    nouns = ["kernel", *(["bias"] if call.setting("use_bias", bool) else [])]
    found: dict[str, str] = {}
    for name in names:
        title = _TITLES.get(name, name)
        for attribute in (f"{title}_dense", f"_{title}_dense"):
            keys = layer.state.attribute(attribute).variables(nouns)
            found |= {f"{name}/{noun}": key for noun, key in zip(nouns, keys, strict=False)}
    wanted = [f"{name}/{noun}" for name in names for noun in nouns]
    if len(layer.state.all_variables()) > len(wanted):
        raise UnsupportedError  # Its inner layers are quantized or have LoRA factors.
    layer.variables = found if len(found) == len(wanted) else call.variables(*wanted)
    for path, key in layer.variables.items():
        name, noun = path.split("/")
        layer.explanations[key] = f"The {_TITLES.get(name, name)} {noun} of the attention layer {layer.name}."
    return layer.variables


def _head_weights(call: LayerCall, scores: int, sequences: list[KerasTensor], returns_scores: bool) -> int:
    """Returns the softmax of the scores that the masks allow."""
    query, value, key = sequences
    if query.mask is None and call.keywords.get("query_mask") is not None:
        raise UnsupportedError  # Some releases ignore it.
    masks = [
        _step_mask(call, query, call.keywords.get("query_mask"), (..., None)),
        _step_mask(call, value, call.keywords.get("value_mask"), (None,)),
        _step_mask(call, key, call.keywords.get("key_mask"), (None,)),
    ]
    if (given := call.keywords.get("attention_mask")) is not None:
        masks.append(given.node if isinstance(given, KerasTensor) else call.constant(given))
    if window := call.setting("sliding_window", PositiveInt, None):
        distance = call.add(ops.Apply("abs"), _steps_back(call, query, value))
        masks.append(call.combine("less", distance, call.constant(window)))
    may_mask_all = any(mask is not None for mask in masks)
    allowed = _all_of(call, [*masks, _causal_mask(call, query, value)])
    weights = _masked_softmax(call, scores, allowed)
    # A query with no key to attend to gets equal weights from Keras 2 and from Keras 3's fused path.
    is_fused = not call.setting("dropout", float, 0.0) and not returns_scores
    if allowed is None or not may_mask_all or is_fused or not call.context.is_keras3:
        return weights
    if not call.context.is_recent:
        raise UnsupportedError  # Earlier releases of Keras 3 give it either equal weights or none.
    return _where(call, allowed, weights, 0.0)


def _listed_inputs(call: LayerCall) -> tuple[KerasTensor, KerasTensor, KerasTensor]:
    """Returns the query, the value and the key of a layer that takes them as one list."""
    if not isinstance(call.given, list) or len(call.given) not in (2, 3) or len(call.arguments) > 1:
        raise UnsupportedError
    query, value, key = map(call.tensor, (call.given[0], call.given[1], call.given[-1]))
    _require_sequences(call, query, value, key)
    return query, value, key


def _score_weights(call: LayerCall, names: list[str]) -> dict[str, str]:
    own = call.variables(*names)
    sentence = f"A learnt scale of the scores of the attention layer {call.layer.name}."
    call.layer.explanations = dict.fromkeys(own.values(), sentence)
    return own


def _weighted_values(call: LayerCall, scores: int) -> list[KerasTensor] | KerasTensor:
    query, value, _ = _listed_inputs(call)
    given = typed(call.keywords.get("mask") or [], list, "an attention layer's masks")
    query_mask, value_mask, *_ = [*given, None, None]
    allowed = _all_of(call, [_step_mask(call, value, value_mask, (None,)), _causal_mask(call, query, value)])
    weights = _masked_softmax(call, scores, allowed)
    if allowed is not None and call.context.is_keras3:
        weights = _where(call, allowed, weights, 0.0)
    output = call.add(ops.Contract("ts,sd->td"), weights, value.node)
    mask = _step_mask(call, query, query_mask, (...,))
    if mask is not None:
        output = _where(call, call.add(ops.Index((..., None)), mask), output, 0.0)
    result = KerasTensor(output, mask)
    return [result, KerasTensor(weights)] if _flag(call, "return_attention_scores") else result


def _require_sequences(call: LayerCall, *tensors: KerasTensor) -> None:
    if any(len(call.shape(tensor.node)) != 2 for tensor in tensors):
        raise UnsupportedError


def _flag(call: LayerCall, name: str) -> bool:
    return bool(typed(call.keywords.get(name), bool | None, name))


def _pair_sums(call: LayerCall, query: KerasTensor, key: KerasTensor) -> int:
    return call.combine("add", call.add(ops.Index((slice(None), None)), query.node), key.node)


def _scaled(call: LayerCall, node: int, key: str | None) -> int:
    return node if key is None else call.combine("multiply", node, call.parameter(key))


def _step_mask(call: LayerCall, sequence: KerasTensor, given: object, index: tuple[Any, ...]) -> int | None:
    """Returns a sequence's mask, or the one given in its place, indexed to broadcast over the scores."""
    mask = sequence.mask if given is None else call.tensor(given).node
    if mask == UNKNOWN_MASK or (mask is not None and len(call.shape(mask)) != 1):
        raise UnsupportedError
    return None if mask is None else call.add(ops.Index(index), mask)


def _steps_back(call: LayerCall, query: KerasTensor, value: KerasTensor) -> int:
    """Returns how many steps each key lies before each query."""
    queries, keys = (call.add(ops.Places(), sequence.node) for sequence in (query, value))
    return call.combine("subtract", call.add(ops.Index((..., None)), queries), keys)


def _causal_mask(call: LayerCall, query: KerasTensor, value: KerasTensor) -> int | None:
    # Until Keras 2.10 this was a setting.
    if not call.setting("causal", bool, False) and not _flag(call, "use_causal_mask"):
        return None
    return call.combine("greater_equal", _steps_back(call, query, value), call.constant(0))


def _all_of(call: LayerCall, masks: list[int | None]) -> int | None:
    present = [mask for mask in masks if mask is not None]
    return call.combine("and", *present) if present else None


def _masked_softmax(call: LayerCall, scores: int, allowed: int | None) -> int:
    kept = scores if allowed is None else _where(call, allowed, scores, _MASKED_SCORE)
    return call.add(ops.Rescale("softmax"), kept)


def _where(call: LayerCall, condition: int, node: int, otherwise: float) -> int:
    return call.add(ops.Select(), condition, node, call.constant(otherwise))
