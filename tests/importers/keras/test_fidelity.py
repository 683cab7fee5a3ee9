"""Models that are easy to run wrongly give Keras's own output, or a refusal that names the cause."""

import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from tb_featimp.errors import CannotRunError
from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.live import LiveReader
from tests.importers.keras.helpers import described, layout, opened, outputs_with_worker, save, scrambled

RNG = np.random.default_rng(0)
NUMBERS, SERIES = RNG.normal(size=(5, 3)).astype("float32"), RNG.normal(size=(5, 2, 3)).astype("float32")
TIMES, IDS = 1.7e9 + RNG.uniform(0, 500, (5, 3)), np.array([[1, 2, 0], [3, 0, 0]])
TEXTS = np.array([["red shoe"], ["blue hat"], ["red hat"]])


def model_of(body, rows):
    x = keras.Input(rows.shape[1:], dtype="string" if rows.dtype.kind == "U" else str(rows.dtype), name="x")
    return scrambled(keras.Model(x, layers.Dense(2)(layers.Flatten()(body(x)))))


def run(model, rows, folder, file="model.keras"):
    with opened(save(model, folder, file)) as reader:
        description = describe(reader, logged_configs=lambda: [model.to_json().encode()])
        return outputs_with_worker(description, reader, {"x": rows, "input": rows})


def adapted(layer, rows):
    layer.adapt(rows)
    return layer


def masked_mean(layer):
    return lambda x: layers.GlobalAveragePooling1D()(layer(layers.Embedding(4, 2, mask_zero=True)(x)))


def two_norms(x):
    return layers.TimeDistributed(
        keras.Sequential([layers.LayerNormalization(), layers.BatchNormalization()])
    )(x)


def namesakes(x, activation="tanh"):
    other, shared = layers.Dense(3, activation, name="same"), layers.Dense(3, name="same")
    for layer in (other, shared, shared):
        x = keras.Sequential([layer])(x)
    return x


EQUAL = {
    "Normalization of a middle axis": (layers.Normalization(1), SERIES),
    "TextVectorization": (adapted(layers.TextVectorization(output_mode="count"), TEXTS), TEXTS),
    "salted lookup": (
        adapted(layers.StringLookup(num_oov_indices=3, salt=7, output_mode="one_hot"), TEXTS[:1]),
        TEXTS,
    ),
    "salted hashing": (layers.Hashing(5, salt=7, output_mode="one_hot"), TEXTS),
    "LoRA": (layers.Dense(3, lora_rank=2), NUMBERS),
    "float64 that Keras rounds too": (layers.Normalization(mean=1.7e9, variance=1e4), TIMES),
    "float64 of ordinary size": (layers.Normalization(dtype="float64"), NUMBERS.astype("float64")),
    "mask through Rescaling": (masked_mean(layers.Rescaling(2, 1)), IDS),
    "mask through Normalization": (masked_mean(layers.Normalization()), IDS),
    "shared layer with a namesake": (namesakes, NUMBERS),
    "UnitNormalization of tiny values": (layers.UnitNormalization(), NUMBERS * 1e-9),
}


