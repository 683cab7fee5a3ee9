"""Logdirs unlike the demo's: several classes, several models, and no checkpoints."""

import re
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


def write_word_classifier(path):
    import keras

    word = keras.Input((), dtype="int32", name="word")
    path.parent.mkdir(parents=True)
    keras.Model(word, keras.layers.Dense(3, "softmax")(keras.layers.Embedding(5, 2)(word))).save(path)


@pytest.fixture(scope="module")
def classifiers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    write_word_classifier(folder / "logs" / "words" / "model.keras")
    write_classifier(folder / "logs" / "old" / "model.keras", "abd")
    write_classifier(folder / "logs" / "new" / "model.keras", "abc")
    rows = [[0, 1, 0, 0], *np.random.default_rng(0).normal(size=(100, 4))]
    rows = np.column_stack([rows, np.arange(len(rows)) % 5])
    np.savetxt(folder / "rows.csv", rows, "%g", ",", header="a,b,c,d,word", comments="")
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


def test_category_effects_name_their_class_under_a_method_that_has_none(tab, classifiers):
    tab.open(classifiers.page, model="words/model", view="feature", method="weight_norm")
    expect(tab.card("Categories")).to_contain_text("on raw output 0")


def test_the_address_names_the_model_and_back_undoes_a_switch(tab, classifiers):
    def shows(model, feature):
        expect(tab.control("Model").locator(":checked")).to_contain_text(model)
        expect(tab.frame.locator("#feature h2")).to_have_text(feature)
        expect(tab.page).to_have_url(re.compile(f"model={model}"))
        expect(tab.frame.get_by_text("has no feature named")).to_have_count(0)

    tab.open(classifiers.tab)
    expect(tab.page).to_have_url(re.compile("model=new"))
    tab.press("c", "link")
    shows("new", "c")
    tab.control("Model").select_option(index=1)
    shows("old", "d")
    tab.page.go_back()
    shows("new", "c")
    tab.control("Feature").select_option(label="a")
    tab.settle().control("Model").select_option(index=1)
    shows("old", "a")
    tab.open(tab.page.url)
    shows("old", "a")

    tab.go("Histograms").press("Variables")
    tab.frame.get_by_title("Show only this").first.click()
    expect(tab.control("Search variables")).not_to_have_value("")
    tab.page.go_back()
    expect(tab.control("Search variables")).to_have_value("")


def test_a_late_write_leaves_alone_the_entry_that_back_has_moved_to(tab, classifiers):
    tab.open(classifiers.page)
    # As after Back, the address changes before any event tells of it.
    tab.page.evaluate("""() => {
      const search = document.querySelector("input[type=search]");
      search.value = "a";
      search.dispatchEvent(new Event("input"));
      history.replaceState(null, "", location.href.replace("model=new", "model=old"));
      return new Promise(wake => setTimeout(wake, 400));
    }""")
    assert "model=old" in tab.page.evaluate("location.hash")


def test_a_change_of_tensorboards_own_keys_undoes_nothing(tab, classifiers):
    tab.open(classifiers.page).page.evaluate("""() => {
      const search = document.querySelector("input[type=search]");
      search.value = "a";
      search.dispatchEvent(new Event("input"));
      location.hash += "&tagFilter=loss";
    }""")
    expect(tab.page).to_have_url(re.compile("tagFilter=loss.*search=a"))


def test_a_link_to_a_model_that_is_gone_shows_no_other(tab, classifiers):
    tab.open(classifiers.page, model="older/model")
    expect(tab.frame.locator("main")).to_contain_text("This logdir has no model “older/model”")
    expect(tab.frame.locator(".card")).to_have_count(0)
    assert tab.press("Open old/model.keras", "link").table("Feature importance")[0]["Feature"] == "d"


def test_the_callbacks_summaries_alone_show_as_measured(tab, demo_run, tmp_path):
    shutil.copytree(demo_run / "logs", tmp_path / "logs", ignore=shutil.ignore_patterns("checkpoints"))
    with tensorboard("--logdir", tmp_path / "logs") as board:
        board.get("overview", until=lambda overview: overview["models"])
        rows = {row["Feature"]: row for row in tab.open(board.page).table("Feature importance")}
        assert number(rows["dep_delay"]["Measured"]) > 10 * number(rows["lucky_number"]["Measured"])
        expect(tab.card("Feature importance")).not_to_contain_text("stimated")
        expect(tab.go("Histograms").card("dest").first.get_by_role("img")).to_be_visible()
        expect(tab.go("What if").frame.locator("main")).to_contain_text("needs the checkpoint's files")
