"""Whole Keras 3 models: their wiring, their inputs, and their weights in each format."""

import json

import keras
import numpy as np
import pytest
from keras import layers, ops

from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.live import LiveReader
from tests.importers.keras.helpers import (
    assert_same_outputs,
    described,
    layout,
    outputs,
    part_of,
    save,
    scrambled,
)
from tests.keras_models import features_of, tabular_model, tabular_rows

FILES = ["model.keras", "model.weights.h5", "model.h5", "checkpoint"]
RNG = np.random.default_rng(0)
ROWS = {"z": RNG.normal(size=(8, 1)), "a": RNG.integers(5, size=(8, 1)), "m": RNG.integers(5, size=(8, 1))}


def intricate():
    """Like shapes everywhere, a shared table, and nested models that are called twice."""
    x = {name: keras.Input((1,), name=name, dtype="float32" if name == "z" else "int64") for name in ROWS}
    late, shared = layers.Embedding(5, 2), layers.Embedding(5, 2)
    embedded = [
        layers.Flatten()(table(x[name])) for table, name in ((shared, "m"), (late, "a"), (shared, "a"))
    ]
    tower = keras.Sequential([layers.Dense(7), layers.BatchNormalization(), layers.Dense(7, "tanh")])
    inner = keras.Input((7,))
    block = keras.Model(inner, layers.Add()([inner, layers.Dense(7)(layers.Dense(7, "relu")(inner))]))
    hidden = block(block(tower(layers.concatenate([x["z"], *embedded]))))
    return keras.Model(x, {"price": layers.Dense(1)(hidden), "kind": layers.Dense(3)(hidden)})


@pytest.mark.parametrize("file", FILES)
def test_each_layer_gets_its_own_weights_and_rows_keep_the_order_given(file, tmp_path):
    description = assert_same_outputs(intricate(), ROWS, tmp_path, file)
    assert list(layout(description)) == ["z", "m", "a"]
    assert layout(description)["z"] == [("numeric", (0, 1))]
    assert sorted(layout(description)["a"]) == [("embedding", (3, 5)), ("embedding", (5, 7))]


@pytest.mark.parametrize("file", FILES)
def test_a_sequential_model_on_a_matrix(file, tmp_path):
    model = keras.Sequential(
        [layers.Normalization(), layers.Dense(4, "relu"), layers.Dense(4), layers.Dense(1)]
    )
    description = assert_same_outputs(model, {"input": RNG.normal(size=(8, 4))}, tmp_path, file)
    assert layout(description) == {f"input[{i}]": [("numeric", (i, i + 1))] for i in range(4)}


@pytest.mark.parametrize("file", ["model.keras", "checkpoint"])
def test_a_layer_shared_by_two_nested_models(file, tmp_path):
    shared, x = layers.Dense(3), keras.Input((3,))
    towers = [keras.Sequential([layers.Dense(3, "tanh"), shared]) for _ in range(2)]
    model = keras.Model(x, layers.Dot(1)([tower(x) for tower in towers]))
    assert_same_outputs(model, {"input": RNG.normal(size=(8, 3))}, tmp_path, file)


def test_outputs_have_their_names_links_and_losses(tmp_path):
    x = keras.Input((2,))
    heads = [layers.Dense(1, "sigmoid", name="late")(x), layers.Dense(3, "softmax", name="kind")(x)]
    model = keras.Model(x, [*heads, layers.Dense(1, name="delay")(x)])
    model.compile("sgd", [keras.losses.BinaryCrossentropy(), keras.losses.categorical_crossentropy, "MAE"])
    network = described(save(model, tmp_path, "model.keras")).network
    assert [(output.name, output.link, output.loss) for output in network.outputs] == [
        ("late", "sigmoid", "binary_crossentropy"),
        ("kind", "softmax", "categorical_crossentropy"),
        ("delay", None, "mean_absolute_error"),
    ]


def head(*pieces):
    return layers.Dense(1)(layers.Dense(3, "relu")(layers.concatenate(list(pieces))))


def test_wide_inputs_are_one_feature_only_if_named_and_used_whole(tmp_path):
    whole, sliced = keras.Input((3,), name="vector"), keras.Input((2,), name="ids", dtype="int32")
    unnamed = keras.Input((2,), name="input_layer_4")
    embedded = [layers.Embedding(4, 2)(sliced[:, i]) for i in (1, 0)]
    model = keras.Model([whole, sliced, unnamed], head(whole, *embedded, unnamed))
    assert layout(described(save(model, tmp_path, "model.keras"))) == {
        "vector": [("numeric", (0, 3))],
        "ids[1]": [("embedding", (3, 5))],
        "ids[0]": [("embedding", (5, 7))],
        "input_layer_4[0]": [("numeric", (7, 8))],
        "input_layer_4[1]": [("numeric", (8, 9))],
    }


def test_a_dict_key_names_an_input_that_has_no_name_of_its_own(tmp_path):
    x = {"age": keras.Input((1,)), "pay": keras.Input((1,))}
    model = keras.Model(x, head(x["pay"], x["age"]))
    assert list(layout(described(save(model, tmp_path, "model.keras")))) == ["pay", "age"]


class Dense(layers.Layer):
    """A user's layer under the name of one of Keras's."""

    def build(self, shape):
        self.factor = self.add_weight((shape[-1], 4))

    def call(self, x):
        return ops.sin(x @ self.factor)


