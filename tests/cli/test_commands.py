import csv
import io
import json
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest

import tb_featimp
from tb_featimp.cli.main import main
from tb_featimp.results.encoding import to_json
from tests.custom_loop import Loop
from tests.keras_models import features_of, tabular_rows

HOSTILE = "=[bold]\x1b[31m</script>é"


@pytest.fixture
def run(capsys, store_folder):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return call


@pytest.fixture
def hostile_mapping(tmp_path, run, keras_logdir):
    path = tmp_path / "names.yaml"
    path.write_text(json.dumps({"version": 1, "features": [{"name": HOSTILE, "column": "z"}]}))
    return path


def test_the_command_prints_what_the_library_returns(run, keras_logdir):
    printed = json.loads(run("report", keras_logdir, "--format", "json").out)
    assert printed == json.loads(to_json(tb_featimp.report(keras_logdir)))
    (model,) = printed["models"]
    assert (model["checkpoint"], model["steps"], model["step_unit"]) == ("epoch-03.keras", [1, 2, 3], "epoch")
    assert [feature["name"] for feature in model["features"][:2]] == ["z", "colour"]
    assert printed["summaries"]["train"]["epoch_loss"]["kind"] == "scalar"


def test_statistics_are_those_of_the_saved_weights(keras_logdir):
    first, previous, newest = (
        keras.models.load_model(keras_logdir / f"epoch-0{n}.keras").get_layer("hidden").kernel.numpy()[5:9]
        for n in (1, 2, 3)
    )
    colour = next(f for f in tb_featimp.report(keras_logdir).models[0].features if f.name == "colour")
    found = colour.parts[0].kernel_weights
    assert (found.mean, found.std, found.max) == pytest.approx(
        (newest.mean(), newest.std(), newest.max()), abs=1e-6
    )
    assert found.since_previous.rms == pytest.approx(np.sqrt(np.mean((newest - previous) ** 2)))
    assert found.since_first.relative == pytest.approx(np.linalg.norm(newest - first) / np.linalg.norm(first))


def test_csv_has_a_row_per_feature_by_the_chosen_method(run, keras_logdir):
    rows = list(
        csv.DictReader(io.StringIO(run("report", keras_logdir, "--format=csv", "--method=olden").out))
    )
    assert {row["feature"] for row in rows} == {"z", "a", "m", "colour", "shop"}
    assert {row["method"] for row in rows} == {"olden"}


def test_names_stay_text_in_every_format(run, keras_logdir, hostile_mapping):
    table, sheet, page = (
        run("report", keras_logdir, "--features", hostile_mapping, "--format", form).out
        for form in ("table", "csv", "html")
    )
    assert "=[bold]\\x1b[31m</script>é" in table
    assert "\x1b" not in table + sheet
    assert next(csv.DictReader(io.StringIO(sheet)))["feature"].startswith("'=")
    assert page.count("</script>") == 2


def test_the_printed_mapping_changes_nothing(run, keras_logdir, tmp_path):
    (tmp_path / "mapping.yaml").write_text(run("mapping", keras_logdir).out)
    plain, mapped = (
        tb_featimp.report(keras_logdir, features=f).models[0] for f in (None, tmp_path / "mapping.yaml")
    )
    assert mapped.features == plain.features


def test_feature_lists_categories_by_label(run, keras_logdir):
    detail = json.loads(run("feature", keras_logdir, "colour", "--order=positive", "--format=json").out)
    trained = [c["label"] for c in detail["parts"][0]["page"]["categories"] if c["state"] == "trained"]
    assert trained == ["blue", "green", "red"]
    assert detail == json.loads(to_json(tb_featimp.inspect_feature(keras_logdir, "colour", order="positive")))
    assert "Effective rank" in run("feature", keras_logdir, "shop").out


def test_predict_matches_keras_at_the_chosen_step(run, keras_logdir, rows_csv):
    expected = keras.models.load_model(keras_logdir / "epoch-02.keras")(
        features_of(tabular_rows(300, seed=1))
    )
    printed = json.loads(run("predict", keras_logdir, "--data", rows_csv, "--step=2", "--format=json").out)
    np.testing.assert_allclose(printed["outputs"], expected[:, 0], atol=1e-4)
    assert printed["outputs"] == list(tb_featimp.predict(keras_logdir, rows_csv, step=2).outputs)


def test_measure_scores_features_and_groups(run, keras_logdir, rows_csv):
    call = "measure", keras_logdir, "--data", rows_csv, "--label=y", "--group=noise=a,m"
    printed = json.loads(run(*call, "--format=json").out)
    assert (printed["features"][0]["name"], printed["groups"][0]["name"]) == ("z", "noise")
    measured = tb_featimp.measure_importance(keras_logdir, rows_csv, label="y", groups={"noise": ["a", "m"]})
    assert printed == json.loads(to_json(measured))
    assert "loss increase" in run(*call).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["report", "--method=magic"], "Choose from"),
        (["report", "--features=absent.yaml"], "absent.yaml"),
        (["feature", "colour", "--data=absent.csv"], "absent.csv"),
        (["measure", "--data=absent.csv"], "absent.csv"),
        (["measure", "--data=absent.csv", "--group=a"], "NAME=column,column"),
        (["mapping", "--model=other"], "Choose from: epoch"),
    ],
)
def test_a_wrong_call_exits_with_2_and_names_the_cause(run, keras_logdir, arguments, cause):
    assert cause in run(arguments[0], keras_logdir, *arguments[1:], status=2).err


def test_with_no_model_the_json_is_still_printed(run, keras_logdir, tmp_path):
    shutil.copytree(keras_logdir / "train", tmp_path / "logs" / "train")
    (tmp_path / "logs" / "model.keras").write_text("version https://git-lfs.github.com/spec/v1\n")
    output = run("report", tmp_path / "logs", "--format=json", status=1)
    printed = json.loads(output.out)
    assert (printed["models"], printed["problems"][0]["path"]) == ([], "model.keras")
    assert "epoch_loss" in printed["summaries"]["train"]
    assert "Save checkpoints" in output.err


def test_the_store_is_listed_and_pruned(run, tmp_path):
    for name in "abc":
        Loop(tmp_path / name, seed=ord(name)).run(20, save_every=10)
        assert "2 in the history" in run("index", tmp_path / name).out
    shutil.rmtree(tmp_path / "a")
    before = json.loads(run("store", "--format=json").out)
    after = json.loads(run("store", "--prune", "--forget", tmp_path / "b", "--format=json").out)
    assert [model["checkpoints"] for model in before["models"]] == [2, 2, 2]
    assert after["models"] == before["models"][2:]
    assert after["bytes"] < before["bytes"]


def test_watching_saves_history_that_training_deletes(tmp_path, store_folder):
    script = (
        "import sys; sys.modules['tensorflow'] = None; from tb_featimp.cli.main import main; sys.exit(main())"
    )
    loop = Loop(tmp_path / "logs", keep=1)
    command = [sys.executable, "-u", "-c", script, "index", tmp_path / "logs", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            for step in (10, 20):
                loop.run(step, save_every=10)
                assert f"ckpt-{step}" in watcher.stdout.readline()
        finally:
            watcher.kill()
    assert tb_featimp.report(tmp_path / "logs").models[0].steps == (10, 20)
