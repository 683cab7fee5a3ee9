"""What a format tells about a model's layers, short of how they are joined."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tb_featimp.importers.advice import Framework
from tb_featimp.network.description import Layer


@dataclass(frozen=True)
class Hints:
    framework: Framework = "keras"
    is_ordered: bool = False
    """True if the variables come in the order in which the model's code made its layers."""
    activation: Layer | None = None
    """The one activation that the model names for its hidden layers."""
    activations: Mapping[str, Layer] = field(default_factory=dict)
    """By a dense layer's name, the activation that is known to follow it."""
    epsilon: float = 1e-3
    """The framework's default for normalization."""
    epsilons: Mapping[str, float] = field(default_factory=dict)
    """By a layer's name, where it is recorded."""
