"""Sorts a model's weights into dense layers, normalizations, slopes and tables, by names and shapes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.roles.names import last_word
from tb_featimp.importers.saved import natural
from tb_featimp.network.description import Layer, Variable

LINEAR_TABLE = re.compile(r"(?:^|/)(?:linear|linear_model)/(?!linear_model/)([^/]+)/weights$")


@dataclass(frozen=True)
class Weighted:
    """A layer that has weights."""

    name: str
    layer: Layer
    inputs: int
    units: int
    position: int
    """Among all the layers, in the order of the model's code if that is known, and else by name."""


@dataclass
class Parts:
    dense: list[Weighted] = field(default_factory=list)
    norms: list[Weighted] = field(default_factory=list)
    slopes: list[Weighted] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)
    """The weights that belong to none of those."""


def sort_parts(variables: Mapping[str, Variable], hints: Hints) -> Parts:
    keys = list(variables) if hints.is_ordered else sorted(variables, key=natural)
    scopes: dict[str, dict[str, str]] = defaultdict(dict)
    for key in keys:
        if variables[key].role != "optimizer" and variables[key].names:
            scopes[_scope(variables[key])].setdefault(last_word(variables[key].names[0]), key)
    weights = {key: variables[key] for key in keys if variables[key].role == "weight"}
    parts = Parts()
    for position, key in enumerate(keys):
        variable, name = variables[key], _scope(variables[key])
        if is_table(variable):
            parts.tables.append(key)
        elif key in weights and len(variable.shape) == 2:
            layer = Layer(kernel=key, bias=_bias(key, weights))
            inputs, units = variable.shape[variable.axis], variable.shape[1 - variable.axis]
            # PyTorch leaves it to the model's code which way round a bare matrix is applied.
            if layer.bias or hints.framework != "pytorch" or last_word(variable.names[0]) == "kernel":
                parts.dense.append(Weighted(name or key, layer, inputs, units, position))
        elif len(variable.shape) == 1 and (
            own := _per_unit(key, scopes[name], hints.epsilons.get(name, hints.epsilon))
        ):
            kind = parts.slopes if own.slope else parts.norms
            kind.append(Weighted(name, own, variable.shape[0], variable.shape[0], position))
    used = {key for each in (*parts.dense, *parts.norms, *parts.slopes) for key in each.layer.keys}
    parts.unexplained = [key for key in weights if key not in used and not is_table(weights[key])]
    parts.unexplained.sort(key=lambda key: -len(weights[key].shape))
    return parts


def is_table(variable: Variable) -> bool:
    if variable.role != "weight" or not variable.shape:
        return False
    if LINEAR_TABLE.search(variable.names[0]):
        return True
    is_kernel = any(last_word(name) == "kernel" for name in variable.names)
    is_embedding = any(re.search(r"embed|(^|[/_])emb($|[/_])", name.lower()) for name in variable.names)
    return len(variable.shape) == 2 and is_embedding and not is_kernel


def _scope(variable: Variable) -> str:
    return variable.names[0].rpartition("/")[0] if variable.names else ""


def _per_unit(key: str, own: Mapping[str, str], epsilon: float) -> Layer | None:
    """Returns the normalization or the learnt slope of which this key is the main variable."""
    scale, offset = own.get("gamma"), own.get("beta")
    for mean, variance in (
        ("moving_mean", "moving_variance"),
        ("mean", "variance"),
        ("adapt_mean", "adapt_variance"),
    ):
        if mean in own and variance in own:
            epsilon = epsilon if mean == "moving_mean" else 1e-14
            layer = Layer(mean=own[mean], variance=own[variance], scale=scale, offset=offset, epsilon=epsilon)
            return layer if key == own[mean] else None
    if key == scale:
        return Layer(normalize="layer" if offset else "rms", scale=scale, offset=offset, epsilon=epsilon)
    return Layer("leaky_relu", slope=key) if key == own.get("alpha") else None


def _bias(kernel: str, weights: Mapping[str, Variable]) -> str | None:
    """Returns the vector of the right length that is named like the kernel, or numbered next."""
    following = re.sub(r"\d{1,9}(?=\D*$)", lambda number: str(int(number[0]) + 1), kernel)
    renamed = (
        re.sub(r"_?kernel(?!.*kernel)|[wW](eights?)?(?=_?\d*$)", word, kernel)
        for word in ("bias", "biases", "b")
    )
    candidates = [*renamed, *([following] if re.search(r"(/|Variable_)\d+(/\.|$)", kernel) else [])]
    units = (weights[kernel].shape[1 - weights[kernel].axis],)
    return next((key for key in candidates if key in weights and weights[key].shape == units), None)
