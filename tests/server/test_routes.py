"""The routes, through real TensorBoard with no TensorFlow."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tb_featimp
from tests.custom_loop import Loop, event_writer
from tests.tensorboard_process import tensorboard

MODEL = "keras/epoch"
TABLE = "user_embedding/.ATTRIBUTES/VARIABLE_VALUE"


def write_odd_summaries(folder):
    with event_writer(folder).as_default():
        for step in range(3):
            for size in (10, 20):
                tf.summary.histogram("kernel", np.arange(size), step)
            tf.summary.histogram("both", np.arange(5), step)
            tf.summary.image("both", tf.ones((1, 2, 2, 1)), step)
            tf.summary.scalar("loss", [1, np.nan, 3][step], step)
            tf.summary.text("note", "**bold** <script>alert(1)</script>", step)
        tf.summary.flush()


@pytest.fixture(scope="module")
def logdir(tmp_path_factory, keras_logdir):
    logdir = tmp_path_factory.mktemp("logs")
    shutil.copytree(keras_logdir, logdir / "keras")
    Loop(logdir / "loop").run(30, save_every=10, log_every=5)
    Loop(logdir / "loop", seed=1).resume(20).run(30, save_every=10, log_every=5)
    write_odd_summaries(logdir / "odd")
    return logdir


@pytest.fixture(scope="module", params=["--load_fast=true", "--load_fast=false"])
def board(request, logdir, rows_csv):
    with tensorboard(
        "--logdir", logdir, request.param, "--featimp_data", rows_csv, "--featimp_label=y"
    ) as board:
        yield board


def test_the_tab_is_listed_and_active(board):
    entry = json.loads(board.fetch("data/plugins_listing")[1])["feature_importance"]
    assert (entry["enabled"], entry["tab_name"]) == (True, "Feature Importance")


def test_models_come_with_their_runs(board):
    runs = {model["id"]: model["runs"] for model in board.get("overview")["models"]}
    assert runs == {MODEL: ["keras/train"], "loop/ckpt": ["loop/train"]}


def test_the_tab_and_the_library_agree(board, keras_logdir):
    series = board.get("importance", model=MODEL)
    expected = {
        f.name: pytest.approx(f.history, rel=1e-4) for f in tb_featimp.report(keras_logdir).models[0].features
    }
    assert {feature["name"]: feature["values"] for feature in series["features"]} == expected


def test_keras_epochs_line_up_with_their_checkpoints(board):
    steps = [point["step"] for point in board.get("model", model=MODEL)["points"]]
    loss = board.get("summary", model=MODEL, run="keras/train", tag="epoch_loss", kind="scalar")
    assert steps == [point["step"] for point in loss["points"]] == [1, 2, 3]


def test_logged_histograms_fill_the_steps_between_checkpoints(board):
    points = board.get("weights", model="loop/ckpt", variable=TABLE)["points"]
    assert [(p["step"], p["statistics"] is None) for p in points] == [
        (s, s % 10 > 0) for s in range(5, 31, 5)
    ]
    assert {sum(point["histogram"]["counts"]) for point in points} == {800}


def test_a_restart_is_marked(board):
    assert board.get("model", model="loop/ckpt")["restarts"] == [25]
    loss = board.get("summary", run="loop/train", tag="loss", kind="scalar")
    assert (loss["restarts"], [point["step"] for point in loss["points"]]) == ([25], [5, 10, 15, 20, 25, 30])


def test_layers_under_one_tag_come_with_a_warning_and_are_no_restart(board):
    series = board.get("summary", run="odd", tag="kernel (1 of 2)", kind="histogram")
    assert [sum(point["histogram"]["counts"]) for point in series["points"]] == [10, 10, 10]
    assert "2 layers were logged under the one tag" in series["notes"][0]
    assert not series["restarts"]


def test_an_image_and_a_histogram_under_one_tag_both_show(board):
    assert {tag["kind"] for tag in board.get("tags") if tag["tag"] == "both"} == {"histogram", "image"}
    assert len(board.get("summary", run="odd", tag="both", kind="histogram")["points"]) == 3
    (key,) = board.get("summary", run="odd", tag="both", kind="image")["points"][-1]["blobs"]
    _, image, headers = board.fetch(f"data/plugin/feature_importance/blob?key={key}")
    assert (headers["Content-Type"], tf.io.decode_png(image).shape) == ("image/png", (2, 2, 1))


def test_a_nan_is_null_and_markdown_is_sanitised(board):
    assert [p["scalar"] for p in board.get("summary", run="odd", tag="loss", kind="scalar")["points"]] == [
        1,
        None,
        3,
    ]
    html = board.get("summary", run="odd", tag="note", kind="text")["points"][0]["html"]
    assert "<strong>bold</strong>" in html
    assert "<script>" not in html


def test_the_kernel_map_holds_the_kernel(board, keras_logdir):
    import keras

    kernel = keras.models.load_model(keras_logdir / "epoch-02.keras").get_layer("hidden").kernel.numpy()
    cells = board.get("kernel", model=MODEL, variable="layers/dense/vars/0", step=2)["cells"]
    np.testing.assert_allclose(cells, kernel, rtol=1e-3)


def test_data_is_measured_at_every_checkpoint_and_answers_what_if(board):
    measured = board.get("measurements", model=MODEL)["measurements"]
    assert [(m["step"], m["features"][0]["name"]) for m in measured] == [(1, "z"), (2, "z"), (3, "z")]
    low, high = (board.get("whatif", model=MODEL, changes={"z": z})["outputs"][0] for z in (40, 60))
    assert high - low == pytest.approx(4, abs=0.7)


@pytest.mark.parametrize(
    ("route", "query", "cause"),
    [
        ("model", {}, "'model' is required"),
        ("model", {"model": "../../etc"}, "no model"),
        ("model", {"model": MODEL, "path": "x"}, "no parameter 'path'"),
        ("importance", {"model": MODEL, "method": "magic"}, "no method"),
        ("importance", {"model": MODEL, "output": 5}, "no output 5"),
        ("weights", {"model": MODEL, "variable": "nope"}, "no variable"),
        (
            "weights",
            {"model": MODEL, "variable": "layers/dense/vars/0", "rows": [5, 2]},
            "not those of a feature",
        ),
        ("kernel", {"model": MODEL, "variable": "layers/dense/vars/0", "step": 99}, "the nearest is 3"),
        ("categories", {"model": MODEL, "feature": "color"}, "The nearest is 'colour'"),
        ("categories", {"model": MODEL, "feature": "colour", "limit": 10**9}, "not a valid value"),
        ("categories", {"model": MODEL, "feature": "colour", "output": 9}, "output"),
        ("geometry", {"model": MODEL, "feature": "z"}, "no embedding"),
        ("neighbours", {"model": MODEL, "feature": "shop", "row": 30}, "no row 30"),
        ("summary", {"run": "odd", "tag": "loss", "kind": "graph"}, "not a valid value"),
        ("summary", {"run": "odd", "tag": "kernel (0 of 2)", "kind": "histogram"}, "no histogram summary"),
        ("form", {"model": MODEL, "row": 10**6}, "row"),
        ("whatif", {"model": MODEL, "changes": "[" * 10_000}, "not a valid value"),
        ("whatif", {"model": MODEL, "changes": {"z": "tall"}}, "tall"),
        ("blob", {"key": "/etc/passwd"}, "not one that"),
    ],
)
def test_bad_parameters_get_a_json_400(board, route, query, cause):
    status, reply = board.settled(route, **query)
    assert (status, reply["status"]) == (400, "error")
    assert cause in reply["message"]


def test_bodies_and_huge_queries_are_refused(board):
    assert board.fetch("data/plugin/feature_importance/overview", data=b"{}")[0] == 405
    assert board.ask("model", model="x" * 61_000)[0] == 414
