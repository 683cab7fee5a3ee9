"""A logdir of known, awkward values, written by Keras and TensorFlow."""

import numpy as np

EPOCHS = (1, 2, 3)
MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=1+1"
ROWS, WIDTH = 50, 8


def tables_at(epoch):
    """Each feature's embedding table."""

    def normal(mean, spread):
        return np.random.default_rng(0).normal(mean, spread, (ROWS, WIDTH))

    tables = {
        "two_values": np.repeat([-epoch, epoch], [100, 300]).reshape(ROWS, WIDTH),
        "broken": normal(0, 1),
        "outlier": normal(0, 1),
        "zeros": np.zeros((ROWS, WIDTH)),
        "narrow": normal(0.97, 0.0001),
        MARKUP: normal(0, epoch),
        FORMULA: normal(0, 1),
    }
    tables["outlier"][0, 0] = 1e6
    if epoch == 2:
        tables["broken"][0, 0] = np.nan
    return tables


def write_checkpoints(folder):
    import keras

    folder.mkdir(parents=True)
    names = list(tables_at(1))
    inputs = [keras.Input((), dtype="int32", name=name) for name in names]
    embeddings = [keras.layers.Embedding(ROWS, WIDTH) for _ in names]
    joined = keras.layers.concatenate([embed(ids) for embed, ids in zip(embeddings, inputs, strict=True)])
    keras.utils.set_random_seed(0)
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Dense(4, "relu")(joined)))
    for epoch in EPOCHS:
        for embedding, table in zip(embeddings, tables_at(epoch).values(), strict=True):
            embedding.set_weights([table])
        model.save(folder / f"epoch-{epoch}.keras")


def write_summaries(folder):
    import tensorflow as tf

    writer = tf.summary.create_file_writer(str(folder))
    for step in EPOCHS:
        with writer.as_default(step=step):
            tf.summary.scalar("loss", 1 / step)
            tf.summary.text("note", f"Step **{step}** <script>alert(1)</script>")
            tf.summary.image("picture", np.full((1, 2, 3, 3), [60 * step, 0, 255], np.uint8))
            tf.summary.audio("tone", np.zeros((1, 2000 * step, 1), np.float32), 8000)
            tf.summary.histogram("activations", tables_at(step)["two_values"])
            tf.summary.histogram("twice", np.arange(10.0))
            tf.summary.image("twice", np.zeros((1, 2, 2, 1), np.uint8))
            for size in (len(tables_at(1)) * WIDTH * 4, 4):
                tf.summary.histogram("kernel", np.arange(float(size)))
    writer.close()
