"""`record` makes any model's checkpoints run as its framework runs them."""

import base64
import json
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from keras import layers
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

import tb_featimp
from tb_featimp import FeatimpError
from tb_featimp.checkpoints.discovery import OUR_FAULT
from tb_featimp.service.catalog import Root
from tb_featimp.service.options import Options
from tb_featimp.service.workspace import Workspace
from tb_featimp.training.recording import files
from tests.checkpoints.reading import find
from tests.fuzzing import mutations
from tests.torch_graphs import TAILS, Tabular, attending, batch, traced

NAMES = ["shop", "day", "price", "size", "age"]
FROZEN = Path(__file__).parents[1] / "fixtures" / "recording-1"


@pytest.fixture(autouse=True)
def _seed():
    keras.utils.set_random_seed(0)
    torch.manual_seed(0)


def frame_of(ids, numbers):
    return pd.DataFrame(dict(zip(NAMES, [*ids.numpy().T, *numbers.numpy().T], strict=True)))


def predicted(logdir, rows):
    return np.ravel(tb_featimp.predict(logdir, rows).outputs)


def only_model(logdir):
    report = tb_featimp.report(logdir)
    assert report.problems == ()
    (model,) = report.models
    return model


def scores(logdir):
    return {feature.name: feature.importance for feature in only_model(logdir).features}


@pytest.mark.parametrize("build", [attending, lambda: Tabular(TAILS["pairs"])])
def test_a_recording_serves_checkpoints_with_other_weights(tmp_path, build):
    tb_featimp.record(tmp_path, build(), batch(500), feature_names=NAMES)
    later = build()
    (tmp_path / "checkpoints").mkdir()
    torch.save({"model": later.state_dict(), "epoch": 3}, tmp_path / "checkpoints" / "last.pt")
    rows = batch(2000, seed=1)
    assert predicted(tmp_path, frame_of(*rows)) == pytest.approx(later(*rows).detach().ravel(), abs=1e-4)
    measured = tb_featimp.measure_importance(tmp_path, frame_of(*rows)).features
    assert scores(tmp_path) == pytest.approx({f.name: f.output_shift for f in measured}, rel=0.15)
    assert {feature.trust for feature in only_model(tmp_path).features} == {"high"}
    assert all(c.effect for c in tb_featimp.inspect_feature(tmp_path, "shop").parts[0].page.categories)


def test_the_recorded_weights_serve_until_a_checkpoint_comes_and_changes_are_noticed(tmp_path):
    model = Tabular()
    tb_featimp.record(tmp_path, model, batch(50))
    with Workspace([Root(str(tmp_path))], Options()) as workspace:
        assert workspace.names == ["recording"]
        assert "as they were when recorded" in workspace.model("recording").description.notes[0]
        torch.save(model.state_dict(), tmp_path / "model.pt")
        workspace.refresh()
        assert workspace.names == ["model"]
        assert "ids[0]" in workspace.model("model").description.network.inputs
        tb_featimp.record(tmp_path, model, batch(50), feature_names=NAMES)
        workspace.refresh()
        assert list(workspace.model("model").description.network.inputs) == NAMES


def test_new_rows_give_new_scores(tmp_path):
    model, rows = nn.Linear(2, 1), torch.randn(300, 2)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    tb_featimp.record(tmp_path, model, rows)
    before = scores(tmp_path)
    tb_featimp.record(tmp_path, model, 10 * rows)
    assert scores(tmp_path) == pytest.approx({name: 10 * score for name, score in before.items()}, rel=0.01)


def test_a_recording_of_another_model_is_not_applied(tmp_path):
    tb_featimp.record(tmp_path, Tabular(), batch(50))
    torch.save(Tabular(gate=nn.Linear(12, 12)).state_dict(), tmp_path / "model.pt")
    description = traced(tmp_path, ending=".pt")
    assert "recording" not in description.source
    assert any("the recorded model lacks 'more.gate.weight'" in note for note in description.notes)


