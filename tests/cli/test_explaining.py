"""Explanations of trained models, as the command line and Python give them."""

import csv
import io
import json
import pickle

import numpy as np
import pytest

import tb_featimp
from tb_featimp.cli.main import main
from tb_featimp.results.encoding import to_json
from tests.planted import COLUMNS, planted_rows, train_torch

HELD_BACK = planted_rows(1000, seed=1)[[*COLUMNS, "score"]]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A logdir with a planted interaction, a file of rows, and the live model."""
    folder = tmp_path_factory.mktemp("planted")
    HELD_BACK.to_csv(folder / "rows.csv", index=False)
    return folder / "logs", folder / "rows.csv", train_torch(folder / "logs", planted_rows(4096))


@pytest.fixture
def run(capsys, trained):
    def call(command, *arguments, data=True):
        flags = ["--data", trained[1], "--label", "score"] * data
        assert main(list(map(str, [command, trained[0], *arguments, *flags]))) == 0
        return capsys.readouterr()

    return call


@pytest.mark.parametrize("data", [True, False], ids=["data", "simulated"])
def test_the_planted_pair_is_found_with_and_without_data(run, data):
    found = json.loads(run("interactions", "--format", "json", data=data).out)
    assert [set(pair["features"]) for pair in found["pairs"] if pair["is_notable"]] == [{"debt", "rate"}]
    assert found["pairs"][0]["strength"] == pytest.approx(3, rel=0.15)
    assert found["additive_share"] == pytest.approx(5 / 7.25, abs=0.08)
    assert ("simulated from the checkpoint" in run("interactions", data=data).out) != data


def test_a_network_trained_on_additive_data_has_no_notable_pair(tmp_path):
    train_torch(tmp_path, planted_rows(4096, interaction=0))
    found = tb_featimp.interactions(tmp_path, HELD_BACK, label="score")
    assert not [pair for pair in found.pairs if pair.is_notable]
    assert found.additive_share > 0.98
    assert "No single pair" in found.summary


@pytest.mark.parametrize("data", [True, False], ids=["data", "simulated"])
def test_a_number_has_its_curve_in_raw_units(run, data):
    [curve] = json.loads(run("feature", "income", "--format", "json", data=data).out)["effects"]
    slope = np.polyfit(curve["values"], curve["effects"], 1)[0]
    assert (curve["direction"], slope) == ("up", pytest.approx(2 / 200, rel=0.1))
    assert 300 < curve["values"][0] < 700 < 1100 < curve["values"][-1] < 1500
    assert "falls as age rises" in run("feature", "age", data=data).out


def test_a_report_with_data_holds_directions_and_the_measurement(run, trained):
    rows = {row["feature"]: row for row in csv.DictReader(io.StringIO(run("report", "--format", "csv").out))}
    assert [rows[name]["direction"] for name in ("income", "age", "debt")] == ["up", "down", "mixed"]
    assert (rows["income"]["verdict"], rows["noise"]["verdict"]) == ("useful", "not_useful")
    assert main(["report", str(trained[0]), "--data", str(trained[1]), "--label", "scroe"]) == 2


def test_a_measured_direction_is_that_of_the_rows_given(trained):
    def directions(rows):
        found = tb_featimp.measure_importance(trained[0], rows, label="score")
        return [next(f.direction for f in found.features if f.name == n) for n in ("income", "age", "debt")]

    assert directions(HELD_BACK) == ["up", "down", "mixed"]
    assert directions(HELD_BACK[HELD_BACK.rate < -0.5]) == ["up", "down", "down"]


def test_a_function_gets_no_direction_for_what_may_be_ids_or_for_several_outputs(tmp_path):
    rows = {"rate": HELD_BACK.rate.to_numpy(), "shop": np.arange(1000) % 7}

    def directions(predict):
        return {
            f.name: f.direction for f in tb_featimp.log_importance(tmp_path, predict, rows, step=0).features
        }

    assert directions(lambda x: x["shop"] - x["rate"]) == {"rate": "down", "shop": None}
    assert directions(lambda x: np.c_[x["rate"], -x["rate"]]) == {"rate": None, "shop": None}


def test_contributions_add_up_to_the_frameworks_output(run, trained):
    logdir, path, model = trained
    explained = tb_featimp.explain(logdir, path, label="score", limit=300)
    assert explained.baseline + explained.to_frame().sum(axis=1).to_numpy() == pytest.approx(
        model(HELD_BACK[:300]), abs=1e-3
    )
    assert json.loads(run("explain", "--limit", 300, "--format", "json").out) == json.loads(
        to_json(explained)
    )
    [first] = csv.DictReader(io.StringIO(run("explain", "--limit", 1, "--format", "csv").out))
    assert float(first["contribution:income"]) == pytest.approx(
        2 * (HELD_BACK.income[0] - HELD_BACK.income.mean()) / 200, abs=0.15
    )
    assert explained.rows[0].reasons[0] in run("explain").out


def test_shaps_own_plots_take_the_result(keras_logdir, rows_csv):
    import matplotlib
    import shap

    matplotlib.use("Agg")
    explained = tb_featimp.explain(keras_logdir, rows_csv, limit=30)
    converted = explained.to_shap()
    shap.plots.beeswarm(converted, show=False)
    axes = shap.plots.waterfall(converted[0], show=False)
    labels = [label.get_text() for each in axes.figure.axes for label in each.get_yticklabels()]
    assert f"{explained.rows[0].values['colour']} = colour" in labels
    assert converted.base_values + converted.values.sum(axis=1) == pytest.approx(
        [row.output for row in explained.rows], abs=1e-4
    )


def test_labelled_rows_show_that_a_pytorch_classifier_gives_logits(tmp_path, trained):
    rows = planted_rows(4096).assign(
        good=lambda rows: rows.score + np.random.default_rng(0).logistic(size=4096) > 0
    )
    model = train_torch(tmp_path, rows, "good")
    words = rows[COLUMNS].assign(good=rows.good.map({True: "yes", False: "no"}))
    [row] = tb_featimp.explain(tmp_path, words, label="good", limit=1).rows
    assert (row.output_name, row.probability) == (
        "good: yes",
        pytest.approx(1 / (1 + np.exp(-model(rows[:1])[0])), abs=1e-4),
    )
    assert tb_featimp.explain(tmp_path, rows[COLUMNS], limit=1).rows[0].probability is None
    assert tb_featimp.explain(trained[0], HELD_BACK, label="score", limit=1).rows[0].probability is None


def test_results_draw_themselves_and_keep_text_as_text(keras_logdir, rows_csv, tmp_path):
    hostile = "<img src=x>"
    mapping = tmp_path / "names.yaml"
    mapping.write_text(json.dumps({"version": 1, "features": [{"name": hostile, "column": "z"}]}))
    named = {"features": mapping}
    report = tb_featimp.report(keras_logdir, **named)
    results = [
        report,
        tb_featimp.inspect_feature(keras_logdir, hostile, **named),
        tb_featimp.explain(keras_logdir, limit=5, **named),
        tb_featimp.interactions(keras_logdir, **named),
        tb_featimp.compare(keras_logdir, before_step=1, **named),
    ]
    for result in results:
        assert "&lt;img src=x&gt;" in result._repr_html_()
        assert hostile not in result._repr_html_()
    assert "<polyline" in results[1]._repr_html_()
    assert "output shift" in tb_featimp.measure_importance(keras_logdir, rows_csv)._repr_html_()
    assert "and 280 more" in tb_featimp.predict(keras_logdir, rows_csv)._repr_html_()


def test_the_labels_encoder_names_the_classes_unless_another_is_as_near(tmp_path):
    import keras
    from sklearn.preprocessing import LabelEncoder

    def names():
        return tb_featimp.report(tmp_path).models[0].outputs

    keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, "softmax", name="tier")]).save(
        tmp_path / "model.keras"
    )
    (tmp_path / "target_encoder.pkl").write_bytes(pickle.dumps(LabelEncoder().fit(["low", "high", "mid"])))
    assert names() == ("tier: high", "tier: low", "tier: mid")
    (tmp_path / "target_other.pkl").write_bytes(pickle.dumps(LabelEncoder().fit(["a", "b", "c"])))
    assert names() == ("tier[0]", "tier[1]", "tier[2]")
