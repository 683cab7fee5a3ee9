"""Operations that NumPy does not compute from other values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops.base import DType, Op, WeightSource


@dataclass(frozen=True)
class Marginal:
    """How one value of a row was distributed in recorded rows, and how it went together with the others.

    A standard normal value, made of shared factors and a part of its own, picks one of `values` by rank.
    """

    values: tuple[float | int | str | None, ...]
    """None stands for a missing number."""
    counts: tuple[int, ...]
    loadings: tuple[float, ...] = ()
    """The weight of each shared factor."""
    follows: bool = False
    """True where the same normal value serves as for the value before it, as among a category's dummies."""

    def fits(self, dtype: DType) -> bool:
        """Says whether it can be drawn from, for a column of this type."""
        kinds = {"float": (float, int, type(None)), "int": (int,), "string": (str,)}[dtype]
        numbers = [*self.counts, *(value for value in self.values if isinstance(value, int))]
        is_typed = (
            all(isinstance(value, kinds) for value in self.values)
            and max(map(abs, numbers), default=0) < 2**63
        )
        return is_typed and len(self.values) == len(self.counts) > 0 and min(self.counts) > 0


@dataclass(frozen=True)
class Input(Op):
    """A raw column."""

    name: str
    dtype: DType
    matrix: str | None = None
    """Set where this is one column of a matrix input, whose columns the files do not name."""
    default: str | float | None = None
    """What the model's own parser puts in place of a missing value."""
    cells: tuple[int, ...] = field(default=(), kw_only=True)
    """Its positions in the flat row of its matrix, where it has several, as a series' variable does."""
    recorded: tuple[Marginal, ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """One for each value of a row, where the column was recorded."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        raise CannotRunError(f"The model needs a value for {self.name!r}.")


@dataclass(frozen=True, eq=False)
class Constant(Op):
    value: Array

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return self.value[None]


@dataclass(frozen=True)
class Parameter(Op):
    """A variable of the checkpoint."""

    key: str

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        return weights.read(self.key)[None]


@dataclass(frozen=True)
class Opaque(Op):
    """A layer or graph operation that only its own framework can run."""

    framework: Literal["keras", "onnx", "tensorflow"]
    name: str
    """The layer's class or the operation's type."""
    recipe: bytes = b""
    """Keras: the layer's serialized config, as JSON. TensorFlow: a GraphDef whose placeholders
    `input_0`, `input_1`, ... take this node's inputs and whose node `output` gives its value. ONNX: a
    model whose inputs are this node's inputs and then its variables."""
    variables: tuple[str, ...] = ()
    """The weights that it reads, in its own order."""
    output: int = 0
    """Which of a Keras layer's results is meant."""
    categories: int | None = None
    """How many ids it yields, where it is known to yield ids."""

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        needed = "ONNX Runtime" if self.framework == "onnx" else "TensorFlow"
        raise CannotRunError(f"{self.name} is not supported without {needed}.")
