"""What a model takes for each of its inputs, wherever the values come from."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.binding.columns import input_at
from tb_featimp.data.binding.domains import Domains
from tb_featimp.data.binding.flaws import Flaw, any_in_row
from tb_featimp.data.binding.lists import Lists
from tb_featimp.data.tables.cells import convert
from tb_featimp.network import ops
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import present
from tb_featimp.runtime.rows import Location, Rows

Feeds: TypeAlias = dict[int, Array]


class ModelInputs:
    """Types, completes and checks raw values for one network."""

    def __init__(self, description: Description, network: Network) -> None:
        self.description, self.network = description, network
        self.domains, self.lists = Domains(description, network), Lists(network)
        self._tolerant = _inputs_that_take_gaps(network)

    def rows(self, feeds: Mapping[int, Array]) -> Rows:
        """Returns values that the network can take as rows to run it on."""
        return Rows(feeds, self._locations, self.lists.ragged)

    @cached_property
    def _locations(self) -> dict[str, tuple[Location, ...]]:
        nodes = {feature.name: feature.nodes for feature in self.description.features if feature.nodes}
        return {
            name: tuple(Location(i) for other in self.lists.together_with(name) for i in nodes.get(other, ()))
            for name in nodes
        }

    def complete(self, feeds: Mapping[int, Array]) -> tuple[Feeds, list[Flaw]]:
        """Fills the gaps that the model has a rule for, and finds the values that it does not know."""
        filled, flaws = dict(feeds), []
        for node, values in feeds.items():
            op = input_at(self.network, node)
            gaps = ~present(values)
            if op.dtype == "string" and op.default:
                gaps |= values == ""
            if None in (self.network.nodes[node].shape or ()) or not gaps.any():
                continue
            rows = any_in_row(gaps)
            if op.default is not None or op.dtype == "string":
                filled[node] = values.copy()
                filled[node][gaps] = "" if op.default is None else op.default
                flaws.append(
                    Flaw("empty" if op.default is None else "default", op.name, "has no value", rows)
                )
            elif node not in self._tolerant:
                flaws.append(Flaw("missing", op.name, "has no value", rows))
        return filled, [*flaws, *self.domains.flaws(filled), *self.lists.flaws(filled)]

    def typed(self, node: int, cells: Array, mark: str | None = None) -> Array:
        column, padding = self.network.nodes[node], self.domains.padding.get(node)
        shape = (None,) if column.shape is None else column.shape
        if padding is not None and len(shape) == 1 and (size := shape[0] or 0) > 1:
            lists = convert(cells, column.dtype, (None,), mark)
            if lists.shape[1] <= size:
                filled = np.full((len(cells), size), padding, lists.dtype)
                np.copyto(filled[:, : lists.shape[1]], lists, where=present(lists))
                return filled
        return convert(cells, column.dtype, shape, mark)


def _inputs_that_take_gaps(network: Network) -> set[int]:
    """Finds the inputs in which the model itself looks for a missing value, and so accepts one."""
    tests = [i for i, node in enumerate(network.nodes) if _looks_for_gaps(node.op)]
    floats = {i for i in network.upstream(tests) if network.nodes[i].dtype == "float"}
    return floats | {node.inputs[0] for node in network.nodes if isinstance(node.op, ops.Fill)}


def _looks_for_gaps(op: ops.Op) -> bool:
    return op == ops.Apply("is_nan") or (isinstance(op, ops.Impute) and math.isnan(op.missing))
