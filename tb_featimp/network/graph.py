"""The neutral network: a typed graph from raw columns to logits, whatever framework recorded it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tb_featimp.arrays import Array
from tb_featimp.network.ops import Cast, DType, Ignore, Input, Op, Opaque, Reshape, Restrict, Shape
from tb_featimp.network.provenance import Provenance

Link = Literal["sigmoid", "softmax"]


@dataclass(frozen=True)
class Node:
    op: Op
    inputs: tuple[int, ...]
    shape: Shape | None
    """Of one row. None for a length that varies, and for the whole after an opaque node."""
    dtype: DType

    @property
    def is_fixed(self) -> bool:
        """Says whether every row has one known shape."""
        return self.shape is not None and None not in self.shape

    @property
    def is_vector(self) -> bool:
        return self.is_fixed and len(self.shape or ()) == 1

    @property
    def width(self) -> int:
        """Counts the values in a row, taking a list of varying length to hold one."""
        return math.prod(self.sizes())

    def sizes(self, length: int = 1) -> tuple[int, ...]:
        """Returns the shape of a row whose lists of varying length are `length` long."""
        return tuple(length if size is None else size for size in self.shape or ())


@dataclass(frozen=True)
class LossSettings:
    """What was recorded about an output's training loss besides its name, under Keras's words."""

    from_logits: bool | None = None
    """Whether the loss took the output as logits or as probabilities; None where that is not recorded."""
    weight: float = 1.0
    ignore_class: int | None = None
    label_smoothing: float = 0.0
    delta: float = 1.0
    gamma: float = 2.0
    alpha: float | None = None
    """The positive class's weight in a focal loss that balances the classes."""


@dataclass(frozen=True)
class Output:
    name: str
    node: int
    """The raw output: before any final sigmoid or softmax."""
    link: Link | None = None
    loss: str | None = None
    """The training loss under its Keras name, such as "mean_squared_error", where it is recorded."""
    loss_settings: LossSettings = LossSettings()
    classes: tuple[str, ...] = ()
    """A name for each of its values, such as "tier: gold", where a label or its encoder tells."""
    fits_as_logits: bool = False
    """True where no loss is recorded, but labelled rows show that the values are a classifier's logits."""

    def names(self, width: int) -> list[str]:
        if len(self.classes) == width:
            return list(self.classes)
        return [self.name + f"[{i}]" * (width > 1) for i in range(width)]

    def probability_link(self, width: int) -> Link | None:
        """Returns what turns the values into probabilities, be it in the model or in its loss."""
        if self.link or not (self.loss_settings.from_logits or self.fits_as_logits):
            return self.link
        return "sigmoid" if width == 1 or "binary" in (self.loss or "") else "softmax"


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes come after their inputs and are named by their position."""

    nodes: tuple[Node, ...]
    outputs: tuple[Output, ...]
    constants: Mapping[str, Array] = field(default_factory=dict)
    """Tables and kernels that live in the graph, under keys that the checkpoint lacks."""
    large_constants: Mapping[str, int] = field(default_factory=dict)
    """The bytes of each constant of a megabyte or more in the recorded graph, whether used here or not."""

    @cached_property
    def inputs(self) -> dict[str, int]:
        """Returns the raw columns by name, a matrix's in order."""
        return {node.op.name: i for i, node in enumerate(self.nodes) if isinstance(node.op, Input)}

    @cached_property
    def opaque(self) -> dict[int, Opaque]:
        return {i: node.op for i, node in enumerate(self.nodes) if isinstance(node.op, Opaque)}

    @cached_property
    def consumers(self) -> tuple[tuple[int, ...], ...]:
        found: list[list[int]] = [[] for _ in self.nodes]
        for i, node in enumerate(self.nodes):
            for source in set(node.inputs):
                found[source].append(i)
        return tuple(map(tuple, found))

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(self)

    def names_of(self, columns: Iterable[int]) -> list[str]:
        """Returns the names of some `Input` nodes, in the network's order."""
        ops = (self.nodes[i].op for i in sorted(columns))
        return [op.name for op in ops if isinstance(op, Input)]

    def ids_source(self, encoder: int) -> int:
        """Returns the node that makes the ids for an `Embed` or `OneHot`, before casts and reshapes."""
        node = self.nodes[encoder].inputs[0]
        while isinstance(self.nodes[node].op, Cast | Reshape | Ignore | Restrict):
            node = self.nodes[node].inputs[0]
        return node

    def upstream(self, targets: Iterable[int], stop_at: Iterable[int] = ()) -> list[int]:
        """Returns the targets and all that they are computed from, in order, back to `stop_at`."""
        stops, found, waiting = set(stop_at), set(), list(targets)
        while waiting:
            i = waiting.pop()
            if i not in found:
                found.add(i)
                waiting.extend(() if i in stops else self.nodes[i].inputs)
        return sorted(found)

    def downstream(self, sources: Iterable[int]) -> list[int]:
        """Returns the sources and all that is computed from them, in order."""
        found, waiting = set(), list(sources)
        while waiting:
            i = waiting.pop()
            if i not in found:
                found.add(i)
                waiting.extend(self.consumers[i])
        return sorted(found)
