import numpy as np
import pytest

from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.runtime import weights as weights_module
from tb_featimp.runtime.incremental import IncrementalEvaluation
from tb_featimp.runtime.weights import CheckpointWeights
from tests.attribution.models import build, numbers
from tests.memory import MemoryReader


def tangle(net):
    """Nested concatenations, a gate by row, a skip around a relu, and a column that enters twice."""
    pair, gate = numbers(net, "ab"), numbers(net, "g")
    inner = net.add(ops.Concat(), pair, net.add(ops.Apply("tanh"), pair), net.constant([2.0]))
    scaled = net.add(ops.Combine("multiply"), inner, net.constant(np.arange(1.0, 6)), gate)
    first = net.add(ops.Dense("k0"), scaled)
    skipped = net.add(ops.Combine("add"), net.add(ops.Apply("relu"), first), first)
    second = net.add(ops.Apply("relu"), net.add(ops.Dense("k1"), skipped))
    return net.add(ops.Concat(), second, numbers(net, "c"), gate)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("versions", [1, 3])
@pytest.mark.parametrize("columns", ["a", "ab", "g", "ag", "c"])
def test_versions_of_a_batch_equal_fresh_runs_and_leave_the_base_alone(rows, versions, columns):
    rng = np.random.default_rng(0)
    model = build(tangle, k0=rng.normal(size=(5, 4)), k1=rng.normal(size=(4, 3)))
    network = model.description.network
    feeds = {i: rng.normal(size=(rows, 1)).astype("float32") for i in network.inputs.values()}
    changes = {
        network.inputs[name]: rng.normal(size=(rows * versions, 1)).astype("float32") for name in columns
    }
    base = IncrementalEvaluation(network, model.weights, feeds)
    before = {i: value.copy() for i, value in base.values.items()}
    fresh = Evaluation(
        network, model.weights, {i: np.tile(v, (versions, 1)) for i, v in feeds.items()} | changes
    )
    np.testing.assert_allclose(base.with_changes(changes), fresh.output, atol=1e-4)
    np.testing.assert_equal(base.values, before)


def test_a_large_table_gives_its_rows_without_being_loaded(monkeypatch):
    monkeypatch.setattr(weights_module, "_SMALL_TABLE_VALUES", 4)
    reader = MemoryReader({"table": np.arange(10.0).reshape(5, 2)})
    monkeypatch.setattr(reader, "read", None)
    assert CheckpointWeights(reader).gather("table", np.array([4, 0, 4])).tolist() == [[8, 9], [0, 1], [8, 9]]
