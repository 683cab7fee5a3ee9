"""Inputs that are lists of varying length.

A table pads them to one length. Pooled embeddings skip the padding, but a plain mean would count it, and
a row's answer would depend on the other rows. Such lists are run at their own lengths.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.association import clusters
from tb_featimp.data.binding.flaws import Flaw
from tb_featimp.network import ops
from tb_featimp.network.graph import Network, Node
from tb_featimp.phrases import listed
from tb_featimp.runtime.rows import list_lengths


class Lists:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._names = {i: name for name, i in network.inputs.items() if _varies(network.nodes[i])}
        sensitive: set[int] = set()
        meetings = []
        for i in network.downstream(self._names):
            node = network.nodes[i]
            padded = [j for j in node.inputs if _varies(network.nodes[j])]
            sources = self._names.keys() & {
                column for j in padded for column in network.provenance.columns[j]
            }
            if len(padded) > 1 and len(sources) > 1 and _pairs_items(node):
                meetings.append([self._names[j] for j in sources])
                sensitive.update(sources)
            elif not _skips_padding(node.op):
                sensitive.update(sources)
        self.ragged = {i: self._axis(i) for i in sorted(sensitive)}
        """Those whose padding could change an answer, with the axis that it runs along."""
        self.paired = clusters(meetings)
        """Lists that go together item by item, such as ids and their weights."""

    def together_with(self, name: str) -> tuple[str, ...]:
        """Returns the inputs that cannot change apart from this one, itself included."""
        return next((names for names in self.paired if name in names), (name,))

    def flaws(self, feeds: Mapping[int, Array]) -> Iterator[Flaw]:
        for names in self.paired:
            lengths = np.array([self._lengths(feeds, self._network.inputs[name]) for name in names])
            if (rows := lengths.min(axis=0) != lengths.max(axis=0)).any():
                yield Flaw(
                    "unequal", listed(names, str), "go together item by item, but differ in length", rows
                )

    def _lengths(self, feeds: Mapping[int, Array], column: int) -> Array:
        return list_lengths(feeds[column], self._axis(column))

    def _axis(self, column: int) -> int:
        return 1 + (self._network.nodes[column].shape or ()).index(None)


def _varies(node: Node) -> bool:
    return None in (node.shape or ())


def _pairs_items(node: Node) -> bool:
    appends = isinstance(node.op, ops.Concat) and (node.shape or (0,))[node.op.axis] is None
    return not appends and not isinstance(node.op, ops.Cross)


def _skips_padding(op: ops.Op) -> bool:
    if isinstance(op, ops.Embed):
        return op.combiner is not None
    if isinstance(op, ops.OneHot):
        return op.combine is not None
    return isinstance(op, ops.Lookup | ops.Hash | ops.Ignore | ops.Cross | ops.Reshape)
