import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.network import ops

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


def test_dealing_matches_the_rows_that_tensorflow_reads_from_partitions():
    partitions = np.array_split(np.arange(11.0), 3)
    expected = tf.compat.v1.nn.embedding_lookup(partitions, np.arange(11), partition_strategy="mod")
    np.testing.assert_array_equal(ops.ModPartition(3, 11).run([np.arange(11)], None), expected)


@pytest.mark.parametrize(("separator", "split"), [("|", ops.Split(("|",), True)), (None, ops.Split(()))])
def test_splitting_matches_tensorflow(separator, split):
    texts = ["a|b c", "", " x  y||z"]
    words = split.run([np.array(texts, object)], None)
    expected = tf.strings.split(texts, separator).to_list()
    assert [[word.encode() for word in row if word is not None] for row in words] == expected


def test_padding_stays_absent_through_a_lookup_and_a_cross():
    ids = ops.Lookup({"a": 0}).run([np.array([["a", "other", None]], object)], None)
    crossed = ops.Cross(10).run([ids, np.array([[1]])], None)
    assert ids.tolist() == [[0, -1, ops.ABSENT]]
    assert (crossed >= 0).tolist() == [[True, True, False]]
