"""The slots of Keras 3's optimizers, checked against the optimizer's own lists."""

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, optimizers

from tb_featimp.importers.describe import describe
from tests.importers.keras.helpers import opened, save, scrambled

MOMENTS = {"_momentums": "momentum", "_velocities": "mean_square"}
CASES = {
    "Adadelta": ({}, {"_accumulated_grads": "mean_square", "_accumulated_delta_vars": "other"}),
    "Adagrad": ({}, {"_accumulators": "sum_square"}),
    "Adam": (
        {"amsgrad": True, "use_ema": True},
        MOMENTS | {"_velocity_hats": "other", "_model_variables_moving_average": "other"},
    ),
    "AdamW": ({}, MOMENTS),
    "Adamax": ({}, {"_m": "momentum", "_u": "other"}),
    "Ftrl": ({}, {"_accumulators": "sum_square", "_linears": "other"}),
    "Lion": ({}, {"_momentums": "momentum"}),
    "Nadam": ({}, MOMENTS),
    "RMSprop": (
        {"momentum": 0.5, "centered": True},
        {"_velocities": "mean_square", "_momentums": "other", "_average_gradients": "momentum"},
    ),
    "SGD": ({"momentum": 0.5}, {"momentums": "momentum"}),
}


def like_shapes():
    """The order of its weights is not the order of their paths, and most share their shape with another."""
    x = [keras.Input((1,), dtype="int32") for _ in range(2)]
    joined = layers.Flatten()(layers.concatenate([layers.Embedding(9, 3)(ids) for ids in x]))
    hidden = layers.Dense(6)(layers.BatchNormalization()(layers.Dense(6)(joined)))
    return scrambled(keras.Model(x, hidden))


def stepped(optimizer, weights):
    rng = np.random.default_rng(0)
    gradients = [tf.constant(rng.normal(0, 0.1, weight.shape), "float32") for weight in weights]
    optimizer.apply(gradients, weights)
    return optimizer


def trained(optimizer, model=None):
    model = model or like_shapes()
    model.compile(optimizer, "mse")
    stepped(model.optimizer, model.trainable_weights)
    return model


def ties(folder):
    """Each slot's kind, values and weight's values."""
    with opened(folder) as reader:
        variables = describe(reader).variables
        slots = {key: variable.slot for key, variable in variables.items() if variable.slot}
        return variables, sorted(
            (slot.kind, repr(reader.read(key).tolist()), repr(reader.read(slot.weight).tolist()))
            for key, slot in slots.items()
        )


def true_ties(optimizer, lists):
    return sorted(
        (kind, repr(slot.numpy().tolist()), repr(weight.numpy().tolist()))
        for attribute, kind in lists.items()
        for slot, weight in zip(getattr(optimizer, attribute), optimizer._trainable_variables, strict=True)
    )


COMMON = ("Adam", "RMSprop")


@pytest.mark.parametrize(
    "name", [n if n in COMMON else pytest.param(n, marks=pytest.mark.slow) for n in CASES]
)
def test_every_slot_is_tied_to_its_weight_in_every_format(name, tmp_path):
    settings, lists = CASES[name]
    model = trained(getattr(optimizers, name)(**settings))
    for file in ("model.keras", "model.weights.h5", "model.h5", "checkpoint"):
        variables, found = ties(save(model, tmp_path / file.replace(".", "-"), file))
        assert found == true_ties(model.optimizer, lists), file
        assert {v.slot.optimizer for v in variables.values() if v.slot} == {name}
        assert sum(v.role == "weight" for v in variables.values()) == len(model.trainable_weights)
        assert sum(v.counts_updates for v in variables.values()) == 1


def test_settings_come_from_the_config_and_sentences_from_the_network(tmp_path):
    variables, _ = ties(save(trained(optimizers.Adam(beta_2=0.95)), tmp_path / "adam", "model.keras"))
    second = variables["optimizer/vars/7"]
    assert second.explanation.startswith("Adam's second moment for the first layer's kernel: a running")
    assert (second.slot.weight, second.slot.decay) == ("layers/dense/vars/0", 0.95)
    adagrad = optimizers.Adagrad(initial_accumulator_value=0.3)
    variables, _ = ties(save(trained(adagrad), tmp_path / "adagrad", "model.keras"))
    assert variables["optimizer/vars/2"].slot.initial == 0.3


@pytest.mark.parametrize("file", ["model.keras", "model.weights.h5", "checkpoint"])
def test_loss_scaling_leaves_one_set_of_slots(file, tmp_path):
    model = trained(optimizers.LossScaleOptimizer(optimizers.Adam()))
    variables, found = ties(save(model, tmp_path, file))
    assert found == true_ties(model.optimizer.inner_optimizer, MOMENTS)
    assert sum(v.role == "weight" for v in variables.values()) == len(model.trainable_weights)


def test_a_frozen_layer_has_no_slots(tmp_path):
    model = like_shapes()
    next(layer for layer in model.layers if isinstance(layer, layers.Embedding)).trainable = False
    assert ties(save(trained("adam", model), tmp_path, "model.keras"))[1] == true_ties(
        model.optimizer, MOMENTS
    )


@pytest.mark.parametrize(("name", "identified"), [("AdamW", None), ("Ftrl", "Ftrl")])
def test_an_unnamed_optimizers_slots_are_known_by_their_values(name, identified, tmp_path):
    model = trained(getattr(optimizers, name)())
    with h5py.File(save(model, tmp_path, "m.weights.h5") / "m.weights.h5", "a") as file:
        del file["optimizer/vars"].attrs["name"]
    variables, found = ties(tmp_path)
    assert found == true_ties(model.optimizer, CASES[name][1])
    assert {v.slot.optimizer for v in variables.values() if v.slot} == {identified}


class Towers(keras.Model):
    def __init__(self):
        super().__init__()
        self.item_b, self.item_a = layers.Embedding(9, 3), layers.Embedding(9, 3)
        self.head = layers.Dense(1)

    def call(self, ids):
        return self.head(self.item_a(ids) * self.item_b(ids))


def towers():
    model = Towers()
    model(np.zeros((1, 1), "int32"))
    return scrambled(model)


def test_slots_that_only_an_unrecorded_order_would_tie_stay_untied(tmp_path):
    variables, _ = ties(save(trained("adam", towers()), tmp_path, "model.weights.h5"))
    untied = [v for v in variables.values() if v.role == "optimizer" and v.shape and not v.slot]
    assert [v.shape for v in untied] == [(9, 3)] * 4
    assert "do not settle" in untied[0].explanation
    assert variables["optimizer/vars/7"].slot.weight == "head/vars/0"


def test_two_optimizers_in_a_custom_loop(tmp_path):
    model = towers()
    sparse = stepped(optimizers.Adagrad(), model.trainable_weights[:2])
    dense = stepped(optimizers.Adam(), model.trainable_weights[2:])
    tf.train.Checkpoint(a=sparse, b=dense, model=model).write(str(tmp_path / "loop"))
    variables, found = ties(tmp_path)
    assert found == sorted(true_ties(sparse, CASES["Adagrad"][1]) + true_ties(dense, MOMENTS))
    assert sum(v.role == "weight" for v in variables.values()) == 4
