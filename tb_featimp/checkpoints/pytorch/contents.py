"""What a PyTorch file says about its tensors: the `torch_contents` record, which is these as JSON."""

from typing import Literal, TypeAlias

import msgspec

Setting: TypeAlias = bool | int | float | str | list[float]


class Module(msgspec.Struct, frozen=True):
    path: str
    """As in a state dict's keys; "" is the model itself."""
    kind: str | None = None
    """Its class, where the whole module was saved."""
    is_standard: bool = False
    """True for a class of `torch.nn` that nothing was hooked into."""
    settings: dict[str, Setting] | None = None
    """Its plain attributes, such as `eps`, where they are saved."""


class ParameterState(msgspec.Struct, frozen=True):
    """What an optimizer keeps for one parameter, which it knows only by its place."""

    state: dict[str, str]
    """Keys of tensors, by PyTorch's word for each, such as "exp_avg"."""
    name: str | None = None
    """The parameter's key or name, in the few files that tell."""


class ParameterGroup(msgspec.Struct, frozen=True):
    settings: dict[str, Setting]
    parameters: list[ParameterState]


class Contents(msgspec.Struct, frozen=True):
    model: list[str]
    """The keys of the model's parameters and buffers."""
    is_ordered: bool
    """True if `model` is in the order in which the modules were registered."""
    modules: list[Module] = []
    """Those without weights too, each before its children. Empty where they are not listed."""
    optimizers: list[list[ParameterGroup]] = []
    others: dict[str, Literal["copy", "extra"]] = {}
    """The remaining keys: a second set of the model's weights, or something else saved with them."""
    aliases: dict[str, str] = {}
    """For a weight that the model holds under several keys, each later key with the first."""
    frozen: list[str] = []
    """The keys that are known not to be trained."""
