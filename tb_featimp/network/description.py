"""What is known about a model apart from the values of its weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import msgspec

from tb_featimp.network.graph import Network
from tb_featimp.phrases import RECORD_ADVICE
from tb_featimp.results.importance import Trust
from tb_featimp.results.report import PartKind, Role
from tb_featimp.results.statistics import Block

SlotKind = Literal[
    "momentum",  # a decaying mean of the gradient
    "mean_square",  # a decaying mean of its square: Adam's v, RMSprop's rms
    "sum_square",  # a running sum of its square: Adagrad's and Ftrl's accumulator
    "other",
]


@dataclass(frozen=True)
class Slot:
    """Ties a variable to the weight for which an optimizer keeps it."""

    weight: str
    kind: SlotKind
    optimizer: str | None
    """Such as "Adam"; None where the files do not name it."""
    initial: float | None = None
    """Its value before training, where recorded."""
    decay: float | None = None
    """Its decay per step (beta, rho), where recorded."""
    meaning: str | None = None
    """Such as "second moment", where more can be said than `kind` does."""
    penalty: float = 0.0
    """The weight decay that the optimizer adds to the gradient, so that the slot holds it too."""
    is_penalty_certain: bool = True
    """False where the files do not tell whether that decay is applied apart from the gradient instead."""
    learning_rate: float | None = None
    """Where the optimizer's settings record it."""


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: str
    role: Role
    explanation: str
    slot: Slot | None = None
    counts_updates: bool = False
    """True for a global step or an optimizer's iteration counter."""
    names: tuple[str, ...] = ()
    """What training code calls it, such as "dense/kernel"; summary tags are matched against these."""
    axis: int = 0
    """For a kernel, the axis along which its format lays out the inputs."""


class Layer(msgspec.Struct, frozen=True):
    """One layer of a plain stack: a dense one, a normalization, or only an activation.

    Its texts are variables or numbers. docs/mapping.md describes each field.
    """

    activation: str | None = None
    kernel: str | None = None
    bias: str | None = None
    mean: str | None = None
    variance: str | None = None
    scale: str | None = None
    offset: str | None = None
    epsilon: float | None = None
    normalize: Literal["layer", "rms"] | None = None
    slope: str | None = None

    @property
    def keys(self) -> set[str]:
        given = self.kernel, self.bias, self.mean, self.variance, self.scale, self.offset, self.slope
        return set(filter(None, given))


@dataclass(frozen=True)
class Doubt:
    """Caps the trust of every score that is estimated through the network."""

    trust: Trust
    reason: str
    """A sentence, which the ranking shows."""


@dataclass(frozen=True)
class Assumed:
    """Layers that were inferred from the weights. They rank, but run on data only once confirmed."""

    layers: tuple[Layer, ...]
    open_activation: str | None
    """The activation taken where the files name none, for which labelled rows may choose another."""
    refusal: str | None
    """Why data is not run through them; None once labelled rows have confirmed them."""
    is_wiring_open: bool = False
    """True where the tables' rows of the first kernel are a guess too, which only a mapping settles."""
    caveat: str | None = None
    """What qualifies each result on data, once rows have confirmed them."""


@dataclass(frozen=True, eq=False)
class Part:
    """One way in which a feature enters the network."""

    kind: PartKind
    kernel: str | None = None
    rows: tuple[int, int] | None = None
    table: str | None = None
    """Its embedding table or linear weights. Where it equals `kernel`, the part owns only `rows` of it."""
    categories: int | None = None
    labels: Mapping[int, str] = field(default_factory=dict)
    node: int | None = None
    """Where the network makes it: an `Embed`, a `OneHot` or, for a number, the `Input`."""
    axis: int = 0
    """The kernel's input axis, along which `rows` run."""
    is_coded: bool = False
    """True where a `Codes` makes it, so that its categories have no rows of their own."""

    @property
    def kernel_block(self) -> Block | None:
        return Block(self.kernel, self.rows, self.axis) if self.kernel and self.rows else None

    @property
    def table_block(self) -> Block | None:
        if self.table is None:
            return None
        return self.kernel_block if self.table == self.kernel and self.rows else Block(self.table)

    @property
    def category_block(self) -> Block | None:
        """Returns the weights that hold one row for each of the part's categories."""
        return None if self.kind == "numeric" or self.is_coded else self.table_block or self.kernel_block

    @property
    def usage_key(self) -> Block | int | None:
        """Returns what its categories' frequencies are filed under: their weights, or else its node."""
        return self.node if self.is_coded else self.category_block


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    parts: tuple[Part, ...]
    nodes: tuple[int, ...] = ()
    """What to shuffle to remove it: its `Input` or, for a cross, its `Cross` nodes."""
    sources: tuple[str, ...] = ()
    """The columns that a cross is made of."""


