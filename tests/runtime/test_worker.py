import json
import threading
from unittest.mock import Mock

import numpy as np
import pytest

import tb_featimp
from tb_featimp.attribution.methods import rank
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.runtime.worker import check_recipe, client, run_opaque
from tb_featimp.runtime.worker.client import Worker
from tests.attribution.models import build, by_name, normal_columns, numbers
from tests.worked import Model


def graph_op(name, compute, dtype="float32"):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.identity(compute(tf, tf.compat.v1.placeholder(dtype, name="input_0")), "output")
    return ops.Opaque("tensorflow", name, graph.as_graph_def().SerializeToString())


def layer_op(layer, variables=()):
    import keras

    config = keras.saving.serialize_keras_object(layer)
    return ops.Opaque("keras", config["class_name"], json.dumps(config).encode(), variables)


def around(op, **arrays):
    return build(lambda net: net.opaque(op, [numbers(net, "ab")], None), **arrays)


def test_a_graph_op_is_predicted_and_measured():
    model = around(graph_op("Cumsum", lambda tf, x: tf.cumsum(x, axis=1)))
    assert model.predict({"a": [1], "b": [2]}).outputs == ((1, 3),)
    found = by_name(model.measure(normal_columns("ab")))
    assert (found["a"].output_shift, found["b"].output_shift) == pytest.approx((2**0.5, 1), rel=0.06)


def estimated(op, hidden):
    """Ranks a model of two numbers, in which an operation comes after the first layer or before it."""
    model = Model({"first": [[1, 0], [0, 1]], "last": [[0], [1]] if hidden else [[2], [1]]})
    columns = model.number("a"), model.number("b")
    given = model.dense("first", *columns) if hidden else model.add(ops.Concat(), *columns)
    return rank("simulation", model.subject(model.dense("last", model.opaque(op, [given], (2,)))))


@pytest.mark.parametrize(("hidden", "slopes"), [(True, (1, 1)), (False, (3, 1))])
def test_the_estimate_runs_what_measuring_can(hidden, slopes):
    ranking = estimated(graph_op("Cumsum", lambda tf, x: tf.cumsum(x, axis=1)), hidden)
    assert [score.value / 2**0.5 for score in ranking.scores] == pytest.approx(slopes, rel=0.05)
    assert ranking.stand_in is None


def test_the_estimate_runs_no_code_and_says_why(tmp_path):
    def write(tf, x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "x")]):
            return tf.identity(x)

    ranking = estimated(graph_op("Identity", write), hidden=True)
    assert ranking.stand_in.title == "Effect on the first layer"
    assert "WriteFile is refused" in ranking.notes[0]
    assert not list(tmp_path.iterdir())


def test_a_result_of_another_shape_than_was_traced_is_refused():
    ranking = estimated(graph_op("Tile", lambda tf, x: tf.tile(x, [1, 2])), hidden=True)
    assert "Tile gives rows of shape [4], where [2] was traced" in ranking.notes[0]


def test_text_reaches_tensorflow_and_comes_back_as_text():
    upper = graph_op("StringUpper", lambda tf, x: tf.strings.upper(x, "utf-8"), "string")
    assert run_opaque(upper, [np.array([["zürich"]], object)], None).tolist() == [["ZÜRICH"]]


def test_a_keras_layer_runs_with_the_checkpoints_weights():
    import keras

    layer = keras.layers.EinsumDense("ab,bc->ac", 1)
    assert around(layer_op(layer, ("k",)), k=[[10], [1]]).predict({"a": [1], "b": [2]}).outputs == (12,)
    with pytest.raises(CannotRunError, match="EinsumDense was not run"):
        around(layer_op(layer)).predict({"a": [1], "b": [2]})


