"""Operations that NumPy does not compute from other values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops.base import DType, Op, Weights


@dataclass(frozen=True)
class Input(Op):
    """A raw column."""

    name: str
    dtype: DType
    matrix: str | None = None
    """Set where this is one column of a matrix input, whose columns the files do not name."""
    default: str | float | None = None
    """What the model's own parser puts in place of a missing value."""

    def run(self, inputs: Sequence[Array], weights: Weights) -> Array:
        raise CannotRunError(f"The model needs a value for {self.name!r}.")


@dataclass(frozen=True, eq=False)
class Constant(Op):
    value: Array

    def run(self, inputs: Sequence[Array], weights: Weights) -> Array:
        return self.value[None]


@dataclass(frozen=True)
class Parameter(Op):
    """A variable of the checkpoint."""

    key: str

    def run(self, inputs: Sequence[Array], weights: Weights) -> Array:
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

    def run(self, inputs: Sequence[Array], weights: Weights) -> Array:
        needed = "ONNX Runtime" if self.framework == "onnx" else "TensorFlow"
        raise CannotRunError(f"{self.name} is not supported without {needed}.")
