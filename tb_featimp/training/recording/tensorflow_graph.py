"""Converts a TensorFlow function to ONNX with tf2onnx, which alone would lose its vocabularies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tb_featimp.training.recording.live import exporting, require_package

_OPSET = 18  # The newest that tf2onnx writes.
_LOOKUP = "LookupTableFindV2"
_OTHER_DOMAIN = "ai.onnx.contrib"


def convert(function: Callable[..., Any], specs: Sequence[Any]) -> tuple[bytes, list[str]]:
    """Returns the serialized model, and the names in it of the function's arguments."""
    require_package("tf2onnx", "tensorflow")
    with exporting("tf2onnx", "tensorflow"):
        import onnx
        import tf2onnx

        concrete = tf.function(function).get_concrete_function(*specs)
        names = [tensor.name for tensor in concrete.inputs[: len(specs)]]
        graph, tables = _without_captures(concrete)
        model, _ = tf2onnx.convert.from_graph_def(
            graph,
            input_names=names,
            output_names=[tensor.name for tensor in concrete.outputs],
            opset=_OPSET,
            extra_opset=[onnx.helper.make_opsetid("ai.onnx.ml", 2)],
            custom_op_handlers={
                _LOOKUP: (partial(_lookup, tables), []),
                "Erfc": (_erfc, []),
                "Bucketize": (_keep, []),
                "StringToHashBucketFast": (_keep, []),
            },
        )
    return model.SerializeToString(), names


def _without_captures(concrete: Any) -> tuple[Any, dict[str, dict[str, Any]]]:
    """Returns a GraphDef with constants and named tables for what the function captured.

    Also returns each table's content, as the attributes of a `LabelEncoder`.
    """
    graph, tables = concrete.graph.as_graph_def(), {}
    if any(node.op in ("ReadVariableOp", "ResourceGather") for node in graph.node):
        raise ValueError("it reads a variable that Keras does not save; make that with add_weight")
    nodes = {node.name: node for node in graph.node}
    for value, placeholder in concrete.graph.captures:
        node = nodes[placeholder.op.name]
        node.ClearField("attr")
        if value.dtype != tf.resource:
            node.op, node.attr["dtype"].type = "Const", value.dtype.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
            continue
        kind = next((op.get_attr("Tin") for op in placeholder.consumers() if op.type == _LOOKUP), None)
        if kind is None:
            raise ValueError("it uses a resource other than a plain vocabulary")
        words, ids = tf.raw_ops.LookupTableExportV2(table_handle=value, Tkeys=kind, Tvalues=tf.int64)
        order = ids.numpy().argsort()
        tables[node.name] = {
            "keys_strings" if kind == tf.string else "keys_int64s": words.numpy()[order].tolist(),
            "values_int64s": ids.numpy()[order].tolist(),
        }
        node.op, node.attr["shared_name"].s = "HashTableV2", node.name.encode()
        node.attr["key_dtype"].type = kind.as_datatype_enum
        node.attr["value_dtype"].type = tf.int64.as_datatype_enum
    return graph, tables


def _lookup(tables: dict[str, dict[str, Any]], graph: Any, node: Any, *_: Any) -> None:
    """Rewrites a lookup as a `LabelEncoder`, which takes integers as well as words."""
    table, _, default = node.inputs
    node.type, node.domain = "LabelEncoder", "ai.onnx.ml"
    node.set_attr("default_int64", default.get_tensor_value())
    for name, values in tables[table.get_attr_value("shared_name").decode()].items():
        node.set_attr(name, values)
    graph.replace_inputs(node, [node.input[1]])


def _erfc(graph: Any, node: Any, *_: Any) -> None:
    """Rewrites the function that Keras's GELU uses, and that ONNX lacks, as 1 - erf."""
    one = graph.make_const(f"{node.name}/one", np.ones((), np.float32)).output[0]
    inputs = [graph.make_node("CastLike", [one, node.input[0]]), graph.make_node("Erf", [node.input[0]])]
    node.type = "Sub"
    graph.replace_inputs(node, [each.output[0] for each in inputs])


def _keep(graph: Any, node: Any, *_: Any) -> None:
    """Keeps the node as it is: ONNX has no such operator, and the importer runs it itself."""
    node.domain = _OTHER_DOMAIN