def test_the_model_and_the_random_state_stay_as_they_were(tmp_path):
    model = Tabular(lambda self, x: self.more["drop"](x), drop=nn.Dropout()).train()
    model.first.eval()

    def state():
        weights = {key: value.tolist() for key, value in model.state_dict().items()}
        chance = torch.get_rng_state().tolist(), random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
        return weights, chance, [(m.training, [p.grad for p in m.parameters()]) for m in model.modules()]

    before = state()
    tb_featimp.record(tmp_path, model, batch(50))
    assert state() == before


class Centring(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum().item() > 0 else -x)


def test_a_model_that_differs_from_its_export_is_refused_and_nothing_is_written(tmp_path, monkeypatch):
    rows = torch.cat([torch.ones(5, 2), -torch.ones(40, 2)])
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(FeatimpError, match=r"older exporter: the graph differs.*tb-featimp\[torch\]"):
        tb_featimp.record(tmp_path, Centring(2, 1), rows)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_newer_exporter_takes_over_and_leaves_no_paths(tmp_path):
    class ByLength(nn.Linear):
        def forward(self, x):
            return super().forward(x.reshape(int(x.shape[0]) if torch.jit.is_tracing() else -1, 2))

    model, rows = ByLength(2, 1), torch.randn(40, 2)
    path = tb_featimp.record(tmp_path, model, rows)
    onnx.checker.check_model(path)
    assert str(Path(__file__).parent).encode() not in Path(path).read_bytes()
    assert predicted(tmp_path, rows.numpy()) == pytest.approx(model(rows).detach().ravel(), abs=1e-5)


def test_large_weights_are_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_STORED_VALUES", 100)
    model = Tabular()
    model.tables[0] = nn.Embedding(100_000, 4)
    assert Path(tb_featimp.record(tmp_path, model, batch(50))).stat().st_size < 20_000
    assert "Save a checkpoint" in find(tmp_path).problems[0].message
    torch.save(model.state_dict(), tmp_path / "model.pt")
    assert all(scores(tmp_path).values())


def test_tied_weights_integer_buffers_keywords_and_a_wrapper(tmp_path):
    class Shared(nn.Module):
        def __init__(self, order):
            super().__init__()
            self.left = self.right = nn.Linear(2, 1)
            self.register_buffer("order", torch.tensor(order))

        def forward(self, x, scale):
            return {"logit": self.left(x[:, self.order]) * scale + self.right(x), "penalty": x.sum()}

    rows = {"scale": torch.rand(30, 1), "x": torch.randn(30, 2)}
    tb_featimp.record(tmp_path, nn.DataParallel(Shared([0, 1])), rows, feature_names=["scale", "a", "b"])
    later = Shared([1, 0])
    torch.save(nn.ModuleDict({"net": later}).state_dict(), tmp_path / "model.pt")
    table = {"a": rows["x"][:, 0].numpy(), "b": rows["x"][:, 1].numpy(), "scale": rows["scale"].numpy()}
    assert predicted(tmp_path, table) == pytest.approx(later(**rows)["logit"].detach().ravel(), abs=1e-5)


@pytest.mark.parametrize("variables_first", [False, True])
def test_a_series_gets_one_score_for_each_variable(tmp_path, variables_first):
    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell = nn.GRU(3, 1, batch_first=True)
            self.cell.weight_ih_l0.data[:, 2] = 0

        def forward(self, x):
            return self.cell(x.transpose(1, 2) if variables_first else x)[0][:, -1]

    model, rows = Reader(), torch.randn(200, *((3, 5) if variables_first else (5, 3)))
    tb_featimp.record(tmp_path, model, rows, feature_names=["wind", "heat", "noise"])
    found = scores(tmp_path)
    assert min(found["wind"], found["heat"]) > 1e-3 > found["noise"]
    assert predicted(tmp_path, {"x": rows.numpy()}) == pytest.approx(model(rows).detach().ravel(), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"data": batch(9)[1]}, "does not take these rows"),
        ({"data": (batch(9)[0], batch(8)[1])}, "same number of rows"),
        ({"data": iter([])}, "Give a tensor or array"),
        ({"feature_names": ["a", "b", "c"]}, r"5 columns \(2 in ids and 3 in numbers\), but 3 names"),
        ({"feature_names": list("abbcd")}, "cannot share a name"),
        ({"model": len}, "log_importance"),
    ],
)
def test_wrong_arguments_are_named(tmp_path, arguments, complaint):
    with pytest.raises(FeatimpError, match=complaint):
        tb_featimp.record(tmp_path, **{"model": Tabular(), "data": batch(9), **arguments})


