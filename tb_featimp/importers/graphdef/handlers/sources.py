"""Constants, variables and the model's inputs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tb_featimp.importers.errors import MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.constants import (
    MAX_LISTED,
    known,
    scalar,
)
from tb_featimp.importers.graphdef.graph import Operation, Tensor, in_position, reach
from tb_featimp.importers.graphdef.handlers.arithmetic import FUNCTIONS, OPERATORS
from tb_featimp.importers.graphdef.interpreter import Interpreter, Result
from tb_featimp.importers.graphdef.protos import BOOL, STRING, array_of, kind_of, shape_of
from tb_featimp.importers.graphdef.values import BATCH, LENGTH, GraphValue, Known, Positions, Traced, Unknown
from tb_featimp.importers.graphdef.variables import VARIABLES, initializer
from tb_featimp.network import ops

_KEEP_WIDTH = {
    *FUNCTIONS,
    *OPERATORS,
    "Cast",
    "Identity",
    "Switch",
    "Merge",
    "_Component",
    "_Batch",
    "_Unbatch",
}
_MOST_ROWS, _MOST_CELLS = 10_000, 2000  # As for a recording.
_NOT_TRAINING = Known(np.array(False))


def constant(t: Interpreter, op: Operation) -> Result:
    return Known(
        np.array(t.assets[op.name], object) if op.name in t.assets else array_of(op.required("value"))
    )


def variable(t: Interpreter, op: Operation) -> Result:
    if op.attr("dtype") == BOOL:
        return _NOT_TRAINING
    if op in t.weights:
        return t.weights[op]
    # One that is not saved keeps its initial value, as a SavedModel's asset paths do.
    first = initializer(t.graph, op)
    return t.evaluate(first) if first and op.attr("dtype") == STRING else Unknown()


def placeholder(t: Interpreter, op: Operation, default: GraphValue | None = None) -> Result:
    if op.name in t.assets:
        return Known(np.array(t.assets[op.name], object))
    if op in t.weights:
        return t.weights[op]
    if op in t.settings:
        return _NOT_TRAINING if op.attr("dtype") == BOOL else default or Unknown()
    if isinstance(default, Traced):
        return default
    if sparse := _sparse_placeholder(t, op):
        return sparse
    shape = shape_of(op.attr("shape"))
    return _column(t, Tensor(op), op.attr("dtype"), shape or None, False)


def source(t: Interpreter, op: Operation, default: GraphValue | None = None) -> Result:
    shape = shape_of(op.attr("shape"))
    return _column(t, Tensor(op), op.attr("dtype"), shape, op.single or shape == (), default)


def decode_csv(t: Interpreter, op: Operation, lines: GraphValue, *defaults: GraphValue) -> Result:
    shape = Tensor(op).shape
    single = shape == () or (shape is None and op.single) or (isinstance(lines, Traced) and not lines.lead)
    if shape is None and isinstance(lines, Traced):
        shape = tuple(size if isinstance(size, int) else None for size in t.shape(lines))
    shape = shape or (() if single else (None,))
    return [
        _column(t, Tensor(op, i), data_type, shape, single, default)
        for i, (data_type, default) in enumerate(_by_column(op.required("OUT_TYPE"), defaults))
    ]


def python_loader(t: Interpreter, op: Operation, *inputs: GraphValue) -> Result:
    """Handles a Python function in a dataset that makes several columns of one line, file name or index."""
    types = op.attr("Tout", [])
    if not op.depth or len(types) < 2 or sum(isinstance(value, Traced) for value in inputs) != 1:
        return None
    t.notes.append("A Python function loads the rows, so the inputs are the values that it returns.")
    return [_column(t, Tensor(op, i), each, Tensor(op, i).shape, op.single) for i, each in enumerate(types)]


def parse_example(t: Interpreter, op: Operation, serialized: GraphValue, *inputs: GraphValue) -> Result:
    sparse, dense, defaults = _example_keys(op, inputs)
    lead = 0 if op.single or (isinstance(serialized, Traced) and not serialized.lead) else 1
    if (
        op.type != "ParseSingleExample"
        and isinstance(serialized, Traced)
        and not lead
        and t.shape(serialized)
    ):
        raise UnsupportedError
    lists = [
        _named(t, key, data_type, (None,))
        for key, data_type in _by_column(sparse, op.attr("sparse_types", []))
    ]
    results: list[GraphValue] = [Positions()] * len(sparse)
    results += [Traced(node, 2 * lead, node) for node in lists]
    results += [Known(np.array([BATCH, LENGTH][1 - lead :], object))] * len(sparse)
    fields = _by_column(dense, op.attr("Tdense", []), op.attr("dense_shapes", []), defaults)
    for key, data_type, declared, default in fields:
        shape = shape_of(declared) or ()
        node = _named(t, key, data_type, shape, None if None in shape else _default(default))
        results.append(_dense(t, node, shape, lead, _default(default)))
    return results


def batch(t: Interpreter, op: Operation, example: GraphValue, padding: GraphValue | None = None) -> Result:
    rows = t.traced(example)
    if rows.lead:
        raise UnsupportedError
    if None not in (t.node(rows).shape or ()):
        return replace(rows, lead=1)
    entries = t.entries(rows).node
    return _dense(t, entries, t.node(rows).shape or (), 1, _default(padding))


def unbatch(t: Interpreter, op: Operation, examples: GraphValue) -> Result:
    return replace(examples, lead=0) if isinstance(examples, Traced) and examples.lead == 1 else None


def _by_column(*lists: Sequence[Any]) -> list[tuple[Any, ...]]:
    if len({len(each) for each in lists}) > 1:
        raise MalformedError("a parser's keys, types and defaults differ in number")
    return list(zip(*lists, strict=True))


def _example_keys(
    op: Operation, inputs: tuple[GraphValue, ...]
) -> tuple[list[str], list[str], tuple[GraphValue, ...]]:
    """Returns the sparse keys, dense keys and dense defaults, which each version passes its own way."""
    if op.type == "ParseSingleExample":
        return op.attr("sparse_keys", []), op.attr("dense_keys", []), inputs
    if op.type == "ParseExampleV2":
        lists = [known(keys).ravel().tolist() for keys in inputs[1:3]]
        if len(lists) < 2 or not all(isinstance(key, str) for keys in lists for key in keys):
            raise MalformedError("a parser's keys are not text")
        return lists[0], lists[1], inputs[4:]
    sparse, dense = op.attr("Nsparse", 0), op.attr("Ndense", 0)
    keys = [scalar(key, str) for key in inputs[1 : 1 + sparse + dense]]
    return keys[:sparse], keys[sparse:], inputs[1 + sparse + dense :]


def _column(
    t: Interpreter,
    origin: Tensor,
    data_type: int,
    shape: ops.Shape | None,
    single: bool,
    default: GraphValue | None = None,
) -> Traced:
    """Adds an input whose name has yet to be found. `shape` is the tensor's."""
    if shape and not single and shape[0]:
        t.batch_sizes.add(shape[0])
    row = None if shape is None else shape[0 if single else 1 :]
    if row is None or (row == (None,) and kind_of(data_type) == "float"):
        row = _implied_shape(t, origin) or row or ()
    name = f"\0{len(t.columns)}"
    t.columns[name] = origin
    column = _named(t, name, data_type, row, _default(default), _held_distributions(origin.op))
    return _dense(t, column, row, 0 if single else 1, None)


