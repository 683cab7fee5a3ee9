"""An altered or outsized graph gives a trace or a named error, and soon."""

import contextlib
import random

import numpy as np
import pytest
from tensorboard.compat.proto import meta_graph_pb2, types_pb2

from tb_featimp.errors import FeatimpError, LimitError, UnreadableError
from tb_featimp.importers.describe import describe
from tb_featimp.importers.graphdef import graph as flat_graph
from tb_featimp.importers.graphdef import trace_graph
from tb_featimp.importers.graphdef.handlers import HANDLERS, folding
from tb_featimp.importers.trace import Sources
from tb_featimp.network.layout import derive_features
from tests.fuzzing import mutations, runs
from tests.graph_fixtures import open_newest, unpack
from tests.memory import MemoryReader

FUZZED = ["sequence_mask", "recommender", "training_flags", "string_handle", "subclassed", "dense_features"]
EXTREMES = [-(2**31), -2, -1, 0, 1, 2, 3, 1000, 2**31 - 1]


class GraphReader(MemoryReader):
    def __init__(self, graph, tensors=None):
        super().__init__({"w": np.ones((2, 1), "float32")})
        self.graph, self.tensors = graph, tensors or self.tensors

    def record(self, name):
        return self.graph if name == "meta_graph" else None


def traced(graph, tensors=None):
    sources = Sources(GraphReader(graph, tensors))
    trace = trace_graph(sources)
    return trace and trace.network and derive_features(trace.network, sources.shapes)[0]


def alter(meta, rng):
    """One change that leaves the message well-formed, so that it reaches the tracer."""
    lists = [meta.graph_def.node, *(function.node_def for function in meta.graph_def.library.function)]
    nodes = rng.choices(lists, [len(each) for each in lists])[0]
    node, other = rng.choice(nodes), rng.choice(nodes)
    kind = rng.choice(["type", "input", "drop input", "attribute", "drop attribute", "number", "shape"])
    if kind == "type":
        node.op = rng.choice([other.op, rng.choice(sorted(HANDLERS))])
    elif kind == "input" and node.input and other.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(other.input)
    elif kind == "drop input" and node.input:
        del node.input[rng.randrange(len(node.input))]
    elif kind == "attribute" and node.attr and other.attr:
        node.attr[rng.choice(sorted(node.attr))].CopyFrom(other.attr[rng.choice(sorted(other.attr))])
    elif kind == "drop attribute" and node.attr:
        del node.attr[rng.choice(sorted(node.attr))]
    elif kind == "number":
        alter_number(node, rng.choice(EXTREMES))
    elif kind == "shape" and node.op in ("Const", "Placeholder"):
        shape = node.attr["value"].tensor.tensor_shape if node.op == "Const" else node.attr["shape"].shape
        shape.dim.add(size=rng.choice(EXTREMES))


def alter_number(node, number):
    for value in node.attr.values():
        if value.HasField("i"):
            value.i = number
        elif value.HasField("tensor"):
            value.tensor.tensor_content = b""
            value.tensor.int_val[:] = value.tensor.int64_val[:] = [number]


@pytest.fixture(params=FUZZED)
def original(request, tmp_path):
    with open_newest(unpack(request.param, tmp_path).logdir) as reader:
        return reader.record("meta_graph"), dict(reader.tensors)


def test_fuzzed_operations_give_a_trace_or_a_named_error(original):
    graph, tensors = original
    for run in range(runs(12)):
        meta, rng = meta_graph_pb2.MetaGraphDef.FromString(graph), random.Random(run)
        for _ in range(rng.choice((2, 8, 32))):
            alter(meta, rng)
        with contextlib.suppress(FeatimpError):
            features = traced(meta.SerializeToString(), tensors)
            assert_rows_lie_in_their_kernels(features, tensors)


def test_fuzzed_bytes_give_a_trace_or_a_named_error(original):
    graph, tensors = original
    for _, damaged in mutations(graph, 12):
        with contextlib.suppress(FeatimpError):
            assert_rows_lie_in_their_kernels(traced(damaged, tensors), tensors)


def assert_rows_lie_in_their_kernels(features, tensors):
    for part in (part for feature in features or () for part in feature.parts if part.kernel in tensors):
        assert 0 <= part.rows[0] < part.rows[1] <= tensors[part.kernel].shape[0]


