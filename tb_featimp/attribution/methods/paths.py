"""Follows every chain of dense kernels from an input to an output, as Garson's and Olden's methods do."""

from collections.abc import Callable, Iterator

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject, output_names
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.network import ops
from tb_featimp.network.description import Feature
from tb_featimp.network.graph import Network
from tb_featimp.results.statistics import Block

BackStep = Callable[[BlockReader, Array], Array]
"""Carries [units, outputs] figures back through a kernel, to [inputs, outputs]."""


def follow_paths(subject: Subject, step: BackStep, over_outputs: Callable[[Array], float]) -> Estimates:
    """Scores each feature by the sum over its kernel rows, ignoring activations and normalization."""
    network, features = subject.description.network, subject.description.features
    names = output_names(network) if network else ()
    by_kernel = _walk_back(network, subject.reader, step, len(names)) if network and names else {}

    def estimate(feature: Feature) -> Estimate:
        blocks = dict.fromkeys(part.kernel_block for part in feature.parts)
        terms = [
            by_kernel[b.variable][slice(*b.rows)].sum(0)
            for b in blocks
            if b and b.rows and b.variable in by_kernel
        ]
        if not terms:
            return Estimate(None, "no chain of dense layers is known to lead from it to the output")
        figures = np.sum(terms, axis=0)
        return Estimate(
            over_outputs(figures), "kernels alone", per_output=figures if len(names) > 1 else None
        )

    return Estimates([estimate(feature) for feature in features], outputs=names if len(names) > 1 else ())


def _walk_back(network: Network, reader: Reader, step: BackStep, outputs: int) -> dict[str, Array]:
    reaching: dict[int, Array] = {}
    start = 0
    for output in network.outputs:
        count = network.nodes[output.node].width
        reaching[output.node] = reaching.get(output.node, 0) + np.eye(count, outputs, start)
        start += count
    dense = (i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense))
    hidden = set(network.downstream(dense))
    by_kernel: dict[str, Array] = {}
    for i in sorted(hidden, reverse=True):
        if (figures := reaching.pop(i, None)) is None:
            continue
        op = network.nodes[i].op
        if isinstance(op, ops.Dense):
            if op.kernel not in reader.tensors:
                continue
            if (kernel := BlockReader(reader, Block(op.kernel, axis=op.axis))).width != len(figures):
                continue
            figures = step(kernel, figures)
            by_kernel[op.kernel] = by_kernel.get(op.kernel, 0) + figures
        for source, share in _sources(network, i, figures):
            reaching[source] = reaching.get(source, 0) + share
    return by_kernel


def _sources(network: Network, i: int, figures: Array) -> Iterator[tuple[int, Array]]:
    node = network.nodes[i]
    inputs = [(j, network.nodes[j]) for j in node.inputs]
    if not all(source.is_fixed for _, source in inputs):
        return
    if isinstance(node.op, ops.Concat) and len(node.shape or ()) == 1:
        yield from zip(
            node.inputs, np.split(figures, np.cumsum([s.width for _, s in inputs])[:-1]), strict=True
        )
    elif node.op.elementwise or isinstance(node.op, ops.Dense | ops.Reshape | ops.Rescale | ops.Reduce):
        yield from ((j, figures) for j, source in inputs if source.width == len(figures))