@dataclass(frozen=True)
class RowFacts:
    """What was found out by holding the user's rows against the model."""

    notes: tuple[str, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The dummies of each raw column, where the rows hold them as columns of their own."""
    are_misscaled: bool = False
    """True where the rows are far from the scale that the model was trained on, so that no verdict holds."""


@dataclass(frozen=True, eq=False)
class Description:
    variables: Mapping[str, Variable]
    features: tuple[Feature, ...]
    network: Network | None
    """None where the files do not record how the variables are joined."""
    source: str
    """A sentence on where the names and rows come from."""
    notes: tuple[str, ...] = ()
    """What could not be worked out, and how to supply it."""
    cannot_run: str | None = None
    """Why rows of data must not be run through `network`, such as an unsettled choice of dataset."""
    doubts: tuple[Doubt, ...] = ()
    assumed: Assumed | None = None
    aliases: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Former names, such as `input[7]`, each with the feature that the column now is or belongs to."""
    row_facts: RowFacts = field(default_factory=RowFacts, kw_only=True)
    has_preprocessing: bool = field(default=False, kw_only=True)
    """True where a recording holds the preprocessor, so that no file beside the model is applied as well."""

    @property
    def refusal(self) -> str | None:
        """Returns why the model's outputs cannot be computed, if they cannot."""
        if self.network is None and not self.cannot_run:
            return (
                "The files do not record how this model's weights are joined, so it cannot be run. "
                + RECORD_ADVICE
            )
        return self.cannot_run or (self.assumed.refusal if self.assumed else None)

    def resolve(self, name: str) -> str:
        """Returns the present name of a feature that may be given by a former one."""
        return (
            name if any(feature.name == name for feature in self.features) else self.aliases.get(name, name)
        )

    def with_aliases(self, renamed: Mapping[str, str]) -> "Description":
        """Returns this description, knowing that some features now go by other names."""
        earlier = {alias: renamed.get(name, name) for alias, name in self.aliases.items()}
        return replace(self, aliases={**renamed, **earlier})

    def slot(self, weight: str, *kinds: SlotKind) -> tuple[str, Slot] | None:
        """Returns the key of a weight's optimizer slot of one of these kinds."""
        for key, variable in self.variables.items():
            if variable.slot and variable.slot.weight == weight and variable.slot.kind in kinds:
                return key, variable.slot
        return None

    def blocks(self, feature: Feature) -> list[Block]:
        """Returns the weights that are this feature's own, each once."""
        blocks = (block for part in feature.parts for block in (part.table_block, part.kernel_block))
        return [block for block in dict.fromkeys(blocks) if block and block.variable in self.variables]

    @cached_property
    def own_blocks(self) -> tuple[Block, ...]:
        """Returns the weights that any feature owns, each once."""
        return tuple(dict.fromkeys(block for feature in self.features for block in self.blocks(feature)))

    def shape(self, block: Block) -> tuple[int, int]:
        """Returns how many rows a block has, and how many values each row holds."""
        sizes = list(self.variables[block.variable].shape or (1,))
        rows = sizes.pop(block.axis)
        return block.rows[1] - block.rows[0] if block.rows else rows, math.prod(sizes)

    def size(self, block: Block) -> int:
        return math.prod(self.shape(block))