@pytest.mark.parametrize("case", EQUAL)
def test_the_output_is_that_of_keras(case, tmp_path):
    body, rows = EQUAL[case]
    model = model_of(body, rows)
    np.testing.assert_allclose(run(model, rows, tmp_path), model(tf.constant(rows)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("file", ["model.keras", "model.h5", "checkpoint"])
def test_a_wrapped_model_gets_its_weights_in_order(file, tmp_path):
    model = model_of(two_norms, SERIES)
    np.testing.assert_allclose(run(model, SERIES, tmp_path, file), model(SERIES), rtol=1e-4, atol=1e-5)


def test_functions_between_layers_do_not_shift_the_weights_of_a_checkpoint(tmp_path):
    model = model_of(lambda x: layers.Dense(3)(ops.sin(layers.Dense(3)(x * 2))), NUMBERS)
    np.testing.assert_allclose(run(model, NUMBERS, tmp_path, "checkpoint"), model(NUMBERS), atol=1e-5)


def test_a_shared_layer_is_not_guessed_among_namesakes_with_equal_settings(tmp_path):
    description = described(save(model_of(lambda x: namesakes(x, None), NUMBERS), tmp_path, "model.keras"))
    assert description.network is None
    assert "which of the layers called 'same' is shared" in description.notes[0]


class Softmax(layers.Layer):
    def call(self, x):
        return 2 * x


class Masking(Softmax):
    pass


class ReLU(layers.ReLU):
    def get_config(self):
        return super().get_config() | {"gain": 2}


REFUSED = [
    ("model.keras", Softmax(), NUMBERS, "custom class Softmax"),
    ("model.h5", Softmax(), NUMBERS, "Softmax"),
    ("model.h5", Masking(), NUMBERS, "Masking was not run: it is a custom class"),
    ("model.h5", ReLU(), NUMBERS, "ReLU"),
    ("model.h5", layers.Dense(3, lora_rank=2), NUMBERS, "Dense with LoRA"),
    ("model.weights.h5", adapted(layers.TextVectorization(output_mode="count"), TEXTS), TEXTS, "TextVect"),
    ("model.keras", lambda x: x - 1.7e9, TIMES, "float64"),
    ("model.keras", layers.Normalization(mean=1.7e9, variance=1e4, dtype="float64"), TIMES, "float64"),
    ("model.keras", lambda x: ops.cast(x, "uint8"), IDS * 200, "casts to uint8"),
    ("model.keras", lambda x: x - 2, IDS.astype("uint8"), "computes in uint8"),
    ("model.keras", layers.Dense(3, dtype="mixed_bfloat16"), NUMBERS, "computes in bfloat16"),
    ("model.keras", lambda x: ops.softmax(x, None), NUMBERS, "Softmax"),
    ("model.keras", lambda x: ops.cumsum(x, 0), NUMBERS, "Cumsum was not run: .* the other rows"),
]


@pytest.mark.parametrize(("file", "body", "rows", "cause"), REFUSED, ids=[case[-1] for case in REFUSED])
def test_the_refusal_names_the_cause(file, body, rows, cause, tmp_path):
    with pytest.raises(CannotRunError, match=cause):
        run(model_of(body, rows), rows, tmp_path, file)


class Trainer(keras.Model):
    pass


class Doubler(keras.Model):
    def call(self, x):
        return 2 * super().call(x)


@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
def test_a_subclass_that_may_have_its_own_call_keeps_its_layout_but_is_not_run(file, tmp_path):
    x = keras.Input((2,))
    description = described(save(Doubler(x, layers.Dense(1)(layers.Dense(3)(x))), tmp_path, file))
    assert layout(description)["input[1]"] == [("numeric", (1, 2))]
    assert "the subclassed model Doubler" in description.cannot_run


def test_a_live_subclass_is_run_only_if_it_keeps_the_call_of_keras():
    x = keras.Input((2,))
    assert describe(LiveReader(Trainer(x, layers.Dense(1)(x)))).cannot_run is None
    assert "Doubler" in describe(LiveReader(Doubler(x, layers.Dense(1)(x)))).cannot_run


def test_a_vocabulary_in_a_windows_code_page_is_not_guessed(tmp_path):
    words = np.array([["café"], ["thé"]])
    model_of(adapted(layers.StringLookup(output_mode="one_hot"), words), words).save(tmp_path / "m.keras")
    (tmp_path / "run").mkdir()
    with zipfile.ZipFile(tmp_path / "m.keras") as old, zipfile.ZipFile(tmp_path / "run/m.keras", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().encode("cp1252") if ".txt" in name else old.read(name))
    description = described(tmp_path / "run")
    assert "Windows code page" in description.notes[0]
    assert "no vocabulary" in description.cannot_run


@pytest.mark.parametrize("file", ["model.keras", "model.weights.h5"])
@pytest.mark.parametrize(("setting", "meaning"), [("use_ema", "moving average"), ("momentum", "momentum")])
def test_the_moving_average_of_sgd_is_told_from_its_momentum(file, setting, meaning, tmp_path):
    model = model_of(layers.Dense(4), NUMBERS)
    model.compile(keras.optimizers.SGD(**{setting: 0.9}), "mse", run_eagerly=True)
    model.train_on_batch(NUMBERS, NUMBERS[:, :2])
    variables = described(save(model, tmp_path, file)).variables.values()
    assert [variable.slot.meaning for variable in variables if variable.slot] == [meaning] * 4
