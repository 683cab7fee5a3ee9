"""Attention layers and `EinsumDense` compute what they do in Keras, from every kind of file."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.live import LiveReader
from tests.importers.keras.helpers import assert_same_outputs, described, layout, outputs, save, scrambled

FILES = ["model.keras", "model.weights.h5", "model.h5", "checkpoint"]
RNG = np.random.default_rng(0)
# Padding comes last, first and not at all.
ROWS = {"words": np.array([[1, 2, 0, 0], [0, 4, 3, 1], [2, 2, 1, 3]]), "series": RNG.normal(size=(3, 5, 3))}


def heads(**settings):
    return layers.MultiHeadAttention(2, 3, **settings)


# Each takes a masked sequence of 4 steps and a plain one of 5.
USES = {
    "multi-head": [
        lambda w, s: heads()(s, s),
        lambda w, s: heads(value_dim=4, use_bias=False, output_shape=(2, 2))(query=s, value=w),
        lambda w, s: heads(use_gate=True)(w, s, layers.Dense(2)(s)),
        lambda w, s: heads(dropout=0.1)(w, value=w, use_causal_mask=True),
        lambda w, s: heads()(w, w, use_causal_mask=True),
        lambda w, s: heads()(w, w, return_attention_scores=True)[1],
        lambda w, s: heads(sliding_window=2)(s, s),
        lambda w, s: heads()(s, s, attention_mask=layers.Dense(5)(s) > 0),
        lambda w, s: layers.GlobalAveragePooling1D()(layers.Add()([w, heads()(w, w)])),
        lambda w, s: layers.GroupQueryAttention(3, 4, 2)(s, w),
    ],
    "single-head": [
        lambda w, s: layers.Attention()([s, s], use_causal_mask=True),
        lambda w, s: layers.Attention(use_scale=True)([w, s, layers.Dense(3)(s)]),
        lambda w, s: layers.Attention(use_scale=True, score_mode="concat")([s, w]),
        lambda w, s: layers.Attention()([w, w], use_causal_mask=True, return_attention_scores=True)[1],
        lambda w, s: layers.Attention()([s, s], mask=[s[..., 0] > 0, s[..., 1] > 0]),
        lambda w, s: layers.GlobalAveragePooling1D()(layers.AdditiveAttention()([w, s])),
    ],
    "einsum": [
        lambda w, s: layers.EinsumDense("abc,cd->abd", (None, 2), "gelu", "d")(s),
        lambda w, s: layers.EinsumDense("abc,dc->adb", (2, 5), bias_axes="d")(s),
        lambda w, s: layers.EinsumDense("abc,bcd->abd", (5, 2), bias_axes="bd")(s),
        lambda w, s: layers.EinsumDense("abc,bde->acde", (3, 2, 2), bias_axes="de")(s),
        lambda w, s: layers.EinsumDense("...x,xy->...y", 2, bias_axes="y")(s),
        lambda w, s: layers.EinsumDense("ab...,bc->ac...", 2, bias_axes="c")(s),
        lambda w, s: layers.EinsumDense("ab,bc->abc", (5, 2))(s[..., 0]),
    ],
}


def model_of(uses):
    x = {
        "words": keras.Input((4,), dtype="int32", name="words"),
        "series": keras.Input((5, 3), name="series"),
    }
    table = layers.Embedding(5, 3, mask_zero=True)
    results = [layers.Flatten()(use(table(x["words"]), x["series"])) for use in uses]
    return keras.Model(x, layers.concatenate([*results, layers.Flatten()(table(x["words"]))]))


def one_of_each():
    return model_of(
        [USES["multi-head"][2], USES["multi-head"][-1], USES["single-head"][2], USES["einsum"][0]]
    )


@pytest.mark.filterwarnings("ignore:.*destroy the mask")
class TestOutputs:
    @pytest.mark.parametrize("kind", USES)
    def test_every_use(self, kind, tmp_path):
        assert_same_outputs(model_of(USES[kind]), ROWS, tmp_path)

    @pytest.mark.parametrize("file", FILES[1:])
    def test_every_format(self, file, tmp_path):
        assert_same_outputs(one_of_each(), ROWS, tmp_path, file)

    def test_a_live_model(self):
        model = scrambled(one_of_each())
        reader = LiveReader(model)
        np.testing.assert_allclose(outputs(describe(reader), reader, ROWS), model(ROWS), rtol=2e-4, atol=2e-5)


def test_a_sequence_of_any_length(tmp_path):
    words = keras.Input((None,), dtype="int32", name="words")
    embedded = layers.Embedding(5, 3, mask_zero=True)(words)
    pooled = layers.GlobalAveragePooling1D()(heads()(embedded, embedded, use_causal_mask=True))
    assert_same_outputs(keras.Model({"words": words}, pooled), {"words": ROWS["words"]}, tmp_path)


@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
def test_each_variable_has_its_sentence_and_its_slots(file, tmp_path):
    x = keras.Input((4, 3))
    model = keras.Model(x, layers.Dense(1)(layers.MultiHeadAttention(3, 3, name="mixer")(x, x)))
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_weights)
    description = described(save(model, tmp_path, file))
    for weight in model.get_layer("mixer").weights:
        (key,) = (key for key, variable in description.variables.items() if weight.path in variable.names)
        part = weight.path.removeprefix("mixer/").removeprefix("attention_").replace("/", " ")
        slot = description.variables[description.slot(key, "mean_square")[0]]
        assert description.variables[key].explanation == f"The {part} of the attention layer mixer."
        assert slot.explanation.startswith(
            f"Adam's second moment for the {part} of the attention layer mixer:"
        )


def test_an_einsum_that_is_a_dense_layer_gives_its_rows_to_the_features(tmp_path):
    model = keras.Sequential([keras.Input((3,)), layers.EinsumDense("ab,bc->ac", 4, "relu"), layers.Dense(1)])
    description = described(save(model, tmp_path, "model.keras"))
    assert layout(description) == {f"input[{i}]": [("numeric", (i, i + 1))] for i in range(3)}


def test_attention_over_two_axes_is_opaque(tmp_path):
    x = keras.Input((2, 2, 3))
    description = described(save(keras.Model(x, heads()(x, x)), tmp_path, "model.keras"))
    assert "MultiHeadAttention" in description.cannot_run


@pytest.mark.parametrize("rows", [4, 2])
def test_an_unknown_layer_with_open_sizes_does_not_cost_the_config(rows, tmp_path):
    class Mixer(layers.Layer):
        def call(self, a, b):
            return (a * b)[:, :rows]

        def compute_output_shape(self, a_shape, b_shape):
            return (None, None, 3)

    x = keras.Input((4,), dtype="int32")
    tokens = layers.Embedding(5, 3)(x)
    model = keras.Model(x, layers.Dense(1)(ops.sum(tokens[:, :rows] + Mixer()(tokens, tokens), 1)))
    description = described(save(model, tmp_path, "model.keras"))
    assert "Mixer" in [op.name for op in description.network.opaque.values()]
