"""Findings that need rows, and files whose numbers are no epochs, on one logdir of several models."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.tensorboard_process import tensorboard


def write_model(path, units, weights=None):
    import keras

    inputs = [keras.Input((1,), name=name) for name in "abc"]
    scaled = keras.layers.Normalization(mean=0, variance=1)(keras.layers.concatenate(inputs))
    first, last = keras.layers.Dense(units, use_bias=False), keras.layers.Dense(1, use_bias=False)
    model = keras.Model(inputs, last(first(scaled)))
    if weights:
        first.set_weights([np.array(weights)[:, None]])
        last.set_weights([np.ones((1, 1))])
    model.save(path)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    import keras

    keras.utils.set_random_seed(0)
    logs = tmp_path_factory.mktemp("findings")
    write_model(logs / "leaky.keras", 1, [0.001, 2, 0.1])
    write_model(logs / "dead.keras", 1, [0, 0, 0])
    for name, units in ("mlp_32", 32), ("model_1", 64), ("model_2", 64):
        write_model(logs / f"{name}.keras", units)
    rows = np.random.default_rng(0).normal(size=(300, 3))
    data = logs.with_suffix(".csv")
    np.savetxt(data, np.c_[rows, rows @ [0, 2, 0.1]], delimiter=",", header="a,b,c,y", comments="")
    with tensorboard("--logdir", logs, "--featimp_data", data, "--featimp_label", "y") as board:
        yield board


def test_a_measurement_adds_its_findings_and_settles_the_estimated_ones(tab, board):
    estimated = board.get("findings", model="leaky")
    assert [(finding["kind"], finding["feature"]) for finding in estimated] == [("ignored", "a")]
    for view in "overview", "usefulness":
        findings = tab.open(board.page, model="leaky", view=view).card("Findings")
        expect(findings).to_contain_text("“b” alone all but gives the label")
        expect(findings).not_to_contain_text("all but ignores")
    findings = tab.open(board.page, model="dead").card("Findings")
    expect(findings).to_contain_text("for all 300 rows")
    expect(findings.get_by_text("gives every row the same output")).to_have_count(1)


def test_a_size_or_a_members_number_is_not_called_an_epoch(tab, board):
    for model, title in ("mlp", "mlp_32.keras"), ("model_2", "model_2.keras"):
        body = tab.open(board.page, model=model).page.locator("body")
        expect(body).to_contain_text(title)
        expect(tab.card("Feature importance")).to_contain_text("Feature")
        expect(body).not_to_contain_text(re.compile(r"epoch \d", re.IGNORECASE))
