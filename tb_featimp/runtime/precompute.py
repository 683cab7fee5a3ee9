"""Does once for some rows the lookups, hashing and scaling that are the same at every checkpoint."""

from dataclasses import replace
from functools import partial

from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import NO_WEIGHTS
from tb_featimp.runtime.backends import run_opaque
from tb_featimp.runtime.rows import Location, Rows


def precompute(network: Network, rows: Rows) -> Rows:
    """Returns rows of raw columns as the last values that depend on one column and on no weights."""
    if rows.ragged:
        return rows  # Their lengths can be told only from the raw lists.
    may_pass = partial(_is_weightless, network)
    later = {column: network.provenance.last_exclusive([column], may_pass) for column in rows.values}
    targets = [node for nodes in later.values() for node in nodes]
    values = Evaluation(network, NO_WEIGHTS, rows.values, targets=targets, run_opaque=run_opaque).values
    features = {
        name: tuple(Location(node) for at in locations for node in later.get(at.node, [at.node]))
        for name, locations in rows.features.items()
    }
    return replace(rows, values={node: values[node] for node in targets}, features=features)


def _is_weightless(network: Network, i: int) -> bool:
    op, columns = network.nodes[i].op, network.provenance.columns
    others = (network.nodes[j].op for j in network.nodes[i].inputs if not columns[j])
    is_plain = op.elementwise or op.rearranges or (isinstance(op, ops.Opaque) and not op.variables)
    return is_plain and all(isinstance(other, ops.Constant) for other in others)
