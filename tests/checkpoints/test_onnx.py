"""ONNX files as checkpoints, with the `onnx` package as the oracle."""

import shutil

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tb_featimp import limits
from tb_featimp.checkpoints.discovery import OUR_FAULT
from tests.checkpoints.reading import assert_same, find, only_problem, open_only, steps, streamed
from tests.fuzzing import mutations
from tests.torch_graphs import TAILS, Tabular, export, traced

KERNEL = np.random.default_rng(0).normal(size=(300, 4)).astype("float32")


def save(path, *tensors, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, scores = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, w]) for n, w in (("x", 300), ("y", 4))
    )
    weights = [numpy_helper.from_array(KERNEL, "w"), *tensors]
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [rows], [scores], weights)
    onnx.save(helper.make_model(graph), path, **options)


def point_to(path, location):
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == "location").value = location
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", ml_dtypes.bfloat16, "int8"])
def test_every_type_in_either_storage(tmp_path, dtype, raw):
    values = (10 * KERNEL[:5]).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("t", kind, values.shape, values.tobytes() if raw else values, raw)
    save(tmp_path / "model.onnx", tensor, numpy_helper.from_array(np.array([1, 2]), "axes"))
    with open_only(tmp_path) as reader:
        assert list(reader.tensors) == ["w", "t"]
        assert_same(reader.read("t"), values)


@pytest.mark.parametrize(
    "options",
    [{}, {"location": "model.onnx.data"}, {"location": "weights.bin"}, {"all_tensors_to_one_file": False}],
)
def test_tables_stream_from_the_file_or_from_beside_it(tmp_path, options):
    save(tmp_path / "run" / "model.onnx", save_as_external_data=bool(options), **options)
    with open_only(tmp_path) as reader:
        assert_same(streamed(reader, "w", [7, 200]), KERNEL)
        assert_same(reader.gather("w", np.array([9, 0, 9])), KERNEL[[9, 0, 9]])
        assert len(reader.record("onnx_model")) < 200


def test_numbered_files_are_one_model(tmp_path):
    for epoch in (2, 10):
        save(tmp_path / f"model_epoch_{epoch}.onnx")
    assert list(steps(tmp_path).values()) == [[2, 10]]


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
def test_data_outside_the_logdir_is_not_read(tmp_path, way):
    logdir = tmp_path / "logs"
    save(logdir / "model.onnx", save_as_external_data=True, location="data.bin")
    shutil.move(logdir / "data.bin", tmp_path)
    if way == "link":
        (logdir / "data.bin").symlink_to(tmp_path / "data.bin")
    else:
        point_to(logdir / "model.onnx", "../data.bin" if way == "up" else str(tmp_path / "data.bin"))
    assert "outside the logdir" in only_problem(logdir).message


def test_missing_and_short_files_are_named(tmp_path):
    save(tmp_path / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    (tmp_path / "model.onnx.data").write_bytes(KERNEL.tobytes()[:100])
    assert "model.onnx.data is cut short" in only_problem(tmp_path).message
    (tmp_path / "model.onnx.data").unlink()
    assert "model.onnx.data" in only_problem(tmp_path).message
    save(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:2000])
    assert "model.onnx is cut short" in only_problem(tmp_path).message


def test_a_file_with_no_weights_is_named_as_such(tmp_path):
    export(Tabular(), tmp_path / "model.onnx", export_params=False)
    assert "holds no network's weights" in only_problem(tmp_path).message


def test_too_many_nodes(tmp_path, monkeypatch):
    export(Tabular(), tmp_path / "model.onnx")
    monkeypatch.setattr(limits, "MAX_GRAPH_NODES", 3)
    assert "over 3 nodes" in only_problem(tmp_path).message


@pytest.mark.timeout(0)
def test_fuzzed_files_give_named_errors_or_a_description(tmp_path):
    path, described = tmp_path / "model.onnx", 0
    export(Tabular(lambda self, x: sum(tail(self, x) for tail in TAILS.values())), path)
    for what, damaged in mutations(path.read_bytes(), 150):
        path.write_bytes(damaged)
        found = find(tmp_path)
        assert not [problem for problem in found.problems if OUR_FAULT in problem.message], what
        if found.series:
            described += 1
            assert not [note for note in traced(tmp_path).notes if "This is a bug" in note], what
    assert described
