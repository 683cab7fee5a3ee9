"""Trains one recipe with Keras and measures the truth by shuffling rows through Keras."""

import json
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from benchmarks.fidelity import tables
from benchmarks.fidelity.recipes import Recipe
from benchmarks.fidelity.tables import Table
from tb_featimp.arrays import Array

_CHECKPOINTS = 4
_HELD_ROWS, _SHUFFLES = 4000, 2

_OPTIMIZERS = {
    "adam": lambda: keras.optimizers.Adam(0.002),
    "adam_unsaved": lambda: keras.optimizers.Adam(0.002),
    "adamw": lambda: keras.optimizers.AdamW(0.002, weight_decay=0.02),
    "nadam": lambda: keras.optimizers.Nadam(),
    "rmsprop": lambda: keras.optimizers.RMSprop(),
    "adagrad": lambda: keras.optimizers.Adagrad(0.02),
    # Estimators sum the loss over a batch, which changes what their accumulators can hold.
    "adagrad_summed": lambda: keras.optimizers.Adagrad(0.05),
    "ftrl_summed": lambda: keras.optimizers.Ftrl(0.2),
    "sgd": lambda: keras.optimizers.SGD(0.03),
    "sgd_slow": lambda: keras.optimizers.SGD(0.003),
    "sgd_momentum": lambda: keras.optimizers.SGD(0.002, momentum=0.9),
}
_LOSSES = {
    "regression": lambda **options: keras.losses.MeanSquaredError(**options),
    "binary": lambda **options: keras.losses.BinaryCrossentropy(from_logits=True, **options),
    "classes": lambda **options: keras.losses.SparseCategoricalCrossentropy(from_logits=True, **options),
}


