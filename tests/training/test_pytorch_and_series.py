"""The callbacks record by themselves, and measuring takes PyTorch's objects and series as they are."""

import keras
import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import tb_featimp
from tb_featimp.cli.main import main
from tests.torch_graphs import TAILS, Tabular, batch

NAMES = ["shop", "day", "price", "size", "age"]


@pytest.fixture(autouse=True)
def _no_failure_is_logged(caplog):
    keras.utils.set_random_seed(0)
    torch.manual_seed(0)
    yield
    assert [r.getMessage() for r in caplog.get_records("call") if r.name == "tb_featimp"] == []


def shifts(measurement):
    return {feature.name: feature.output_shift for feature in measurement.features}


@pytest.mark.parametrize("as_function", [False, True])
def test_log_importance_takes_a_module_tensors_and_tables(tmp_path, as_function):
    model, x = nn.Linear(2, 1), torch.randn(500, 2, requires_grad=True)
    model.weight.data = torch.tensor([[3.0, 0]])
    predict = (lambda rows: model(rows)) if as_function else model
    found = tb_featimp.log_importance(
        tmp_path, predict, (x, x[:, 0]), step=1, feature_names=["a", "b"], tables={"a": nn.Embedding(4, 2)}
    )
    assert shifts(found) == pytest.approx({"a": 3 * 2**0.5, "b": 0}, rel=0.1, abs=1e-6)
    assert model.training


def test_the_lightning_callback_records_and_measures(tmp_path):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Tabular(TAILS["gate"]).train()

        def forward(self, ids, numbers):
            return self.net(ids, numbers)

        def training_step(self, rows, _):
            return (self(*rows[:2]).ravel() - rows[2]).square().mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.05)

    ids, numbers = batch(512)
    loader = DataLoader(TensorDataset(ids, numbers, 2 * numbers[:, 1]), 32)
    callback = tb_featimp.LightningFeatureImportance(loader, feature_names=NAMES)
    options = {"max_epochs": 2, "enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(logger=TensorBoardLogger(tmp_path), callbacks=[callback], **options).fit(
        Module(), loader
    )
    (model,) = tb_featimp.report(tmp_path).models
    assert (model.features[0].name, model.features[0].basis) == ("size", "distribution of 512 recorded rows")
    assert list(tmp_path.glob("*/version_0/feature_importance/*tfevents*"))


class Doubling(keras.layers.Layer):
    def call(self, x):
        return 2 * x


def test_the_advice_for_custom_layers_works_and_the_keras_callback_follows_it(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2)).astype("float32")
    model = keras.Sequential([keras.Input((2,)), Doubling(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    model.save(tmp_path / "model.keras")
    with pytest.raises(tb_featimp.FeatimpError, match=r"tb_featimp\.record\(log_dir, model, rows\)"):
        tb_featimp.measure_importance(tmp_path, x)
    callback = tb_featimp.FeatureImportance(tmp_path, (x, x[:, 1]), feature_names=["noise", "signal"])
    model.fit(x, x[:, 1], epochs=2, verbose=0, callbacks=[callback])
    model.save(tmp_path / "model.keras")
    (found,) = tb_featimp.report(tmp_path).models
    assert {f.name: f.importance for f in found.features} == pytest.approx(
        {"signal": 2**0.5, "noise": 0}, abs=0.15
    )


def test_a_recorded_keras_model_keeps_the_loss_that_makes_its_output_a_probability(tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 2)).astype("float32")
    model = keras.Sequential([keras.Input((2,)), Doubling(), keras.layers.Dense(1)])
    model.compile("sgd", keras.losses.BinaryCrossentropy(from_logits=True))
    model.save(tmp_path / "model.keras")
    tb_featimp.record(tmp_path, model, x)
    [row] = tb_featimp.explain(tmp_path, x, limit=1).rows
    assert row.probability == pytest.approx(float(keras.ops.sigmoid(model(x[:1]))[0, 0]), abs=1e-5)


def test_a_feature_with_no_score_has_no_rank(tmp_path, capsys):
    columns = [keras.Input((1,), name=name) for name in "ab"]
    model = keras.Model(
        columns, Doubling()(keras.layers.Dense(1)(Doubling()(keras.layers.Concatenate()(columns))))
    )
    model.save(tmp_path / "m.keras")
    main(["report", str(tmp_path), "--format", "csv"])
    header, *rows = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert [(row[header.index("rank")], row[header.index("importance")]) for row in rows] == [("", "")] * 2


def test_a_keras_series_gets_one_score_for_each_variable(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 5, 3)).astype("float32")
    model = keras.Sequential(
        [keras.Input((5, 3)), keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)]
    )
    model.layers[-1].kernel.assign([[1], [4], [0]])
    model.save(tmp_path / "model.keras")
    expected = np.array([1, 4, 0]) * (2 / 5) ** 0.5
    estimated = {f.name: f.importance for f in tb_featimp.report(tmp_path).models[0].features}
    measured = shifts(tb_featimp.measure_importance(tmp_path, {"x": x}))
    for found in (estimated, measured):
        assert [found[f"input[{i}]"] for i in range(3)] == pytest.approx(expected, rel=0.2, abs=1e-6)
    logged = tb_featimp.log_importance(tmp_path, model, (x, x[:, 0, 1]), step=1, feature_names=list("abc"))
    assert [shifts(logged)[name] for name in "abc"] == pytest.approx(expected, rel=0.2, abs=1e-6)
