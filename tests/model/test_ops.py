import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.model import ops

WORDS = np.array([["a", "été"], ["x" * 100, "b"]], object)
NUMBERS = np.array([[7], [-3]])


@pytest.mark.parametrize(
    "name",
    [
        "celu",
        "elu",
        "gelu",
        "hard_sigmoid",
        "hard_silu",
        "leaky_relu",
        "log_sigmoid",
        "mish",
        "relu",
        "relu6",
        "selu",
        "sigmoid",
        "silu",
        "softplus",
        "softsign",
        "tanh",
    ],
)
def test_activations_match_keras(name):
    x = np.linspace(-8, 8, 101, dtype="float32")[None]
    np.testing.assert_allclose(ops.Apply(name).run([x], None), keras.activations.get(name)(x), atol=2e-6)


@pytest.mark.parametrize(("values", "mask"), [(WORDS, None), (NUMBERS, None), (WORDS, "a")])
def test_hashing_matches_keras(values, mask):
    expected = keras.layers.Hashing(1000, mask_value=mask)(tf.constant(values))
    np.testing.assert_array_equal(ops.Hash(1000, mask).run([values], None), expected)


def test_crossing_matches_tensorflow():
    expected = tf.sparse.cross_hashed([tf.constant(WORDS), tf.constant(NUMBERS)], num_buckets=997)
    np.testing.assert_array_equal(ops.Cross(997).run([WORDS, NUMBERS], None), tf.sparse.to_dense(expected))