class Drawing:
    """A graph of x @ w, with more operations to go between x and the product."""

    def __init__(self):
        self.meta = meta_graph_pb2.MetaGraphDef()
        self.meta.graph_def.versions.producer = 100
        for name, op, shape in (("x", "Placeholder", (-1, 2)), ("w", "VariableV2", (2, 1))):
            node = self.add(name, op)
            node.attr["dtype"].type = types_pb2.DT_FLOAT
            for size in shape:
                node.attr["shape"].shape.dim.add(size=size)

    def add(self, name, op, *inputs):
        return self.meta.graph_def.node.add(name=name, op=op, input=inputs)

    def integers(self, name, *values, scalar=False):
        tensor = self.add(name, "Const").attr["value"].tensor
        tensor.dtype, tensor.int_val[:] = types_pb2.DT_INT32, values
        if not scalar:
            tensor.tensor_shape.dim.add(size=len(values))

    def function(self, name, *callees):
        function = self.meta.graph_def.library.function.add()
        function.signature.name, last = name, "a"
        function.signature.input_arg.add(name="a")
        function.signature.output_arg.add(name="b")
        for i, callee in enumerate(callees):
            function.node_def.add(name=f"call{i}", op=callee, input=[last])
            last = f"call{i}:b:0"
        function.ret["b"] = last

    def features(self, last):
        self.add("product", "MatMul", last, "w")
        return traced(self.meta.SerializeToString())


def test_a_chain_far_deeper_than_the_python_stack_is_traced():
    drawing, last = Drawing(), "x"
    for i in range(5000):
        last = drawing.add(f"step{i}", "Tanh", last).name
    assert [feature.parts[0].rows for feature in drawing.features(last)] == [(0, 1), (1, 2)]


def test_a_bug_in_a_handler_is_not_taken_for_an_unsupported_operation(monkeypatch):
    monkeypatch.setitem(HANDLERS, "Tanh", [lambda t, op, x: x.no_such_attribute])
    drawing = Drawing()
    drawing.add("product", "MatMul", drawing.add("tanh", "Tanh", "x").name, "w")
    description = describe(GraphReader(drawing.meta.SerializeToString()))
    assert list(description.variables) == ["w"]
    assert "tb-featimp failed unexpectedly (AttributeError" in description.notes[0]


def test_a_cycle_is_named():
    drawing = Drawing()
    drawing.add("loop", "Add", "x", "loop")
    with pytest.raises(UnreadableError, match="'loop' depends on itself"):
        drawing.features("loop")


def test_a_function_that_calls_itself_is_refused():
    drawing = Drawing()
    drawing.function("f", "f")
    with pytest.raises(LimitError, match="nested"):
        drawing.features(drawing.add("call", "f", "x").name)


def test_functions_that_double_at_every_level_are_refused(monkeypatch):
    monkeypatch.setattr(flat_graph, "MAX_GRAPH_NODES", 20_000)
    drawing = Drawing()
    drawing.function("f0")
    for level in range(1, 50):
        drawing.function(f"f{level}", f"f{level - 1}", f"f{level - 1}")
    with pytest.raises(LimitError, match="more than 20,000 operations"):
        drawing.features(drawing.add("call", "f49", "x").name)


@pytest.mark.parametrize("op", ["Fill", "Tile", "Range"])
def test_a_huge_constant_is_not_computed(op):
    drawing = Drawing()
    drawing.integers("one", 1, scalar=op == "Range")
    drawing.integers("many", 2**31 - 1, scalar=op == "Range")
    inputs = {"Fill": ("many", "one"), "Tile": ("one", "many"), "Range": ("one", "many", "one")}
    drawing.add("huge", op, *inputs[op])
    features = drawing.features(drawing.add("sum", "Add", "x", "huge").name)
    assert [feature.parts[0].rows for feature in features] == [None, None]


def test_many_large_constants_are_refused(monkeypatch):
    monkeypatch.setattr(folding, "MAX_FOLDED_VALUES", 100_000)
    drawing = Drawing()
    drawing.integers("one", 1)
    drawing.integers("many", 4_000)
    names = [drawing.add(f"tile{i}", "Tile", "one", "many").name for i in range(40)]
    with pytest.raises(LimitError, match="from its constants"):
        drawing.features(drawing.add("sum", "AddN", "x", *names).name)


def test_a_variable_of_another_shape_than_the_checkpoint_holds_is_named():
    drawing = Drawing()
    drawing.meta.graph_def.node[1].attr["shape"].shape.dim[1].size = 3
    with pytest.raises(UnreadableError, match="'w'"):
        drawing.features("x")
