"""What each optimizer keeps for a weight, and in which order."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tb_featimp.network.description import Slot, SlotKind


@dataclass(frozen=True)
class SlotSpec:
    kind: SlotKind
    meaning: str
    decay: str | None = None
    """The optimizer's setting that holds its decay."""


@dataclass(frozen=True)
class Optimizer:
    always: Mapping[str, SlotSpec]
    """By Keras's word for it. Keras makes these together, weight by weight."""
    optional: Mapping[str, tuple[str, SlotSpec]] = field(default_factory=dict)
    """With the setting that turns each on. Keras makes each for all weights in turn."""


_FIRST = SlotSpec("momentum", "first moment", "beta_1")
_SQUARES = SlotSpec("sum_square", "sum of squared gradients")
_MEAN_SQUARE = SlotSpec("mean_square", "running mean of squared gradients", "rho")
_MOMENTS = {"momentum": _FIRST, "velocity": SlotSpec("mean_square", "second moment", "beta_2")}
_ADAM = Optimizer(_MOMENTS, {"velocity_hat": ("amsgrad", SlotSpec("other", "largest second moment so far"))})
_MOMENTUM = Optimizer({"momentum": SlotSpec("momentum", "momentum", "momentum")})
_ADAGRAD = Optimizer({"accumulator": _SQUARES})

OPTIMIZERS = {
    "Adadelta": Optimizer(
        {
            "accumulated_grad": _MEAN_SQUARE,
            "accumulated_delta_var": SlotSpec("other", "running mean of squared updates"),
        }
    ),
    "Adagrad": _ADAGRAD,
    "Adam": _ADAM,
    "AdamW": _ADAM,
    "Adamax": Optimizer(
        {"momentum": _FIRST, "norm": SlotSpec("other", "decaying maximum of the gradient's size")}
    ),
    "Ftrl": Optimizer({"accumulator": _SQUARES, "linear": SlotSpec("other", "linear term")}),
    "Lamb": Optimizer(_MOMENTS),
    "Lion": Optimizer({"momentum": SlotSpec("momentum", "momentum", "beta_2")}),
    "Nadam": Optimizer(_MOMENTS),
    "ProximalAdagrad": _ADAGRAD,
    "RMSprop": Optimizer(
        {"velocity": _MEAN_SQUARE},
        {
            "momentum": ("momentum", SlotSpec("other", "momentum of updates")),
            "average_gradient": ("centered", SlotSpec("momentum", "running mean of gradients", "rho")),
        },
    ),
    "SGD": _MOMENTUM,
}

# Any optimizer may keep these, and makes them before its own.
COMMON = {
    "average": ("use_ema", SlotSpec("other", "moving average")),
    "gradient_accumulator": (
        "gradient_accumulation_steps",
        SlotSpec("other", "gradients awaiting the next update"),
    ),
}

# Other words for a slot: Keras 2's, and the attributes that hold the lists of slots.
_SPELLINGS = {
    "accumulated_delta_var": "accum_var accum_update accumulated_delta_vars",
    "accumulated_grad": "accum_grad accumulated_grads",
    "accumulator": "accum accumulators",
    "average": "ExponentialMovingAverage model_variables_moving_average",
    "average_gradient": "mg average_gradients",
    "gradient_accumulator": "accumulated_gradients",
    "linear": "linears",
    "momentum": "m adam_m momentums",
    "norm": "u",
    "velocity": "v adam_v rms velocities",
    "velocity_hat": "vhat velocity_hats",
}
SLOT_WORDS = {other: word for word, others in _SPELLINGS.items() for other in (word, *others.split())}

_BY_SPELLING = {name.lower(): name for name in OPTIMIZERS} | {"momentum": "SGD", "lazyadam": "Adam"}


def optimizer_named(name: str) -> str | None:
    """Returns the optimizer that goes by a name such as "adam_2" or "RMSProp"."""
    return _BY_SPELLING.get(re.sub(r"_\d+$|_", "", name.lower()))


def make_slot(weight: str, word: str, optimizer: str | None, settings: Mapping[str, Any]) -> Slot:
    kept = _kept(word, optimizer)
    initial = settings.get("initial_accumulator_value") if kept.kind == "sum_square" else None
    return Slot(
        weight, kept.kind, optimizer, _number(initial), _number(settings.get(kept.decay or "")), kept.meaning
    )


def _kept(spelling: str, optimizer: str | None) -> SlotSpec:
    word = SLOT_WORDS.get(spelling, spelling)
    if word in COMMON:
        return COMMON[word][1]
    if optimizer == "Adamax" and word == "velocity":
        word = "norm"  # Keras 2 calls it "v".
    # Under an unknown optimizer, a word means what it does for the commonest one that uses it.
    for name in [optimizer] if optimizer else ["RMSprop"] if spelling == "rms" else ["Adam", *OPTIMIZERS]:
        known = OPTIMIZERS[name]
        if kept := known.always.get(word) or known.optional.get(word, (None, None))[1]:
            return kept
    return SlotSpec("other", f"slot {spelling!r}")


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) else None
