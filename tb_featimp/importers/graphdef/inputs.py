"""Gives a traced network's inputs their final names, and splits a matrix into its columns."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Operation, Tensor
from tb_featimp.importers.graphdef.naming import column_names, given_name
from tb_featimp.importers.saved import natural
from tb_featimp.importers.trace import Sources
from tb_featimp.network import ops
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS, NetworkBuilder
from tb_featimp.network.graph import Network

_TABLE_WORDS = re.compile(
    r"(?i)(^|_)(embeddings?|embedsequence|embed|emb|table|weights?|matrix|factors?|w|variable)(?=_|$)"
)


def name_inputs(
    network: Network,
    flow: Flow,
    origins: Mapping[str, Tensor],
    signature: Mapping[Operation, str],
    sources: Sources,
) -> tuple[Network, list[str]]:
    """Returns the network with its inputs named, and notes on the names.

    `origins` has the tensor behind each provisional name; `signature` the names that serving gives.
    """
    open_inputs = {node: origins[name] for name, node in network.inputs.items() if name in origins}
    given = {
        node: name
        for node, origin in open_inputs.items()
        if (name := given_name(origin, open_inputs.values(), signature))
    }
    scoped = column_names(flow, list(open_inputs.values()))
    names = {node: scoped[origin] for node, origin in open_inputs.items() if origin in scoped} | given
    places = {node: (natural(origin.op.name), origin.port) for node, origin in open_inputs.items()}
    nameless = sorted((node for node in open_inputs if node not in names), key=places.__getitem__)
    alone = list(network.inputs.values()) if len(network.inputs) == 1 else []
    matrices = {node for node in (*nameless, *alone) if _is_matrix(network, node)}
    made_up = _stand_in_names(network, nameless, sources.saved.objects.names if sources.saved.objects else {})
    notes = []
    if listed := [made_up[node] for node in nameless if node not in matrices]:
        notes.append(
            f"The graph does not name {len(listed)} of its inputs. They are called after their tables or "
            f"their order, as {listed[0]} is; a mapping file can rename them."
        )
    return _rebuilt(network, names | made_up, matrices), notes


def _encoders(network: Network, column: int) -> list[int]:
    def source(node: int) -> int:
        ids = network.ids_source(node)
        while network.nodes[ids].op.elementwise or network.nodes[ids].op.rearranges:
            if isinstance(network.nodes[ids].op, ops.Index):
                break
            ids = network.nodes[ids].inputs[0]
        return ids

    after = network.downstream([column])
    return [
        i for i in after if isinstance(network.nodes[i].op, ops.Embed | ops.OneHot) and source(i) == column
    ]


def _is_matrix(network: Network, column: int) -> bool:
    """Returns whether an input holds features side by side, and not a list of ids, a text or an image."""
    node = network.nodes[column]
    if not node.shape or len(node.shape) > 1 or not 1 < (node.shape[0] or 0) <= MAX_MATRIX_COLUMNS:
        return False
    for encoder in _encoders(network, column):
        is_pooled = len(network.nodes[encoder].shape or ()) < 2
        if is_pooled or not any(
            isinstance(network.nodes[i].op, ops.Reshape) for i in network.consumers[encoder]
        ):
            return False
    return True


def _stand_in_names(network: Network, columns: list[int], names: Mapping[str, str]) -> dict[int, str]:
    """Makes up a name for each column.

    A column that has a table to itself is called after it, where the table's name says anything.
    """
    tables = {}
    for column in columns:
        encoders = (network.nodes[i].op for i in _encoders(network, column))
        keys = [names.get(op.table, op.table) for op in encoders if isinstance(op, ops.Embed)]
        parts = [part for key in keys[:1] for part in re.sub(r"/vars/\d+$", "", key).split("/")[-2:]]
        words = [_TABLE_WORDS.sub("", part).strip("_") for part in parts if part != "layers"]
        tables[column] = next((word for word in reversed(words) if word.strip("_0123456789")), "")
    counts = Counter(tables.values())
    numbered = {column: f"input_{i}" if len(columns) > 1 else "input" for i, column in enumerate(columns)}
    return {c: tables[c] if tables[c] and counts[tables[c]] == 1 else numbered[c] for c in columns}


def _rebuilt(network: Network, names: Mapping[int, str], matrices: set[int]) -> Network:
    builder = NetworkBuilder({})
    moved: list[int] = []
    parsed: dict[tuple[ops.Op, ops.Shape | None], int] = {}
    used: set[str] = set()
    for i, node in enumerate(network.nodes):
        if not isinstance(node.op, ops.Input):
            moved.append(builder.append(replace(node, inputs=tuple(moved[j] for j in node.inputs))))
            continue
        if (node.op, node.shape) not in parsed:  # Two parsers may read one key.
            name = names.get(i, node.op.name)
            while name in used:
                name += "'"
            used.add(name)
            parsed[node.op, node.shape] = (
                builder.matrix(
                    name, node.dtype, tuple(size or 0 for size in node.shape or ()), node.op.recorded
                )
                if i in matrices
                else builder.append(replace(node, op=replace(node.op, name=name)))
            )
        moved.append(parsed[node.op, node.shape])
    outputs = tuple(replace(output, node=moved[output.node]) for output in network.outputs)
    return replace(network, nodes=tuple(builder.nodes), outputs=outputs)