def raw_rows(count, seed):
    random = np.random.default_rng(seed)
    shops = random.choice(["north", "south", "west"], count, p=[0.8, 0.15, 0.05])
    return pd.DataFrame({"shop": shops, "price": random.lognormal(5, 0.3, count), "note": "unused"})


@pytest.mark.parametrize("is_given", [True, False], ids=["as preprocess", "only saved beside"])
def test_a_preprocessor_makes_raw_columns_the_features(tmp_path, is_given):
    steps = [("words", OneHotEncoder(), ["shop"]), ("numbers", StandardScaler(), ["price"])]
    rows, model = raw_rows(1000, 0), nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
    fitted = ColumnTransformer(steps).fit(rows)
    (tmp_path / "preprocessor.pkl").write_bytes(pickle.dumps(fitted))
    if is_given:
        tb_featimp.record(tmp_path, model, rows, preprocess=fitted)
    else:
        tb_featimp.record(tmp_path, model, fitted.transform(rows))
    torch.save(model.state_dict(), tmp_path / "model.pt")
    others = raw_rows(2000, 1)
    expected = model(torch.tensor(fitted.transform(others)).float()).detach().ravel()
    assert predicted(tmp_path, others) == pytest.approx(expected, abs=1e-4)
    measured = {f.name: f.output_shift for f in tb_featimp.measure_importance(tmp_path, others).features}
    assert scores(tmp_path) == pytest.approx(measured, rel=0.12)
    assert {f.basis for f in only_model(tmp_path).features} == {"distribution of 1,000 recorded rows"}


def test_a_preprocessor_of_arrays_takes_names_and_leaves_no_path(tmp_path):
    rows = np.random.default_rng(0).normal(100, 10, (300, 2))
    fitted = Pipeline([("scale", StandardScaler())], memory=str(tmp_path / "cache")).fit(rows)
    path = tb_featimp.record(
        tmp_path / "logs", nn.Linear(2, 1), rows, preprocess=fitted, feature_names=["a", "b"]
    )
    assert set(scores(tmp_path / "logs")) == {"a", "b"}
    stored = json.loads(onnx.load(path).metadata_props[1].value)["preprocessor"]["pickled"]
    assert b"cache" not in base64.b64decode(stored)


def test_a_step_that_cannot_be_repeated_is_refused(tmp_path):
    rows = np.random.default_rng(0).normal(size=(30, 3))
    with pytest.raises(FeatimpError, match="PCA cannot be repeated"):
        tb_featimp.record(tmp_path, nn.Linear(2, 1), rows, preprocess=PCA(2).fit(rows))


class Towers(keras.Model):
    def __init__(self):
        super().__init__()
        self.words, self.hashing = layers.StringLookup(vocabulary=["red", "blue"]), layers.Hashing(11)
        self.tables = [layers.Embedding(3, 4), layers.Embedding(11, 4)]
        self.tower = keras.Sequential([layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.5)])

    def call(self, rows):
        left = self.tables[0](self.words(rows["colour"])) + self.tables[1](self.hashing(rows["shop"]))
        return keras.ops.sum(left * self.tower(rows["price"][:, None]), 1, keepdims=True)


