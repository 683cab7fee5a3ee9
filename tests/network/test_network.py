import numpy as np
import pytest

from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder
from tb_featimp.network.graph import Output
from tb_featimp.network.layout import derive_features
from tb_featimp.runtime.incremental import IncrementalEvaluation
from tb_featimp.runtime.weights import CheckpointWeights
from tests.memory import MemoryReader

SHAPES = {"table": (4, 2), "kernel": (7, 5), "bias": (5,), "top": (5, 1), "wide": (10, 1)}


@pytest.fixture
def reader():
    rng = np.random.default_rng(0)
    return MemoryReader({key: rng.normal(size=shape).astype("float32") for key, shape in SHAPES.items()})


@pytest.fixture
def network():
    """Wide and deep: z, then a's buckets, then m's embedding, then a itself; a crossed with m is wide."""
    net = NetworkBuilder(SHAPES)
    z, a = (net.column(ops.Input(name, "float"), (1,)) for name in "za")
    m = net.column(ops.Input("m", "string"), (None,))
    buckets = net.add(ops.Bucketize((3, 6)), a)
    words = net.add(ops.Lookup({"x": 0, "y": 1}, unknown=range(2, 4)), m)
    pieces = z, net.add(ops.OneHot(3, "count"), buckets), net.add(ops.Embed("table", "mean"), words), a
    scaled = net.add(ops.Combine("multiply"), net.add(ops.Concat(), *pieces), net.constant(np.arange(1.0, 8)))
    deep = net.add(ops.Dense("top"), net.add(ops.Apply("relu"), net.add(ops.Dense("kernel", "bias"), scaled)))
    wide = net.add(ops.Embed("wide", "sum"), net.add(ops.Cross(10), m, buckets))
    return net.finish([Output("y", net.add(ops.Apply("sigmoid"), net.add(ops.Combine("add"), deep, wide)))])


def test_rows_follow_the_graph_and_not_the_names(network):
    features, warnings = derive_features(network, SHAPES)
    assert {f.name: [(p.kind, p.rows, p.table) for p in f.parts] for f in features} == {
        "z": [("numeric", (0, 1), None)],
        "a": [("bucketized", (1, 4), None), ("numeric", (6, 7), None)],
        "m": [("embedding", (4, 6), "table")],
        "a_X_m": [("crossed", None, "wide")],
    }
    assert not warnings


def test_buckets_and_words_are_labelled_and_crosses_are_not(network):
    labels = {f.name: f.parts[0].labels for f in derive_features(network, SHAPES)[0]}
    assert labels["a"] == {0: "< 3", 1: "3 to < 6", 2: "≥ 6"}
    assert labels["m"] == {0: "x", 1: "y", 2: "(unknown 1)", 3: "(unknown 2)"}
    assert labels["a_X_m"] == {}


def test_a_vocabulary_of_another_size_gives_a_warning_and_no_labels(network):
    features, warnings = derive_features(network, {**SHAPES, "table": (9, 2)})
    assert next(f for f in features if f.name == "m").parts[0].labels == {}
    assert "m has 4 ids but 9 rows" in warnings[0]


def test_the_final_sigmoid_becomes_the_link(network):
    assert network.outputs[0].link == "sigmoid"
    assert network.nodes[network.outputs[0].node].op == ops.Combine("add")


def test_a_kernel_of_the_wrong_height_is_refused():
    net = NetworkBuilder(SHAPES)
    with pytest.raises(MismatchError, match="Dense does not fit"):
        net.add(ops.Dense("kernel"), net.matrix("x", "float", (3,)))


@pytest.mark.parametrize("column", ["z", "a", "m"])
def test_recomputing_a_change_equals_a_fresh_run(network, reader, column):
    rng = np.random.default_rng(1)
    feeds = {network.inputs[name]: rng.uniform(0, 9, (50, 1)).astype("float32") for name in "za"}
    feeds[network.inputs["m"]] = rng.choice(np.array(["x", "y", "other", None], object), (50, 3))
    weights, node = CheckpointWeights(reader), network.inputs[column]
    change = {node: feeds[node][::-1]}
    base = IncrementalEvaluation(network, weights, feeds)
    fresh = IncrementalEvaluation(network, weights, feeds | change).output
    assert not np.allclose(fresh, base.output)
    np.testing.assert_allclose(base.with_changes(change), fresh, atol=1e-4)
