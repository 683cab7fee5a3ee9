"""Draws models from Keras's layers and their options."""

import keras
import numpy as np
from keras import layers, ops

ACTIVATIONS = [None, "relu", "tanh", "gelu", "softmax", "selu", "hard_sigmoid", "hard_tanh", "squareplus"]
WORDS = ["ab", "cd", "é f", "gh", "ij"]


class Drawing:
    """Each method whose name starts with `step_` takes a tensor of floats and returns another."""

    def __init__(self, rng):
        self.rng, self.rows, self.inputs, self.tensors, self.steps = rng, {}, {}, [], []
        self.numbers = np.random.default_rng(rng.randrange(1 << 30))

    def pick(self, *options):
        return self.rng.choice(options)

    def flag(self):
        return self.pick(False, True)

    def axis(self, x):
        return self.pick(-1, -1, *range(1, x.ndim), 1 - x.ndim)

    def model(self):
        self.tensors = [self.pick(self.vector, self.series, self.tokens, self.tokens, self.category)()]
        self.tensors += [self.pick(self.vector, self.series, self.tokens, self.category)()]
        steps = [name for name in dir(self) if name.startswith("step_")]
        ends = list(self.tensors)
        for _ in range(self.rng.randint(2, 5)):
            i, step = self.rng.randrange(len(ends)), self.pick(*steps)
            if (result := getattr(self, step)(ends[i])) is not None:
                ends[i] = result
                self.tensors.append(result)
        # Pooling shows whether a mask has arrived.
        pooled = [layers.GlobalAveragePooling1D()(x) for x in ends if x.ndim == 3 and self.flag()]
        pooled.append(layers.Dense(1)(layers.Flatten()(self.tensors[0])))  # A checkpoint needs a weight.
        return keras.Model(self.inputs, layers.concatenate([*(layers.Flatten()(x) for x in ends), *pooled]))

    def column(self, values, dtype):
        name = f"x{len(self.rows)}"
        self.rows[name], self.inputs[name] = values, keras.Input(values.shape[1:], dtype=dtype, name=name)
        return self.inputs[name]

    def vector(self):
        if self.rng.random() < 0.8:
            return self.column(self.numbers.normal(0, 2, (6, 4)).astype("float32"), "float32")
        times = self.column(1.7e9 + self.numbers.uniform(0, 500, (6, 4)), "float64")
        scaled = layers.Normalization(mean=1.7e9, variance=1e4, dtype=self.pick("float32", "float64"))
        return ops.cast(self.pick(scaled, lambda t: (t - 1.7e9) / 100, lambda t: t % 7)(times), "float32")

    def series(self):
        x = self.column(self.numbers.normal(0, 1, (6, 3, 4)).astype("float32"), "float32")
        return layers.Masking()(x) if self.rng.random() < 0.1 else x

    def tokens(self):
        ids = self.numbers.integers(0, 4, (6, 3))
        ids[np.arange(6), np.arange(6) % 3] = 4  # Keras averages a row of nothing but padding to NaN.
        return layers.Embedding(5, 4, mask_zero=self.rng.random() < 0.7)(self.column(ids, "int32"))

    def category(self):
        mode = self.pick("int", "one_hot", "multi_hot", "count")
        shape, kind = (6, self.pick(1, 3)), self.pick("words", "integers", "hash", "buckets", "text")
        values = (
            self.numbers.choice(WORDS, shape)
            if kind in ("words", "text")
            else self.numbers.integers(0, 9, shape)
        )
        if kind == "text":
            values = values[:, :1]
            layer = layers.TextVectorization(
                output_mode=mode.replace("one", "multi"), output_sequence_length=3 if mode == "int" else None
            )
        elif kind == "hash":
            layer = layers.Hashing(5, self.pick(None, 0), self.pick(None, None, 7), mode)
        elif kind == "buckets":
            values, layer = values.astype("float32"), layers.Discretization([2, 4.5, 7], output_mode=mode)
        else:
            lookup = layers.StringLookup if kind == "words" else layers.IntegerLookup
            mask = self.pick(None, "ab" if kind == "words" else 0)
            layer = lookup(num_oov_indices=self.pick(1, 2), mask_token=mask, output_mode=mode)
        if kind not in ("hash", "buckets"):
            layer.adapt(values[:4])
        encoded = layer(self.column(values, "string" if values.dtype.kind == "U" else str(values.dtype)))
        return (
            layers.Embedding(16, 4, mask_zero=self.flag() and kind == "text")(encoded)
            if mode == "int"
            else ops.cast(encoded, "float32")
        )

    def step_dense(self, x):
        dtype = "mixed_bfloat16" if self.rng.random() < 0.05 else None
        rank = 2 if self.rng.random() < 0.15 else None
        return layers.Dense(4, self.pick(*ACTIVATIONS), self.flag(), lora_rank=rank, dtype=dtype)(x)

    def step_einsum(self, x):
        if x.ndim != 3:
            return layers.EinsumDense("...a,ab->...b", 4, bias_axes=self.pick(None, "b"))(x)
        equation = self.pick("abc,cd->abd", "abc,dc->abd", "abc,bcd->abd", "abc,bd->abd")
        return layers.EinsumDense(
            equation, (x.shape[1], 4), self.pick(*ACTIVATIONS), self.pick(None, "d", "b", "bd")
        )(x)

    def step_activation(self, x):
        return self.pick(
            lambda: layers.Activation(self.pick(*ACTIVATIONS)),
            lambda: layers.ReLU(self.pick(None, 1.0), self.pick(0.0, 0.3), self.pick(0.0, 0.5, 2.0)),
            lambda: layers.LeakyReLU(0.1),
            lambda: layers.ELU(0.7),
            lambda: layers.PReLU(shared_axes=self.pick(None, [1])),
            lambda: layers.Softmax(self.axis(x)),
        )()(x)

    def step_normalization(self, x):
        axis, learnt = self.axis(x), {"center": self.flag(), "scale": self.flag()}
        return self.pick(
            lambda: layers.BatchNormalization(axis, trainable=self.flag(), **learnt),
            lambda: layers.LayerNormalization(axis, **learnt),
            lambda: layers.GroupNormalization(1, **learnt),
            lambda: layers.RMSNormalization(axis),
            lambda: layers.UnitNormalization(axis),
            lambda: layers.Normalization(self.pick(axis, None), invert=self.flag()),
            lambda: layers.Rescaling(self.pick(0.5, 1e-9), self.pick(0, 1)),
        )()(x)

    def step_noise(self, x):
        choices = [layers.Dropout, layers.GaussianNoise, layers.GaussianDropout, layers.AlphaDropout]
        return self.pick(*choices, *[layers.SpatialDropout1D] * (x.ndim == 3))(0.3)(x)

    def step_merge(self, x):
        other = self.pick(*(t for t in self.tensors if t.shape == x.shape))
        other = layers.Dense(x.shape[-1])(other) if self.flag() else other
        plain = (layers.Add, layers.Add, layers.Subtract, layers.Multiply, layers.Average, layers.Maximum)
        return self.pick(
            *plain, lambda: layers.Concatenate(self.axis(x)), lambda: layers.Dot(self.axis(x), self.flag())
        )()([x, other])

    def step_broadcast(self, x):
        vector = layers.Dense(x.shape[-1])(layers.Flatten()(self.pick(*self.tensors)))
        return self.pick(layers.Add, layers.Multiply, layers.Minimum)()([x, vector])

    def step_shape(self, x):
        if x.ndim == 2:
            return self.pick(layers.RepeatVector(3), layers.Reshape((1, -1)), layers.Identity())(x)
        if x.ndim > 3:
            return layers.Flatten()(x)
        order = self.pick("channels_last", "channels_last", "channels_first")
        return self.pick(
            lambda: layers.Permute((2, 1)),
            lambda: layers.Flatten(order),
            lambda: layers.GlobalAveragePooling1D(order, self.flag()),
            lambda: layers.GlobalMaxPooling1D(order, self.flag()),
            lambda: layers.ZeroPadding1D(),
            lambda: layers.Conv1D(4, 2, padding="causal"),
        )()(x)

    def step_recurrent(self, x):
        if x.ndim != 3:
            return None
        norms = [layers.LayerNormalization(), layers.BatchNormalization(), layers.Dense(x.shape[-1])]
        return self.pick(
            lambda: layers.SimpleRNN(4, return_sequences=self.flag()),
            lambda: layers.Bidirectional(layers.GRU(2, return_sequences=True)),
            lambda: layers.TimeDistributed(layers.Dense(4)),
            lambda: layers.TimeDistributed(keras.Sequential(self.rng.sample(norms, 3))),
        )()(x)

    def step_attention(self, x):
        if x.ndim != 3:
            return None
        other = self.pick(x, *(t for t in self.tensors if t.shape[2:] == x.shape[2:]))
        options = {"use_causal_mask": self.flag(), "return_attention_scores": self.rng.random() < 0.2}
        settings = {"dropout": self.pick(0.0, 0.1), "use_bias": self.flag(), "use_gate": self.flag()}
        result = self.pick(
            lambda: layers.MultiHeadAttention(2, 3, **settings)(x, other, **options),
            lambda: layers.MultiHeadAttention(1, 2, 3, **settings)(query=x, value=other, **options),
            lambda: layers.GroupQueryAttention(2, 4, 2, **settings)(x, other, **options),
            lambda: layers.Attention(self.flag(), self.pick("dot", "concat"))([x, other], **options),
            lambda: layers.AdditiveAttention(self.flag())([x, other], **options),
        )()
        if options["return_attention_scores"]:
            return self.pick(*result)
        return layers.Add()([x, result]) if self.flag() else result

    def step_function(self, x):
        axis = self.axis(x)
        return self.pick(
            lambda: ops.softmax(x, self.pick(axis, None, 0)),
            lambda: ops.log_softmax(x, self.pick(axis, None)),
            lambda: (
                x
                - self.pick(ops.mean, ops.max, ops.std, ops.sum)(
                    x, self.pick(axis, axis, 0, None), keepdims=True
                )
            ),
            lambda: self.pick(ops.cumsum, ops.flip, ops.sort)(x, self.pick(axis, 0)),
            lambda: ops.normalize(x, axis, self.pick(1, 2)),
            lambda: ops.gelu(x, self.flag()),
            lambda: self.pick(ops.elu, ops.celu, ops.leaky_relu)(x, 0.4),
            lambda: self.pick(ops.hard_sigmoid, ops.relu6, ops.sign, ops.erf, ops.softsign, ops.sin)(x),
            lambda: (
                ops.cast(
                    ops.cast(self.series() * 200, self.pick("int32", "uint8", "int8", "bool")), "float32"
                )
                / 99
            ),
            lambda: ops.cast(ops.cast(x, self.pick("float16", "float64")), "float32"),
            lambda: ops.cast(ops.add(x > 0.1, x > 0.6), "float32"),
            lambda: ops.where(x > 0.1, x, -1.0) * np.arange(x.shape[-1], dtype="float32"),
            lambda: ops.take(x, [0, -1], axis),
            lambda: ops.stack([x, 2 * x], axis)[..., ::-1],
            lambda: ops.clip(x, -0.5, 1.0) ** 2,
        )()

    def step_nested(self, x):
        shared = layers.Dense(x.shape[-1], "tanh")
        inner = keras.Input(x.shape[1:])
        block = keras.Model(inner, layers.Add()([inner, shared(layers.LayerNormalization()(inner))]))
        tower = keras.Sequential([layers.BatchNormalization(), shared])
        return self.pick(lambda: block(block(x)), lambda: tower(shared(x)), lambda: tower(block(x)))()
