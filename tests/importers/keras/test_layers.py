"""Each layer and operation computes what it does in Keras 3."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from tests.importers.keras.helpers import assert_same_outputs, layout

NUMBERS = np.random.default_rng(0).normal(0, 2, (9, 6)).astype("float32")

ACTIVATIONS = "celu elu exponential gelu hard_sigmoid hard_silu leaky_relu log_sigmoid log_softmax mish relu"
ACTIVATIONS += " relu6 selu sigmoid silu softmax softplus softsign swish tanh"


def grid(x):
    return layers.Reshape((2, 3))(x)


def pair(x):
    return [x, layers.Dense(6)(x)]


GROUPS = {
    "activations": [layers.Activation(name) for name in ACTIVATIONS.split()],
    "activation layers": [
        layers.ELU(0.5),
        layers.LeakyReLU(0.1),
        layers.PReLU(),
        layers.ReLU(),
        layers.ReLU(max_value=1.5, negative_slope=0.2),
        layers.ReLU(threshold=0.5, negative_slope=0.1),
        layers.Softmax(),
        layers.Dense(2, activation=layers.PReLU()),
        layers.Dense(2, activation=keras.activations.tanh, use_bias=False),
    ],
    "normalization": [
        layers.BatchNormalization(),
        layers.BatchNormalization(scale=False, epsilon=0.1),
        layers.BatchNormalization(center=False, trainable=False),
        layers.LayerNormalization(),
        layers.LayerNormalization(scale=False),
        layers.RMSNormalization(),
        layers.UnitNormalization(),
        layers.Normalization(),
        layers.Normalization(axis=None),
        layers.Normalization(invert=True),
        layers.Normalization(mean=list(range(6)), variance=[4] * 6),
        layers.Rescaling(0.5, 2),
    ],
    "dropout and noise": [
        layers.Dropout(0.5),
        layers.AlphaDropout(0.5),
        layers.GaussianDropout(0.5),
        layers.GaussianNoise(1.0),
        layers.ActivityRegularization(l1=0.1),
        layers.Identity(),
    ],
    "merges": [
        *(
            lambda x, merge=merge: merge()(pair(x))
            for merge in (
                layers.Add,
                layers.Average,
                layers.Maximum,
                layers.Minimum,
                layers.Multiply,
                layers.Subtract,
            )
        ),
        lambda x: layers.Dot(1)(pair(x)),
        lambda x: layers.Dot(-1, normalize=True)(pair(x)),
        lambda x: layers.Dot(2)([grid(y) for y in pair(x)]),
        lambda x: layers.Dot((2, 1))([grid(x), layers.Dense(3)(x)]),
        lambda x: layers.Concatenate(axis=1)([grid(y) for y in pair(x)]),
    ],
    "reshapes and pooling": [
        lambda x: layers.Permute((2, 1))(grid(x)),
        lambda x: layers.Dense(2)(grid(x)),
        layers.RepeatVector(2),
        lambda x: layers.GlobalAveragePooling1D(keepdims=True)(grid(x)),
        lambda x: layers.GlobalMaxPooling1D()(grid(x)),
    ],
    "arithmetic": [
        lambda x: 2 - x * 3 / (1 + x**2) + np.arange(6, dtype="float32"),
        lambda x: -abs(x) % 2 + x // 2,
        lambda x: ops.where(x > 0, ops.log1p(ops.abs(x)), ops.square(x)),
        lambda x: ops.cast(ops.logical_and(x > -1, x <= 1), "float32"),
        lambda x: ops.clip(x, -1, 0.5) + ops.maximum(x, 0.3),
        lambda x: ops.gelu(x) + ops.leaky_relu(x, 0.3) + ops.elu(x, 0.5) + ops.sigmoid(x) + ops.relu(x),
        lambda x: ops.softmax(grid(x), axis=1),
        lambda x: ops.sum(x, axis=1, keepdims=True) + ops.mean(x, -1, True) + ops.max(x, 1, True),
        lambda x: ops.prod(grid(x), axis=1) + ops.min(grid(x), axis=1),
        lambda x: ops.one_hot(ops.cast(x > 0, "int32"), 2),
    ],
    "indexing": [
        lambda x: x[:, 1:5:2],
        lambda x: ops.expand_dims(x[..., -1], -1),
        lambda x: grid(x)[:, 0, None, ::-1],
        lambda x: ops.take(x, [4, 0], axis=1),
        lambda x: ops.concatenate(ops.split(x, 3, axis=1)[::-1], axis=-1),
        lambda x: ops.split(x, [1, 4], axis=-1)[1],
        lambda x: ops.stack(ops.unstack(grid(x), axis=2), axis=1),
        lambda x: ops.squeeze(ops.reshape(x, (-1, 1, 6)), 1),
        lambda x: ops.transpose(grid(x), (0, 2, 1)),
    ],
}


@pytest.mark.parametrize("group", GROUPS)
def test_outputs_match_keras(group, tmp_path):
    x = keras.Input((6,))
    model = keras.Model(
        x, layers.concatenate([layers.Flatten()(f(x)) for f in [*GROUPS[group], layers.Dense(1)]])
    )
    assert_same_outputs(model, {"input": NUMBERS}, tmp_path)


def test_masked_steps_are_left_out_of_the_mean(tmp_path):
    words = keras.Input((None,), dtype="int32", name="words")
    embedded = layers.Embedding(5, 3, mask_zero=True)(words)
    pooled = [
        layers.GlobalAveragePooling1D()(layers.Dropout(0.5)(embedded)),
        layers.GlobalAveragePooling1D()(layers.Dense(2, "tanh")(embedded)),
        ops.sum(embedded, axis=1),
    ]
    model = keras.Model({"words": words}, layers.Dense(1)(layers.concatenate(pooled)))
    description = assert_same_outputs(model, {"words": np.array([[1, 2, 0, 0], [4, 4, 3, 1]])}, tmp_path)
    assert ("embedding", (0, 3)) in layout(description)["words"]