@pytest.mark.parametrize("file", ["model.keras", "model.weights.h5"])
def test_unknown_layers_are_opaque_and_the_layout_still_comes_out(file, tmp_path):
    x = {name: keras.Input((1,), name=name) for name in "zam"}
    model = keras.Model(x, head(layers.Lambda(lambda t: t * 2)(x["z"]), Dense()(x["a"]), x["m"]))
    description = described(save(model, tmp_path, file), model.to_json())
    assert [parts[0][1] for parts in layout(description).values()] == [(0, 1), (1, 5), (5, 6)]
    opaque = {op.name: op for op in description.network.opaque.values()}
    assert json.loads(opaque["Lambda"].recipe)["class_name"] == "Lambda"
    assert [description.variables[key].shape for key in opaque["Dense"].variables] == [(1, 4)]
    assert "Lambda, Dense" in description.notes[0] or "Dense, Lambda" in description.notes[0]


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ((8, 8, 1), lambda: [layers.Conv2D(2, 3), layers.MaxPooling2D(), layers.Flatten()]),
        ((5,), lambda: [layers.Embedding(9, 2), layers.GRU(3)]),
    ],
)
def test_an_image_or_a_sequence_is_one_feature_with_a_word_on_getting_more(shape, body, tmp_path):
    model = keras.Sequential([keras.Input(shape), *body(), layers.Dense(1)])
    description = described(save(model, tmp_path, "model.keras"))
    assert list(layout(description)) == ["input"]
    assert {variable.role for variable in description.variables.values()} == {"weight"}
    (note,) = description.notes
    assert "tb_featimp.record(" in note


def test_a_masked_recurrent_layer_is_not_run_without_its_mask(tmp_path):
    model = keras.Sequential([keras.Input((5,)), layers.Embedding(9, 2, mask_zero=True), layers.GRU(1)])
    assert "GRU" in described(save(model, tmp_path, "model.keras")).cannot_run


def stack(*units, names="abc", order="xy"):
    x = {name: keras.Input((1,), name=name) for name in "xy"}
    value = layers.concatenate([x[name] for name in order], name="joined")
    for count, name in zip(units, names, strict=False):
        value = layers.Dense(count, "relu", name=name)(value)
    return keras.Model(x, value, name="stack")


@pytest.mark.parametrize("file", ["model.weights.h5", "checkpoint"])
def test_the_logged_config_of_another_model_is_rejected(file, tmp_path):
    model = stack(4, 1)
    save(model, tmp_path, file)
    others = [stack(5, 1), stack(4), stack(4, 1, 1), stack(4, 1, names="pq", order="yx")]
    for other in others:
        description = described(tmp_path, other.to_json())
        assert description.assumed
        assert "not of this model" in description.notes[0]
    description = described(tmp_path, *(other.to_json() for other in others), model.to_json())
    assert (list(layout(description)), description.notes) == (["x", "y"], ())


def test_a_stale_config_beside_the_weights_is_rejected(tmp_path):
    model = stack(4, 1)
    config = save(model, tmp_path, "m.weights.h5") / "m.json"
    config.write_text(model.to_json())
    assert list(layout(described(tmp_path))) == ["x", "y"]
    config.write_text(stack(4).to_json())
    assert described(tmp_path).assumed


def test_two_logged_configs_that_both_fit_are_reported(tmp_path):
    model = stack(4, 1)
    description = described(
        save(model, tmp_path, "m.weights.h5"), model.to_json(), stack(4, 1, order="yx").to_json()
    )
    assert list(layout(description)) == ["x", "y"]
    assert "several different Keras configs" in description.notes[0]


def test_names_are_those_under_which_keras_logs_histograms(tmp_path):
    model = intricate()
    variables = described(save(model, tmp_path, "model.keras")).variables.values()
    for weight in model.weights:
        assert [v.shape for v in variables if weight.path in v.names] == [tuple(weight.shape)]


def test_a_live_model_is_described_and_read_as_it_changes():
    rows = tabular_rows(16)
    model = tabular_model(rows)
    reader = LiveReader(model)
    description = describe(reader)
    assert set(part_of(description, "colour").labels.values()) == {"(unknown)", "red", "green", "blue"}
    expected = scrambled(model)(features_of(rows))
    np.testing.assert_allclose(outputs(description, reader, rows), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "mixed_float16"])
def test_weights_of_any_float_type_are_weights(dtype, tmp_path):
    model = keras.Sequential(
        [keras.Input((2,)), layers.Dense(3, dtype=dtype, name="größe <b>"), layers.Dense(1)]
    )
    description = described(save(model, tmp_path, "model.keras"))
    assert {variable.role for variable in description.variables.values()} == {"weight"}
    assert "größe <b>/kernel" in description.variables[part_of(description, "input[0]").kernel].names


def test_a_quantized_layer_is_not_mistaken_for_a_plain_one(tmp_path):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(3, use_bias=False)])
    model.quantize("int8")
    description = described(save(model, tmp_path, "model.keras"))
    assert [op.name for op in description.network.opaque.values()] == ["Dense"]


def test_group_names_with_backslashes_as_windows_writes_them(tmp_path):
    import h5py

    model = stack(4, 1)
    with h5py.File(save(model, tmp_path, "m.weights.h5") / "m.weights.h5", "a") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"layers\\{name}")
    assert part_of(described(tmp_path, model.to_json()), "y").kernel == "layers\\dense/vars/0"
