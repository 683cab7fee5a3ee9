"""Our own Fingerprint64 equals TensorFlow's."""

import numpy as np

from tb_featimp.network.ops.fingerprint import fingerprint64


def test_words_of_every_length_hash_as_in_tensorflow():
    import tensorflow as tf

    random = np.random.default_rng(0)
    words = [random.bytes(size) for size in [*range(300), 5000] for _ in range(5)]
    expected = tf.fingerprint(tf.constant(words)).numpy().view("<u8").ravel().tolist()
    assert list(map(fingerprint64, words)) == expected
