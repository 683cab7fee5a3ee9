"""Folders that are not the tidy logdir of a tabular model, from the user's side."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import tb_featimp
from tb_featimp.cli.main import main
from tests.custom_loop import Loop
from tests.files.test_remote import server, upload  # noqa: F401
from tests.graph_fixtures import unpack
from tests.keras_models import matrix_model
from tests.tensorboard_process import tensorboard

pytestmark = pytest.mark.usefixtures("store_folder")


@pytest.fixture
def logdir(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def test_an_empty_folder_says_how_to_fill_it(logdir, capsys):
    assert main(["report", str(logdir)]) == 1
    assert "ModelCheckpoint" in capsys.readouterr().err


def test_a_path_with_spaces_accents_and_markup(logdir, keras_logdir):
    shutil.copytree(keras_logdir, logdir / "été <b> [1]")
    (model,) = tb_featimp.report(logdir).models
    assert (model.checkpoint, model.runs) == ("été <b> [1]/epoch-03.keras", ("été <b> [1]/train",))


def test_a_best_file_that_is_overwritten_is_read_again(logdir):
    for seed in range(2):
        keras.utils.set_random_seed(seed)
        model = matrix_model(3)
        model.save(logdir / "best.keras")
        (report,) = tb_featimp.report(logdir).models
        assert report.steps == ()
        assert report.variables["layers/dense/vars/0"].max == model.layers[0].kernel.numpy().max()


def test_a_convolutional_model_shows_its_weights_and_says_how_to_get_more(logdir):
    layers = [
        keras.Input((8, 8, 1)),
        keras.layers.Conv2D(2, 3),
        keras.layers.Flatten(),
        keras.layers.Dense(1),
    ]
    keras.Sequential(layers).save(logdir / "model.keras")
    (model,) = tb_featimp.report(logdir).models
    assert sum(model.variables["layers/conv2d/vars/0"].histogram.counts) == 18
    assert any("Conv2D" in note for note in model.notes)


def test_tensors_of_every_type_are_listed(logdir):
    tensors = {
        "half": tf.constant([[1, 2]], tf.float16),
        "brain": tf.constant([[1, 2]], tf.bfloat16),
        "double": tf.constant([[1, 2]], tf.float64),
        "quantized": tf.constant([[1, 2]], tf.qint8),
        "empty": tf.zeros((0, 4)),
        "words": tf.constant(["a"]),
    }
    names = list(tensors)
    tf.raw_ops.SaveV2(
        prefix=f"{logdir}/model.ckpt-9",
        tensor_names=names,
        shape_and_slices=[""] * 6,
        tensors=list(tensors.values()),
    )
    variables = tb_featimp.report(logdir).models[0].variables
    assert [variables[name].mean for name in names] == [1.5, 1.5, 1.5, 1.5, None, None]


def test_with_only_the_first_checkpoint_the_layout_shows_and_the_ranking_warns(tmp_path):
    logdir = unpack("contrib_dnn_regressor", tmp_path).logdir
    for later in logdir.glob("model.ckpt-[12]00.*"):
        later.unlink()
    (model,) = tb_featimp.report(logdir).models
    assert all(part.rows and part.kernel_weights.count for f in model.features for part in f.parts)
    assert model.trust == "low"
    assert any("barely trained" in note for note in model.notes)


@pytest.mark.parametrize("megabytes", [16, pytest.param(300, marks=pytest.mark.slow)])
def test_a_table_inside_the_logged_graph_stays_out_of_replies(logdir, megabytes):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        table = tf.constant(
            np.random.default_rng(0).random((megabytes * 4096, 64), np.float32), name="vectors"
        )
        output = tf.nn.embedding_lookup(table, v1.placeholder(tf.int64, [None], "word")) @ v1.get_variable(
            "k", (64, 1)
        )
        v1.train.GradientDescentOptimizer(0.1).minimize(
            tf.reduce_mean(tf.square(output - v1.placeholder(tf.float32)))
        )
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{logdir}/model.ckpt-100", write_meta_graph=False)
        v1.summary.FileWriter(str(logdir), graph).close()
    with tensorboard("--logdir", logdir) as board:
        replies = {
            route: board.get(route, model="model.ckpt")
            for route in ("model", "importance", "findings", "tags")
        }
    assert [feature["name"] for feature in replies["model"]["features"]] == ["word"]
    assert any("placeholder" in finding["message"] for finding in replies["findings"])
    assert len(json.dumps(replies)) < 20_000


def test_a_remote_logdir_reports_as_it_does_locally(tmp_path, keras_logdir, upload, monkeypatch):  # noqa: F811
    shutil.copytree(keras_logdir, tmp_path / "keras")
    url = upload()
    remote = tb_featimp.report(url)
    with tensorboard("--logdir", url) as board:
        assert board.get("importance", model="keras/epoch")["steps"] == [1, 2, 3]
        assert len(board.get("summary", run="keras/train", tag="epoch_loss", kind="scalar")["points"]) == 3
    monkeypatch.setenv("TB_FEATIMP_CACHE", str(tmp_path / "another store"))
    assert remote == tb_featimp.report(tmp_path)


@pytest.mark.slow
def test_indexing_on_a_cluster_leaves_nothing_to_scan_and_the_same_report(logdir, tmp_path, monkeypatch):
    from distributed import LocalCluster

    Loop(logdir).run(30, save_every=10)
    local = tb_featimp.report(logdir)
    monkeypatch.setenv("TB_FEATIMP_CACHE", str(tmp_path / "another store"))
    monkeypatch.setattr("tb_featimp.service.indexing.weights.scan_checkpoint", None)
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        assert main(["index", str(logdir), "--scheduler", cluster.scheduler_address]) == 0
    assert tb_featimp.report(logdir) == local