def train(recipe: Recipe, seed: int, folder: Path) -> None:
    """Writes checkpoints and, last, `truth.json`."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    random = recipe.random(seed)
    table = recipe.make_table(random)
    batch, steps_between = int(random.choice([32, 64, 128, 256])), int(random.choice([300, 600, 1200]))
    columns = {**table.numbers, **table.ids}
    if not recipe.ids:
        columns = {"x": np.hstack(list(columns.values()))}
    model = _build(recipe, table, columns)
    reduction = "sum" if recipe.optimizer.endswith("summed") else "sum_over_batch_size"
    loss = _LOSSES[recipe.task](reduction=reduction)
    model.compile(_OPTIMIZERS[recipe.optimizer](), loss, steps_per_execution=steps_between)
    rows = len(table.label)
    held = np.arange(rows)[-_HELD_ROWS:]
    trained = np.arange(rows - _HELD_ROWS if rows > _HELD_ROWS else rows)
    steps = _CHECKPOINTS * steps_between
    passes = math.ceil(steps * batch / len(trained))
    batches = np.concatenate([random.permutation(trained) for _ in range(passes)])[: steps * batch]
    batches = batches.reshape(steps, batch)
    data = (
        {name: values[batches] for name, values in columns.items()},
        table.label[batches].astype("float32"),
    )
    folder.mkdir(parents=True, exist_ok=True)
    saved = keras.Model(model.input, model.output) if recipe.optimizer.endswith("unsaved") else model
    save = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda i, _: saved.save(folder / f"epoch-{i + 1}.keras")
    )
    model.fit(
        tf.data.Dataset.from_tensor_slices(data).repeat(),
        epochs=_CHECKPOINTS,
        steps_per_epoch=steps_between,
        callbacks=[save],
        shuffle=False,
        verbose=0,
    )
    truth = {
        "shifts": _shifts(model, {name: values[held] for name, values in columns.items()}, random),
        "seen": _rows_seen(recipe, {name: ids[trained] for name, ids in table.ids.items()}),
    }
    (folder / "truth.json").write_text(json.dumps(truth))


def _build(recipe: Recipe, table: Table, columns: dict[str, Array]) -> Any:
    inputs = {n: keras.Input(v.shape[1:], name=n, dtype=v.dtype.name) for n, v in columns.items()}
    encoded = [_scaled(recipe, inputs[name], columns[name]) for name in inputs if name not in table.ids]
    shared = layers.Embedding(max(table.sizes.values(), default=1), 6)
    for i, (name, size) in enumerate(table.sizes.items()):
        if recipe.extra == "shared" and i < 2:
            encoded.append(layers.Flatten()(shared(inputs[name])))
        elif inputs[name].shape[1] > 1:
            vectors = layers.Embedding(size, 6, mask_zero=True)(inputs[name])
            encoded.append(layers.GlobalAveragePooling1D()(vectors))
        elif size < 20 or not recipe.hidden:
            encoded.append(layers.CategoryEncoding(size, "one_hot")(inputs[name]))
        else:
            encoded.append(layers.Flatten()(layers.Embedding(size, 4 if size < 100 else 8)(inputs[name])))
    x = _hidden(recipe, layers.concatenate(encoded) if len(encoded) > 1 else encoded[0])
    if recipe.extra == "wide" and not recipe.hidden:
        x = layers.concatenate([x, *_wide(table, inputs)])
    outputs = tables.CLASSES if recipe.task == "classes" else 1
    # A linear model starts at zero, as an estimator's does.
    logits = layers.Dense(outputs, kernel_initializer="glorot_uniform" if recipe.hidden else "zeros")(x)
    if recipe.extra == "wide" and recipe.hidden:
        logits += layers.Dense(outputs, kernel_initializer="zeros")(layers.concatenate(_wide(table, inputs)))
    return keras.Model(inputs, logits)


def _scaled(recipe: Recipe, column: Any, values: Array) -> Any:
    if recipe.scaling == "normalization":
        return layers.Normalization(mean=values.mean(0), variance=values.var(0))(column)
    return layers.BatchNormalization()(column) if recipe.scaling == "batch_norm" else column


def _hidden(recipe: Recipe, x: Any) -> Any:
    for depth, units in enumerate(recipe.hidden):
        if recipe.extra == "norm_first" and depth == 0:
            x = layers.Activation(recipe.activation)(layers.BatchNormalization()(layers.Dense(units)(x)))
        else:
            x = layers.Dense(units, recipe.activation)(x)
        if recipe.extra == "norm_later":
            x = layers.Dropout(0.1)(layers.BatchNormalization()(x))
    return x


def _wide(table: Table, inputs: dict[str, Any]) -> list[Any]:
    """Two numbers a second time, in ranges, and a cross of the two smallest id columns."""
    pair = tuple(inputs[name] for name in sorted(table.sizes, key=table.sizes.__getitem__)[:2])
    parts = [layers.HashedCrossing(200, output_mode="one_hot")(pair)]
    for name in list(table.numbers)[:2]:
        edges = np.unique(np.quantile(table.numbers[name], [0.05, 0.2, 0.5, 0.7, 0.9])).tolist()
        parts.append(layers.Discretization(edges, output_mode="one_hot")(inputs[name]))
    return parts


def _shifts(model: Any, columns: dict[str, Array], random: np.random.Generator) -> dict[str, float]:
    base = np.asarray(model(columns))

    def shift(name: str, place: slice) -> float:
        squares = []
        for _ in range(_SHUFFLES):
            shuffled = columns[name].copy()
            shuffled[:, place] = random.permutation(shuffled[:, place])
            squares.append(np.mean(np.square(np.asarray(model({**columns, name: shuffled})) - base)))
        return math.sqrt(np.mean(squares))

    if "x" in columns:
        return {f"x[{i}]": shift("x", slice(i, i + 1)) for i in range(columns["x"].shape[1])}
    return {name: shift(name, slice(None)) for name in columns}


def _rows_seen(recipe: Recipe, ids: dict[str, Array]) -> dict[str, int]:
    used = {name: set(values.ravel().tolist()) - {0} for name, values in ids.items()}
    if recipe.extra == "shared":
        used["id0"] = used["id1"] = used["id0"] | used["id1"]
    return {name: len(rows) for name, rows in used.items()}