def test_a_subclassed_keras_model_is_recorded_before_it_is_built(tmp_path):
    import tensorflow as tf

    random = np.random.default_rng(0)
    rows = {"colour": random.choice(["red", "blue", "new"], 64), "shop": random.integers(50, size=64)}
    rows["price"] = random.normal(size=64).astype("float32")
    model, tensors = Towers(), {name: tf.constant(values) for name, values in rows.items()}
    tb_featimp.record(tmp_path, model, rows)
    model.compile("adam", "mse")
    model.fit(tensors, rows["price"], verbose=0)
    model.save_weights(tmp_path / "01.weights.h5")
    assert predicted(tmp_path, rows) == pytest.approx(np.ravel(model(tensors)), abs=1e-5)
    categories = tb_featimp.inspect_feature(tmp_path, "colour").parts[0].page.categories
    assert {category.label for category in categories} == {"red", "blue", "(unknown)"}


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_traced_keras_model_keeps_its_own_structure_and_gains_the_columns(tmp_path, name):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1, kernel_initializer="ones")])
    model.save(tmp_path / name)
    tb_featimp.record(tmp_path, model, pd.DataFrame({"small": np.arange(300) % 2, "large": np.arange(300.0)}))
    assert "config" in traced(tmp_path).source
    assert scores(tmp_path) == pytest.approx({"small": 0.5 * 2**0.5, "large": 86.6 * 2**0.5}, rel=0.05)


def test_keras_layers_that_tf2onnx_alone_cannot_convert(tmp_path):
    series, size = keras.Input((4, 2), name="weather"), keras.Input((1,), name="size")
    sizes = layers.Flatten()(layers.Embedding(3, 2)(layers.Discretization([0.0, 1.0])(size)))
    joined = layers.Concatenate()([(recurrent := layers.LSTM(3))(series), sizes])
    model = keras.Model([series, size], layers.Dense(2, "gelu")(joined))
    rows = {"weather": torch.randn(40, 4, 2).numpy(), "size": torch.randn(40, 1).numpy()}
    tb_featimp.record(tmp_path, model, rows)
    assert not recurrent.unroll
    assert predicted(tmp_path, rows) == pytest.approx(np.ravel(model(list(rows.values()))), abs=1e-5)


def test_other_back_ends_of_keras_are_refused_by_name(tmp_path, monkeypatch):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(FeatimpError, match="on the jax back end"):
        tb_featimp.record(tmp_path, model, np.ones((4, 2)))


def test_a_frozen_recording_of_version_1_opens_with_no_framework():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'tensorflow', 'onnx', 'onnxruntime']))\n"
        "from tb_featimp.cli.main import main; sys.exit(main())"
    )

    def run(*arguments):
        command = [sys.executable, "-c", script, *map(str, arguments), "--format", "json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    expected = json.loads((FROZEN / "expected.json").read_text())
    outputs = run("predict", FROZEN / "logs", "--data", FROZEN / "rows.csv")["outputs"]
    assert np.ravel(outputs) == pytest.approx(expected["outputs"], abs=1e-5)
    found = {f["name"]: f["importance"] for f in run("report", FROZEN / "logs")["models"][0]["features"]}
    assert found == pytest.approx(expected["shifts"], rel=0.15)


def test_a_later_version_is_refused_by_name(tmp_path):
    (path,) = shutil.copytree(FROZEN / "logs", tmp_path / "logs").iterdir()
    path.write_bytes(path.read_bytes().replace(b'"version":1', b'"version":2'))
    assert "version 2" in find(tmp_path).problems[0].message


@pytest.mark.timeout(0)
def test_fuzzed_recordings_give_no_bug(tmp_path):
    (path,) = shutil.copytree(FROZEN / "logs", tmp_path / "logs").iterdir()
    for what, damaged in mutations(path.read_bytes(), 15):
        path.write_bytes(damaged)
        text = repr(tb_featimp.report(tmp_path))
        assert OUR_FAULT not in text, what
        assert "This is a bug" not in text, what


def test_recorded_columns_that_cancel_are_ranked_as_a_group(tmp_path):
    model, rows = nn.Linear(3, 1), torch.randn(2000, 3)
    rows[:, 1] = rows[:, 0] + 0.2 * rows[:, 1]
    model.weight.data = torch.tensor([[10.0, -10, 1]])
    tb_featimp.record(tmp_path, model, rows, feature_names=["a", "b", "c"])
    [group] = tb_featimp.report(tmp_path).models[0].groups
    assert (group.members, group.trust) == (("a", "b"), "medium")
    assert group.importance == pytest.approx(2 * 2**0.5, rel=0.15)
