"""Logdirs unlike the demo's: several classes, several models, and no checkpoints."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.tab import number
from tests.tensorboard_process import tensorboard


def write_classifier(path, names):
    """Class i has the logit (i + 1) × column i."""
    import keras

    inputs = [keras.Input((1,), name=name) for name in names]
    dense = keras.layers.Dense(len(names), "softmax", use_bias=False)
    model = keras.Model(inputs, dense(keras.layers.concatenate(inputs)))
    dense.set_weights([np.diag(np.arange(len(names)) + 1.0)])
    path.parent.mkdir(parents=True)
    model.save(path)


@pytest.fixture(scope="module")
def classifiers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    write_classifier(folder / "logs" / "old" / "model.keras", "abd")
    write_classifier(folder / "logs" / "new" / "model.keras", "abc")
    rows = [[0, 1, 0, 0], *np.random.default_rng(0).normal(size=(100, 4))]
    np.savetxt(folder / "rows.csv", rows, delimiter=",", header="a,b,c,d", comments="")
    with tensorboard("--logdir", folder / "logs", "--featimp_data", folder / "rows.csv") as board:
        yield board


def test_each_class_has_its_own_ranking_and_probability(tab, classifiers):
    tab.open(classifiers.page)
    assert [row["Feature"] for row in tab.table("Feature importance")] == ["c", "b", "a"]
    tab.control("Output").select_option(index=1)
    assert tab.settle().table("Feature importance")[0]["Feature"] == "a"

    tab.control("Output").select_option(label="Overall")
    shown = [number(row["Probability"]) for row in tab.go("What if").table("Prediction")]
    assert shown == pytest.approx(100 * np.exp([2, 0, 0]) / np.exp([2, 0, 0]).sum(), abs=0.1)


def test_two_models_compare_and_switch(tab, classifiers):
    tab.open(classifiers.page, view="compare")
    assert [row["Feature"] for row in tab.table("What changed")][2:] == ["c new", "d gone"]
    tab.control("Model").select_option(index=1)
    assert [row["Feature"] for row in tab.settle().table("What changed")][2:] == ["d new", "c gone"]


def test_the_callbacks_summaries_alone_show_as_measured(tab, demo_run, tmp_path):
    shutil.copytree(demo_run / "logs", tmp_path / "logs", ignore=shutil.ignore_patterns("checkpoints"))
    with tensorboard("--logdir", tmp_path / "logs") as board:
        board.get("overview", until=lambda overview: overview["models"])
        rows = {row["Feature"]: row for row in tab.open(board.page).table("Feature importance")}
        assert number(rows["dep_delay"]["Measured"]) > 10 * number(rows["lucky_number"]["Measured"])
        expect(tab.card("Feature importance")).not_to_contain_text("stimated")
        expect(tab.go("Histograms").card("dest").first.get_by_role("img")).to_be_visible()
        expect(tab.go("What if").frame.locator("main")).to_contain_text("--featimp_data")
