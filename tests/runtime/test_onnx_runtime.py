"""A graph from a logdir may only compute, and cannot take its caller down."""

import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tb_featimp
from tb_featimp.errors import CannotRunError
from tb_featimp.network.ops import Opaque
from tb_featimp.network.ops.base import NO_WEIGHTS
from tb_featimp.runtime import backends, onnx
from tb_featimp.runtime.worker.client import Worker
from tests.torch_graphs import attending, export

ROWS = np.array([[1, 2], [3, 4]], np.float32)


def info(name, kind=TensorProto.FLOAT, shape=None):
    return helper.make_tensor_value_info(name, kind, shape)


def opaque(*nodes, **constants):
    tensors = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "g", [info("x", shape=[None, 2])], [info("y")], tensors)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    return Opaque("onnx", nodes[-1].op_type, model.SerializeToString())


def in_a_branch(node):
    branch = helper.make_graph([node], "branch", [], [info("z")])
    return opaque(helper.make_node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch), yes=True)


RUNNING_SUM = opaque(helper.make_node("CumSum", ["x", "axis"], ["y"]), axis=1)


def test_a_standard_operator_runs_in_a_branch():
    op = in_a_branch(helper.make_node("Neg", ["x"], ["z"]))
    assert backends.run_opaque(op, [ROWS], NO_WEIGHTS).tolist() == (-ROWS).tolist()


def test_other_domains_are_refused_at_any_depth():
    op = in_a_branch(helper.make_node("Gelu", ["x"], ["z"], domain="com.microsoft"))
    with pytest.raises(CannotRunError, match=r"com\.microsoft::Gelu, which is not a standard"):
        backends.run_opaque(op, [ROWS], NO_WEIGHTS)


def test_a_constant_cannot_name_a_file(tmp_path):
    (tmp_path / "values").write_bytes(ROWS.tobytes())
    tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[2, 2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=str(tmp_path / "values"))
    with pytest.raises(CannotRunError, match="reads a file"):
        backends.run_opaque(
            in_a_branch(helper.make_node("Constant", [], ["z"], value=tensor)), [ROWS], NO_WEIGHTS
        )


def test_an_endless_loop_is_stopped_and_the_next_graph_runs():
    states = [info("go", TensorProto.BOOL, []), info("value")]
    steps = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Neg", ["value"], ["next"])]
    outputs = [info("on", TensorProto.BOOL, []), info("next")]
    body = helper.make_graph(steps, "body", [info("i", TensorProto.INT64, []), *states], outputs)
    worker = Worker(seconds=1, program=onnx.PROGRAM)
    with pytest.raises(CannotRunError, match="ONNX Runtime was stopped after 1 s"):
        worker.run(
            opaque(helper.make_node("Loop", ["", "yes", "x"], ["y"], body=body), yes=True), [ROWS], NO_WEIGHTS
        )
    worker.seconds = 60
    assert worker.run(RUNNING_SUM, [ROWS], NO_WEIGHTS).tolist() == [[1, 3], [3, 7]]
    worker.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
def test_a_graph_that_asks_for_a_terabyte_fails_alone():
    greedy = opaque(helper.make_node("Tile", ["x", "times"], ["y"]), times=[1, 1 << 36])
    with pytest.raises(CannotRunError, match="Tile"):
        backends.run_opaque(greedy, [ROWS], NO_WEIGHTS)
    assert backends.run_opaque(RUNNING_SUM, [ROWS], NO_WEIGHTS).tolist() == [[1, 3], [3, 7]]


def test_without_onnx_runtime_the_first_layer_is_scored_and_the_extra_is_named(tmp_path, monkeypatch):
    export(attending(), tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (model,) = tb_featimp.report(tmp_path).models
    assert {feature.trust for feature in model.features} == {"low"}
    assert any("pip install 'tb-featimp[onnx]'" in note for note in model.notes)
