"""Reads layers out of the modules that a PyTorch file lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile

from tb_featimp.checkpoints.pytorch.contents import Contents, Module
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.network.description import Layer, Variable

EPSILON = 1e-5  # PyTorch's default for batch and layer norm, which a state dict does not record.
# By class: the activation, and the setting that it takes with that setting's default.
_ACTIVATIONS: dict[str, tuple[str, str | None, float | None]] = {
    "CELU": ("celu", "alpha", 1.0),
    "ELU": ("elu", "alpha", 1.0),
    "GELU": ("gelu", None, None),
    "Hardsigmoid": ("hard_sigmoid", None, None),
    "Hardswish": ("hard_silu", None, None),
    "LeakyReLU": ("leaky_relu", "negative_slope", 0.01),
    "LogSigmoid": ("log_sigmoid", None, None),
    "LogSoftmax": ("log_softmax", None, None),
    "Mish": ("mish", None, None),
    "ReLU": ("relu", None, None),
    "ReLU6": ("relu6", None, None),
    "SELU": ("selu", None, None),
    "SiLU": ("silu", None, None),
    "Sigmoid": ("sigmoid", None, None),
    "Softmax": ("softmax", None, None),
    "Softplus": ("softplus", None, None),
    "Softsign": ("softsign", None, None),
    "Tanh": ("tanh", None, None),
}
_BY_NAME = {kind.lower(): kind for kind in _ACTIVATIONS} | {"swish": "SiLU", "lrelu": "LeakyReLU"}
_LINKS = ("sigmoid", "softmax", "log_softmax", "softplus")
# These leave a row of numbers as it is, once training is over.
_IDLE = frozenset({"Sequential", "Dropout", "Dropout1d", "AlphaDropout", "Identity", "Flatten"})


def sequential_layers(contents: Contents, variables: Mapping[str, Variable]) -> list[Layer]:
    """Returns the layers of a model made only of standard modules that we can run; else nothing."""
    layers = []
    for module in contents.modules:
        if not module.is_standard or module.settings is None:
            return []
        if module.kind not in _IDLE:
            layer = _activation(module) or _weighted(module, variables, contents.aliases)
            if layer is None:
                return []
            layers.append(layer)
    return layers if any(layer.kernel for layer in layers) and not contents.modules[0].path else []


def hints_from(contents: Contents) -> Hints:
    """Returns what the modules tell about a model whose own `forward` is not saved."""
    named = {layer for module in contents.modules if (layer := _activation(module) or _by_name(module))}
    hidden = [layer for layer in named if layer.activation not in _LINKS]
    epsilons = {m.path: _number(m, "eps") for m in contents.modules}
    return Hints(
        framework="pytorch",
        is_ordered=contents.is_ordered,
        activation=hidden[0] if len(hidden) == 1 else None,
        activations=dict(_following_activations(contents)),
        epsilon=EPSILON,
        epsilons={path: value for path, value in epsilons.items() if value is not None},
    )


def _number(module: Module, name: str | None) -> float | None:
    value = (module.settings or {}).get(name or "")
    return float(value) if isinstance(value, int | float) else None


def _activation(module: Module) -> Layer | None:
    if not module.is_standard or module.kind not in _ACTIVATIONS:
        return None
    name, setting, default = _ACTIVATIONS[module.kind]
    settings = module.settings or {}
    if settings.get("dim", 1) not in (1, -1) or settings.get("beta", 1) != 1:
        return None
    slope = default if _number(module, setting) is None else _number(module, setting)
    name = "gelu_tanh" if settings.get("approximate") == "tanh" else name
    return Layer(name, slope=None if slope is None else repr(slope))


def _by_name(module: Module) -> Layer | None:
    """Returns the activation that a module's name suggests, or None.

    A state dict lists the modules that have no weights too, and people name them after their class.
    """
    kind = _BY_NAME.get(re.sub(r"_|\d+$", "", module.path.rpartition(".")[2].lower()))
    return _activation(Module("", kind, is_standard=True)) if kind and not module.kind else None


def _weighted(module: Module, variables: Mapping[str, Variable], aliases: Mapping[str, str]) -> Layer | None:
    def key(own: str) -> str | None:
        found = f"{module.path}.{own}".lstrip(".")
        return aliases.get(found, found) if found in variables else None

    weight, bias, epsilon = key("weight"), key("bias"), _number(module, "eps")
    match module.kind:
        case "Linear" if weight and variables[weight].axis:
            return Layer(kernel=weight, bias=bias)
        case "PReLU" if weight:
            return Layer("leaky_relu", slope=weight)
        case "BatchNorm1d" | "SyncBatchNorm" if key("running_mean") and key("running_var"):
            mean, variance = key("running_mean"), key("running_var")
            return Layer(mean=mean, variance=variance, scale=weight, offset=bias, epsilon=epsilon)
        case "LayerNorm":
            return Layer(normalize="layer", scale=weight, offset=bias, epsilon=epsilon)
        case "RMSNorm":  # Its default is float32's own epsilon.
            return Layer(normalize="rms", scale=weight, epsilon=2.0**-23 if epsilon is None else epsilon)
    return None


def _following_activations(contents: Contents) -> Iterator[tuple[str, Layer]]:
    """Yields each linear layer of an `nn.Sequential` with the activation that comes before the next one."""
    children: dict[str, list[Module]] = defaultdict(list)
    for module in filter(lambda module: module.path, contents.modules):
        children[module.path.rpartition(".")[0]].append(module)
    for parent in contents.modules:
        members = children[parent.path] if parent.is_standard and parent.kind == "Sequential" else []
        for i, module in enumerate(members):
            if module.kind == "Linear":
                between = list(
                    takewhile(lambda m: m.kind != "Linear", (members[j] for j in range(i + 1, len(members))))
                )
                found = [layer for layer in map(_activation, between) if layer]
                if len(found) == 1:
                    yield module.path, found[0]
                elif i + len(between) + 1 < len(members) and all(
                    m.kind in _IDLE - {"Sequential"} for m in between
                ):
                    yield module.path, Layer("linear")
