"""Real exports give their framework's own outputs, and the layout that the model has."""

import keras
import numpy as np
import pytest
import torch
from torch import nn

import tb_featimp
from tb_featimp.errors import CannotRunError
from tests.torch_graphs import (
    LAYOUT,
    TAILS,
    Tabular,
    assert_equals_pytorch,
    attending,
    batch,
    export,
    layout,
    traced,
)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("rows", [None, 1, 12], ids=["any batch", "one row", "as many rows as units"])
@pytest.mark.parametrize("tail", TAILS)
def test_plain_networks_run_without_onnx_runtime(tmp_path, tail, rows):
    model = Tabular(TAILS[tail])
    export(model, tmp_path / "model.onnx", rows=rows)
    description = assert_equals_pytorch(tmp_path, model)
    assert not description.network.opaque
    assert layout(description) == LAYOUT


def test_the_newer_exporter_with_external_data(tmp_path):
    model = Tabular(lambda self, x: TAILS["fields"](self, TAILS["pieces"](self, x)))
    export(model, tmp_path / "model.onnx", dynamo=True)
    assert (tmp_path / "model.onnx.data").exists()
    description = assert_equals_pytorch(tmp_path, model)
    assert not description.network.opaque
    assert layout(description) == LAYOUT


@pytest.mark.parametrize("rows", [None, 1, 4])
def test_what_follows_an_unknown_operator_goes_to_onnx_runtime(tmp_path, rows):
    model = attending()
    export(model, tmp_path / "model.onnx", rows=rows)
    description = assert_equals_pytorch(tmp_path, model)
    assert len(description.network.opaque) == 1
    assert layout(description) == LAYOUT


def test_every_variable_has_a_role_and_a_sentence(tmp_path):
    export(Tabular(), tmp_path / "model.onnx")
    variables = traced(tmp_path).variables
    assert variables["tables.0.weight"].explanation == "The embedding table of ids[0]."
    assert variables["first.bias"].explanation == "The first layer's bias."
    assert {key for key, v in variables.items() if v.role != "weight"} == {
        "norm.running_mean",
        "norm.running_var",
    }


def test_a_final_sigmoid_is_the_link_and_other_outputs_are_left_out(tmp_path):
    class Serving(Tabular):
        def forward(self, ids, numbers):
            logit = super().forward(ids, numbers)
            return logit.sigmoid().squeeze(1), (logit > 0).long(), logit.mean()

    model = Serving()
    export(model, tmp_path / "model.onnx")
    description, outputs = traced(tmp_path, batch(5))
    assert [output.link for output in description.network.outputs] == ["sigmoid"]
    np.testing.assert_allclose(outputs, Tabular.forward(model, *batch(5)).detach(), atol=1e-5)


def test_a_column_that_the_model_ignores_keeps_its_place(tmp_path):
    class Picky(nn.Linear):
        def forward(self, x):
            return super().forward(x[:, [0, 2]])

    model = Picky(2, 1)
    torch.onnx.export(model, torch.ones(1, 3), tmp_path / "model.onnx", dynamo=False)
    scores = {f.name: f.importance for f in tb_featimp.report(tmp_path).models[0].features}
    assert scores["input[0]"] > 0
    assert not scores["input[1]"]
    outputs = tb_featimp.predict(tmp_path, {"a": [1.0], "b": [9.0], "c": [2.0]}).outputs
    assert np.ravel(outputs) == pytest.approx([model(torch.tensor([[1.0, 9, 2]])).item()], abs=1e-6)


def test_a_number_that_is_spread_over_a_vector_is_taken_as_standard_before_that(tmp_path):
    class Fields(nn.Linear):
        def forward(self, x):
            return super().forward((x[..., None] * torch.tensor([[0.001, 1], [0.5, 0.5]])).flatten(1))

    model = Fields(4, 1)
    nn.init.ones_(model.weight)
    torch.onnx.export(model, torch.ones(1, 2), tmp_path / "model.onnx", dynamo=False)
    scores = [feature.importance for feature in tb_featimp.report(tmp_path).models[0].features]
    assert scores == pytest.approx([2**0.5] * 2, rel=0.1)


def test_a_graph_that_mixes_rows_is_refused(tmp_path):
    export(Tabular(lambda _, x: x - x.mean(0)), tmp_path / "model.onnx")
    with pytest.raises(CannotRunError, match="depends on chance or on the other rows"):
        traced(tmp_path, batch(5))


def test_an_export_of_tf2onnx(tmp_path):
    ids, numbers = keras.Input((1,), dtype="int32", name="shop"), keras.Input((3,), name="numbers")
    shop = keras.layers.Flatten()(keras.layers.Embedding(5, 4)(ids))
    hidden = keras.layers.Dense(6, "relu")(keras.layers.Concatenate()([numbers, shop]))
    model = keras.Model([ids, numbers], keras.layers.Dense(2)(keras.layers.LayerNormalization()(hidden)))
    inputs = [batch(6)[0][:, :1].numpy().astype("int32"), batch(6)[1].numpy()]
    expected = model(inputs)
    model.export(tmp_path / "model.onnx", format="onnx", verbose=False)
    description, outputs = traced(tmp_path, inputs)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    assert [(f.name, f.parts[0].rows) for f in description.features][2:] == [
        ("numbers[2]", (2, 3)),
        ("shop", (3, 7)),
    ]


def test_an_export_serves_as_the_graph_of_later_state_dicts(tmp_path):
    def build():
        return Tabular(
            lambda self, x: self.more["mix"](x.view(-1, 3, 4)).flatten(1).tanh(), mix=nn.Linear(4, 4)
        )

    export(build(), tmp_path / "model.onnx")
    later = build()
    torch.save({f"net.{key}": value for key, value in later.state_dict().items()}, tmp_path / "epoch_3.pt")
    description = assert_equals_pytorch(tmp_path, later, ending=".pt")
    assert "model.onnx" in description.source


def test_a_state_dict_and_its_own_export_are_one_model(tmp_path):
    export(model := Tabular(TAILS["gate"]), tmp_path / "model.onnx")
    torch.save(model.state_dict(), tmp_path / "model.pt")
    assert "model.onnx" in assert_equals_pytorch(tmp_path, model).source


def test_an_export_that_lacks_a_weight_is_not_taken_for_the_graph(tmp_path):
    export(Tabular(), tmp_path / "model.onnx")
    torch.save(Tabular(gate=nn.Linear(12, 12)).state_dict(), tmp_path / "model.pt")
    description = traced(tmp_path, ending=".pt")
    assert "model.onnx" not in description.source
    assert any("model.onnx is not used" in note and "more.gate.weight" in note for note in description.notes)


def test_an_export_of_another_run_is_not_taken_for_the_graph(tmp_path):
    for run in "ab":
        (tmp_path / run).mkdir()
    export(Tabular(), tmp_path / "a" / "model.onnx")
    torch.save(Tabular(TAILS["gate"]).state_dict(), tmp_path / "b" / "model.pt")
    assert "model.onnx" not in traced(tmp_path, ending=".pt").source
