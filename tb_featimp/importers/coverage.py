"""Chooses among the traces that fit a checkpoint: the one that covers most of the model wins.

Every choice between candidates goes through here, within an importer and between importers.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tb_featimp.importers.roles.classify import classify
from tb_featimp.importers.trace import Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.graph import Network


class Coverage(NamedTuple):
    """Says how much of a model a trace covers. The fields are compared in this order."""

    has_network: bool = False
    understood: int = 0
    """How many values of the checkpoint's kernels and tables are read by operations that we understand."""
    is_runnable: bool = False
    """Whether its framework can run whatever we do not understand."""
    is_transparent: bool = False
    """Whether it has no opaque node."""


def coverage(trace: Trace, sources: Sources) -> Coverage:
    """Returns how much of the checkpoint a trace covers."""
    if trace.network is None:
        return Coverage()
    size = sum(math.prod(sources.shapes[key]) for key in _understood(trace.network, sources))
    opaque = trace.network.opaque.values()
    return Coverage(True, size, all(op.recipe for op in opaque), not opaque)


def best_trace(traces: Iterable[Trace], sources: Sources) -> Trace | None:
    """Returns the trace that covers most, and of equals the first. Give the likeliest first."""
    return max(traces, key=lambda trace: coverage(trace, sources), default=None)


def until_complete(traces: Iterable[Trace], sources: Sources) -> Iterator[Trace]:
    """Yields traces up to one that no other can beat, so that later ones need not be made."""
    for trace in traces:
        yield trace
        if trace.network and not trace.network.opaque:
            missed = set(filter(lambda key: _is_matrix(key, sources), sources.shapes))
            missed -= _understood(trace.network, sources)
            variables = classify(sources, trace) if missed else {}
            if not any(variables[key].role == "weight" for key in missed):
                return


def _understood(network: Network, sources: Sources) -> set[str]:
    keys = set()
    for i, node in enumerate(network.nodes):
        if isinstance(node.op, ops.Linear):
            keys.add(node.op.kernel)
        elif isinstance(node.op, ops.Embed):
            keys.add(node.op.table)
        elif isinstance(node.op, ops.Parameter) and set(network.consumers[i]) - network.opaque.keys():
            keys.add(node.op.key)
    return {key for key in keys if _is_matrix(key, sources)}


def _is_matrix(key: str, sources: Sources) -> bool:
    """Returns whether a variable has several axes.

    Vectors are left out, since an exporter may turn a layer's statistics into constants.
    """
    return len(sources.shapes.get(key, ())) > 1