def _held_distributions(source: Operation) -> tuple[ops.Marginal, ...]:
    """Returns how each value of a row is distributed, for an input that was a constant of all the rows.

    The optimizer's state is no guide there: every step sees all rows, so its gradients have no noise.
    """
    if "value" not in source.attrs:
        return ()
    values = array_of(source.required("value"))
    cells = values.reshape(len(values), -1)[:: math.ceil(len(values) / _MOST_ROWS)].T
    counted = (np.unique(cell, return_counts=True) for cell in cells if len(cells) <= _MOST_CELLS)
    return tuple(ops.Marginal(tuple(own.tolist()), tuple(counts.tolist())) for own, counts in counted)


def _named(
    t: Interpreter,
    name: str,
    data_type: int,
    shape: ops.Shape,
    default: Any = None,
    recorded: tuple[ops.Marginal, ...] = (),
) -> int:
    kind = kind_of(data_type)
    if kind is None:
        raise UnsupportedError
    return t.builder.column(ops.Input(name, kind, default=default, recorded=recorded), shape or (1,))


def _dense(t: Interpreter, node: int, shape: ops.Shape, lead: int, padding: Any) -> Traced:
    """Returns a dense input, which holds a real value, by default zero, where a list has ended."""
    if None not in shape:
        return Traced(t.emit(ops.Reshape(tuple(size or 0 for size in shape)), node), lead)
    if padding is None:
        padding = "" if t.builder.nodes[node].dtype == "string" else 0
    return Traced(t.emit(ops.Fill(padding), node), lead, node)


def _default(value: GraphValue | None) -> Any:
    if not isinstance(value, Known) or not 0 < value.value.size < MAX_LISTED:
        return None
    first, *others = value.value.ravel().tolist()
    return first if all(other == first for other in others) else None


def _implied_shape(t: Interpreter, origin: Tensor) -> ops.Shape | None:
    """Returns the shape of a row that the graph leaves open, from the kernel or reshape that it meets."""
    consumers = t.graph.consumers
    near = reach(t.graph.users(origin), lambda op: consumers[op] if op.type in _KEEP_WIDTH else ())
    for op in in_position(near):
        if "MatMul" in op.type and (weight := t.weights.get(op.input(1).origin.op)):
            return t.shapes[weight.key][1:2] if op.attr("transpose_b") else t.shapes[weight.key][:1]
        shape = Tensor(op).shape if op.type == "Reshape" else None
        if shape and None not in shape[1:] and (width := math.prod(size or 1 for size in shape[1:])) > 1:
            return (width,)
    return None


def _sparse_placeholder(t: Interpreter, op: Operation) -> GraphValue | None:
    """Traces one of the three placeholders that `tf.sparse_placeholder` makes, told apart by name."""
    scope, _, part = op.name.rpartition("/")
    if part not in ("indices", "values", "shape"):
        return None
    if f"{scope}/indices" not in {other.name for other in t.graph.of_type("Placeholder")}:
        return None
    if part == "values":
        node = _named(t, scope, op.attr("dtype"), (None,))
        return Traced(node, 2, node)
    return Positions() if part == "indices" else Known(np.array([BATCH, LENGTH], object))


HANDLERS = (
    (["Const"], constant),
    (VARIABLES, variable),
    (["Placeholder", "PlaceholderV2", "PlaceholderWithDefault"], placeholder),
    (["_Source"], source),
    (["DecodeCSV"], decode_csv),
    (["PyFunc", "PyFuncStateless", "EagerPyFunc"], python_loader),
    (["ParseExample", "ParseExampleV2", "ParseSingleExample"], parse_example),
    (["_Batch"], batch),
    (["_Unbatch"], unbatch),
)
