"""Ordinary Keras training code. Only the optional `FeatureImportance` callback knows of the plugin."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from demo.flights import LABEL, Rows
from tb_featimp import FeatureImportance

EPOCHS = 12
BATCH = 256
_TICKET_BUCKETS = 5000  # Ten times too many, which the tab points out.


def train(rows: Rows, held_back: Rows, logdir: Path, on_epoch: Callable[[], object]) -> None:
    keras.utils.set_random_seed(0)
    model, validation = build_model(rows), examples(held_back)
    notes = tf.summary.create_file_writer(str(logdir / "notes"))

    def after_epoch(epoch: int, logs: dict[str, float]) -> None:
        with notes.as_default(step=epoch + 1):
            tf.summary.text("progress", f"Epoch **{epoch + 1}**: validation AUC `{logs['val_auc']:.3f}`")
            kernel = model.get_layer("hidden_1").kernel
            tf.summary.image("first_kernel", tf.sigmoid(6 * kernel)[None, :, :, None])
        on_epoch()

    model.fit(
        *examples(rows),
        batch_size=BATCH,
        epochs=EPOCHS,
        validation_data=validation,
        validation_batch_size=1000,
        verbose=0,
        callbacks=[
            keras.callbacks.TensorBoard(str(logdir), histogram_freq=1),
            keras.callbacks.ModelCheckpoint(str(logdir / "checkpoints" / "epoch-{epoch:02d}.keras")),
            FeatureImportance(str(logdir), validation),
            keras.callbacks.LambdaCallback(on_epoch_end=after_epoch),
        ],
    )
    notes.close()


def build_model(rows: Rows) -> Any:
    columns = examples(rows)[0]
    inputs = {name: keras.Input((1,), name=name, dtype=values.dtype.name) for name, values in columns.items()}

    def adapted(layer: Any, name: str) -> Any:
        layer.adapt(columns[name])
        return layer(inputs[name])

    def embedded(name: str, ids: Any, rows: int, width: int) -> Any:
        return layers.Flatten()(layers.Embedding(rows, width, name=f"{name}_embedding")(ids))

    def looked_up(name: str, lookup: Any, width: int) -> Any:
        return embedded(name, adapted(lookup, name), lookup.vocabulary_size(), width)

    encoded = [
        looked_up("carrier", layers.StringLookup(), 4),
        looked_up("dest", layers.StringLookup(), 8),
        looked_up("month", layers.IntegerLookup(), 3),
        embedded("ticket_id", layers.Hashing(_TICKET_BUCKETS)(inputs["ticket_id"]), _TICKET_BUCKETS, 4),
        *(adapted(layers.StringLookup(output_mode="one_hot"), name) for name in ("origin", "weekday")),
        layers.Discretization([9, 12, 15, 18, 21], output_mode="one_hot")(inputs["hour"]),
        *(
            adapted(layers.Normalization(), name)
            for name in ("dep_delay", "distance", "air_time", "lucky_number")
        ),
    ]
    hidden = layers.Dense(48, "relu", name="hidden_1")(layers.concatenate(encoded))
    hidden = layers.Dense(24, "relu", name="hidden_2")(layers.Dropout(0.1)(hidden))
    model = keras.Model(inputs, layers.Dense(1, "sigmoid", name=LABEL)(hidden))
    model.compile(
        "adam", "binary_crossentropy", metrics=[keras.metrics.AUC(name="auc")], steps_per_execution=32
    )
    return model


def examples(rows: Rows) -> tuple[dict[str, Any], Any]:
    columns = {name: tf.constant(values[:, None]) for name, values in rows.items() if name != LABEL}
    return columns, rows[LABEL][:, None].astype(np.float32)
