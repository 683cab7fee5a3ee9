"""Reads the nodes of a logged PyTorch graph, which holds its constants as they print."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef

from tb_featimp import limits
from tb_featimp.errors import LimitError

INPUT_OR_OUTPUT = "IO Node"


@dataclass(frozen=True)
class LoggedNode:
    """One output of one operation. An operation with several is logged once for each."""

    name: str
    op: str
    inputs: tuple[str, ...]
    shape: tuple[int, ...]
    """As traced, with the batch. It is empty for whatever is no tensor."""
    printed: str | None
    """The value of a constant, or the name of a module's attribute."""
    output: int


def logged_nodes(serialized: bytes) -> dict[str, LoggedNode]:
    """Returns the nodes by name and in order, or nothing for a graph that is not PyTorch's."""
    try:
        graph = GraphDef.FromString(serialized) if INPUT_OR_OUTPUT.encode() in serialized else GraphDef()
    except DecodeError:
        return {}
    if len(graph.node) > limits.MAX_GRAPH_NODES:
        raise LimitError(f"it has over {limits.MAX_GRAPH_NODES:,} nodes")
    nodes, counts = {}, Counter[Any]()
    for node in graph.node:
        shapes, inputs = node.attr["_output_shapes"].list.shape, tuple(node.input)
        printed = re.fullmatch(r"\{ \w+ : (.*)\}", node.attr["attr"].s.decode(errors="replace"), re.DOTALL)
        shape = tuple(dimension.size for dimension in shapes[0].dim) if shapes else ()
        nodes[node.name] = LoggedNode(
            node.name,
            node.op,
            inputs,
            shape,
            printed[1].strip() if printed else None,
            counts[node.op, inputs],
        )
        counts[node.op, inputs] += 1
    return nodes


def attribute_key(node: LoggedNode) -> str:
    """Returns "fc.weight" for the node "Net/Linear[fc]/weight/weight.3"."""
    return ".".join(re.sub(r"^\w*\[(.*)\]$", r"\1", part) for part in node.name.split("/")[1:-1])
