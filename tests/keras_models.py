"""Small Keras 3 models on synthetic rows, and logdirs of their training.

    rows = tabular_rows(512)
    model = train(tabular_model(rows), rows, logdir)     # events, and epoch-01.keras onwards

The label depends most on `z`, then on `colour`, a little on `shop`, and not on `a` or `m`.
"""

import numpy as np

COLOURS = ["red", "green", "blue"]
LABEL = "y"


def tabular_rows(count, seed=0):
    """Columns of shape [count, 1], the label among them."""
    rng = np.random.default_rng(seed)
    z, colour, shop = rng.normal(size=count), rng.integers(3, size=count), rng.integers(20, size=count)
    columns = {
        "z": (50 + 10 * z).astype("float32"),
        "a": rng.normal(size=count).astype("float32"),
        "m": rng.uniform(0, 9, count).astype("float32"),
        "colour": np.array(COLOURS, object)[colour],
        "shop": shop,
        LABEL: (2 * z + colour - 1 + 0.4 * (shop % 2) + rng.normal(0, 0.1, count)).astype("float32"),
    }
    return {name: values[:, None] for name, values in columns.items()}


def features_of(rows):
    """The columns as Keras takes them."""
    import tensorflow as tf

    return {name: tf.constant(values) for name, values in rows.items() if name != LABEL}


def tabular_model(rows, optimizer="adam"):
    """The first kernel's rows: z 0, a 1, m 2-4 (buckets), colour 5-8 (one-hot), shop 9-12 (embedded)."""
    import keras
    from keras import layers

    x = {name: keras.Input((1,), name=name, dtype=t.dtype.name) for name, t in features_of(rows).items()}
    scale, colours = layers.Normalization(), layers.StringLookup(output_mode="one_hot")
    scale.adapt(rows["z"])
    colours.adapt(features_of(rows)["colour"])
    encoded = [
        scale(x["z"]),
        x["a"],
        layers.Discretization([3.0, 6.0], output_mode="one_hot")(x["m"]),
        colours(x["colour"]),
        layers.Flatten()(layers.Embedding(30, 4, name="shop_embedding")(x["shop"])),
    ]
    hidden = layers.Dense(16, activation="relu", name="hidden")(layers.concatenate(encoded))
    model = keras.Model(x, layers.Dense(1, name=LABEL)(hidden))
    model.compile(optimizer, "mse")
    return model


def matrix_model(width, optimizer="adam"):
    """A Sequential model on one unnamed matrix."""
    import keras

    model = keras.Sequential([keras.Input((width,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1)])
    model.compile(optimizer, "mse")
    return model


def train(model, rows, logdir, *, epochs=3, file="epoch-{epoch:02d}.keras", inputs=None):
    """Fits with the stock callbacks. `inputs` replaces the named columns, as for `matrix_model`."""
    import keras

    callbacks = [
        keras.callbacks.TensorBoard(str(logdir), histogram_freq=1),
        keras.callbacks.ModelCheckpoint(f"{logdir}/{file}", save_weights_only=file.endswith(".weights.h5")),
    ]
    inputs = features_of(rows) if inputs is None else inputs
    model.fit(inputs, rows[LABEL], epochs=epochs, batch_size=16, verbose=0, callbacks=callbacks)
    return model