def test_ops_that_touch_files_or_call_python_are_refused_by_name(tmp_path):
    target = str(tmp_path / "written")

    def write(tf, x):
        with tf.control_dependencies([tf.io.write_file(target, "x")]):
            return tf.identity(x)

    cases = [
        ("WriteFile", write),
        ("WriteFile", lambda tf, x: tf.function(lambda x: write(tf, x), autograph=False)(x)),
        ("ReadFile", lambda tf, x: tf.io.read_file(target)),
        (
            "ImmutableConst",
            lambda tf, x: tf.raw_ops.ImmutableConst(dtype=x.dtype, shape=[1], memory_region_name=target),
        ),
        ("PyFuncStateless", lambda tf, x: tf.numpy_function(abs, [x], x.dtype, stateful=False)),
        ("EagerPyFunc", lambda tf, x: tf.py_function(abs, [x], x.dtype)),
        ("RandomUniform", lambda tf, x: x + tf.random.uniform([])),
    ]
    for name, compute in cases:
        with pytest.raises(CannotRunError, match=f"{name}.* is refused"):
            around(graph_op("Identity", compute)).predict({"a": [1], "b": [2]})
    assert not list(tmp_path.iterdir())


def test_code_in_a_keras_model_is_refused_by_name(tmp_path):
    import keras

    class Mine(keras.layers.Layer):
        pass

    (tmp_path / "words.txt").write_text("a\n")
    double = keras.layers.Lambda(lambda x: 2 * x)
    cases = [
        ("Lambda", double),
        ("Lambda", keras.layers.TimeDistributed(double)),
        ("custom class Mine", Mine()),
        ("custom function", keras.layers.Activation(normal_columns)),
    ]
    for name, layer in cases:
        with pytest.raises(CannotRunError, match=name):
            check_recipe(layer_op(layer))
    lookup = {"module": "keras.layers", "config": {"vocabulary": str(tmp_path / "words.txt")}}
    with pytest.raises(CannotRunError, match="reads the file"):
        check_recipe(ops.Opaque("keras", "StringLookup", json.dumps(lookup).encode()))


def test_a_custom_class_of_keras_2_is_refused_by_name():
    op = ops.Opaque("keras", "Mine", b'{"class_name": "Mine", "config": {}}')
    with pytest.raises(CannotRunError, match="Mine was not run: it is a custom class"):
        around(op).predict({"a": [1], "b": [2]})


def test_missing_tensorflow_is_named(monkeypatch):
    monkeypatch.setattr(client.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(CannotRunError, match=r"uses Cumsum.*pip install tensorflow"):
        Worker().run(ops.Opaque("tensorflow", "Cumsum", b"graph"), [], None)


@pytest.mark.slow
def test_a_timeout_or_a_crash_is_an_error_and_the_next_call_gets_a_new_worker():
    def forever(tf, x):
        return tf.while_loop(lambda x: tf.reduce_all(x > 0), lambda x: [x * 1], [x])[0]

    endless, negate = graph_op("While", forever), graph_op("Neg", lambda tf, x: -x)
    worker, ones = Worker(seconds=3), [np.ones((1, 1), "float32")]
    with pytest.raises(CannotRunError, match="stopped after 3 s while running While"):
        worker.run(endless, ones, None)
    worker.seconds = 60
    assert worker.run(negate, ones, None) == -1
    threading.Timer(0.5, worker._process.terminate).start()
    with pytest.raises(CannotRunError, match="crashed while running While"):
        worker.run(endless, ones, None)
    assert worker.run(negate, ones, None) == -1
    worker.stop()


def test_a_ranking_that_a_failed_worker_spoilt_is_not_kept(tmp_path, store_folder, monkeypatch):
    import keras

    layers = keras.layers
    hidden = [layers.Dense(4), layers.Reshape((4, 1)), layers.Conv1D(1, 2), layers.Flatten(), layers.Dense(1)]
    (tmp_path / "logs").mkdir()
    keras.Sequential([keras.Input((2,)), *hidden]).save(tmp_path / "logs" / "model.keras")
    with monkeypatch.context() as patch:
        patch.setattr(client, "receive", Mock(side_effect=EOFError))
        spoilt = tb_featimp.report(tmp_path / "logs").models[0]
    assert spoilt.method.title == "Effect on the first layer"
    assert any("TensorFlow crashed" in note for note in spoilt.notes)
    assert tb_featimp.report(tmp_path / "logs").models[0].method.title == "Simulated effect"
