"""Roles in name-based checkpoints that come with no graph."""

import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.importers.describe import describe
from tests.importers.keras.helpers import described
from tests.memory import MemoryReader

v1 = tf.compat.v1


def variables_named(shapes):
    return describe(
        MemoryReader({key: np.zeros(shape, "float32") for key, shape in shapes.items()})
    ).variables


@pytest.mark.parametrize(
    ("optimizer", "kinds"),
    [
        (lambda: v1.train.AdamOptimizer(), {"m": "momentum", "v": "mean_square"}),
        (lambda: v1.train.AdagradOptimizer(0.1), {"accumulator": "sum_square"}),
        (lambda: v1.train.ProximalAdagradOptimizer(0.1), {"accumulator": "sum_square"}),
        (lambda: v1.train.AdadeltaOptimizer(), {"accum": "mean_square", "accum_update": "other"}),
        (lambda: v1.train.FtrlOptimizer(0.1), {"accum": "sum_square", "linear": "other"}),
        (lambda: v1.train.MomentumOptimizer(0.1, 0.9), {"momentum": "momentum"}),
        (lambda: v1.train.RMSPropOptimizer(0.1), {"rms": "mean_square", "momentum": "other"}),
        (
            lambda: v1.train.RMSPropOptimizer(0.1, centered=True),
            {"rms": "mean_square", "mg": "momentum", "momentum": "other"},
        ),
    ],
)
def test_tensorflow_1_slots_are_tied_by_name(optimizer, kinds, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("net"):
            weight = v1.get_variable("w", (4, 2))
            parted = v1.get_variable("table", (4, 2), partitioner=v1.fixed_size_partitioner(2))
        optimizer = optimizer()
        with v1.variable_scope("train"):
            loss = tf.reduce_sum(weight * tf.convert_to_tensor(parted))
            optimizer.minimize(loss, v1.train.get_or_create_global_step())
        averages = tf.train.ExponentialMovingAverage(0.9)
        averages.apply([weight])
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "model"), write_meta_graph=False)
        expected = {optimizer.get_slot(weight, slot).op.name: kind for slot, kind in kinds.items()}
    variables = described(tmp_path).variables
    assert [key for key, variable in sorted(variables.items()) if variable.role == "weight"] == [
        "net/table",
        "net/w",
    ]
    slots = {key: variable.slot for key, variable in variables.items() if variable.slot}
    tied = {key: slot.kind for key, slot in slots.items() if slot.weight == "net/w"}
    assert tied == expected | {averages.average_name(weight): "other"}
    # Under an outer scope, each partition's slot gets a key of its own.
    partial = [slot.kind for slot in slots.values() if slot.weight == "net/table"]
    assert partial == ["other"] * 2 * len(kinds)


def test_a_mangled_slot_of_a_partitioned_kernel_is_explained():
    slot = "dnn/hiddenlayer_0/weights/nlayer_0/weights/part_0/Adam_1"
    variables = variables_named(
        {"dnn/hiddenlayer_0/weights": (6, 4), slot: (6, 4), "dnn/logits/weights": (4, 1)}
    )
    assert variables[slot].explanation.startswith(
        "Adam's second moment for the first layer's kernel: a running"
    )


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("training/Adagrad/net/kernel/accumulator", "sum_square"),
        ("training/RMSprop/net/kernel/rms", "mean_square"),
        ("cond_1/Adam/v/net/kernel", "mean_square"),
        ("net/kernel/adam_v", "mean_square"),
        ("net/kernel/Adam_3", "mean_square"),
        ("net/kernel/MyOptimizer", "other"),
    ],
)
def test_other_spellings_of_a_slot(key, kind):
    slot = variables_named({"net/kernel": (3, 2), key: (3, 2)})[key].slot
    assert (slot.weight, slot.kind) == ("net/kernel", kind)


def test_weights_with_the_short_names_of_slots_stay_weights():
    variables = variables_named({"fm": (3, 2), "fm/v": (3, 2), "fm/m": (3, 2), "wide/linear": (3, 2)})
    assert {variable.role for variable in variables.values()} == {"weight"}


def test_a_slot_whose_weight_is_missing_does_not_pose_as_one():
    variable = variables_named({"gone/Adam": (3, 2)})["gone/Adam"]
    assert (variable.role, variable.slot) == ("optimizer", None)


def test_strings_tables_counters_and_statistics_are_not_weights(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    state = tf.train.Checkpoint(
        words=tf.Variable(["a", "b"]),
        table=table,
        position=iter(tf.data.Dataset.range(3)),
        step=tf.Variable(3),
        norm=tf.train.Checkpoint(moving_mean=tf.Variable([0.0])),
        empty=tf.Variable(tf.zeros((0, 2))),
        half=tf.Variable(tf.ones(2, tf.bfloat16)),
    )
    state.write(str(tmp_path / "state"))
    variables = described(tmp_path).variables
    assert {v.names[0] for v in variables.values() if v.role == "weight"} == {"empty", "half"}
    assert all(variable.explanation.endswith(".") for variable in variables.values())
