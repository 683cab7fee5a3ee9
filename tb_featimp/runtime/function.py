"""Wraps a user's own predict function as a network, so that it is run like any other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.builder import dtype_of
from tb_featimp.network.graph import Network, Node, Output
from tb_featimp.network.ops import Input, Op, WeightSource


@dataclass(frozen=True, eq=False)
class Function(Op):
    """Calls a function of whole inputs by name, which returns its outputs as [rows, values]."""

    call: Callable[[dict[str, Array]], Array]
    names: tuple[str, ...]

    def run(self, inputs: Sequence[Array], weights: WeightSource) -> Array:
        # The function gets copies, since it may change what it is given.
        return self.call({name: np.array(values) for name, values in zip(self.names, inputs, strict=True)})


def function_network(call: Callable[[dict[str, Array]], Array], inputs: Mapping[str, Array]) -> Network:
    """Returns a network of one operation, whose inputs are like these arrays and come in their order."""
    columns = [Node(Input(name, dtype_of(x)), (), x.shape[1:], dtype_of(x)) for name, x in inputs.items()]
    function = Node(Function(call, tuple(inputs)), tuple(range(len(columns))), None, "float")
    return Network((*columns, function), (Output("", len(columns)),))
