"""A table of loans, prepared as people prepare one, and small Keras models trained on the result."""

import keras
import numpy as np
import pandas as pd

NUMBERS = ["age", "income", "years"]
FEATURES = {*NUMBERS, "home", "smoker"}


def loans(count, seed=0):
    """Returns the raw columns and the label."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": random.normal(45, 12, count).round(),
            "home": random.choice(["boat", "owner", "parents", "rent"], count, p=[0.3, 0.4, 0.1, 0.2]),
            "income": np.exp(random.normal(10.5, 0.4, count)).round(),
            "smoker": random.choice(["no", "yes"], count, p=[0.65, 0.35]),
            "years": random.integers(0, 30, count),
        }
    )
    home = rows["home"].map({"boat": 0, "owner": -1, "parents": 0.5, "rent": 1.5})
    score = (rows["age"] - 45) / 6 - (rows["income"] - 39000) / 32000 + home + 1.6 * (rows["smoker"] == "yes")
    return rows, (score + random.logistic(size=count) > 0.5).astype(int).rename("late")


def dummies(rows, drop_first=False):
    return pd.get_dummies(rows, drop_first=drop_first, dtype=float)


def trained(matrix, label, optimizer="adam"):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(24, "relu"), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input(matrix.shape[1:], name="input"), *layers])
    model.compile(keras.optimizers.get(optimizer), "binary_crossentropy", steps_per_execution=100)
    model.optimizer.learning_rate = 0.004
    model.fit(np.asarray(matrix, np.float32), np.asarray(label), epochs=6, batch_size=32, verbose=0)
    return model


def logits(model, matrix):
    hidden, last = model.layers[-2:]
    return (
        np.asarray(hidden(np.asarray(matrix, np.float32))) @ last.kernel.numpy() + last.bias.numpy()
    ).ravel()


def shifts(model, prepare, rows):
    """Returns by raw column how far the logits move when it is shuffled, through the real preprocessing."""
    base, order = logits(model, prepare(rows)), np.random.default_rng(0).permutation(len(rows))
    moved = {
        name: logits(model, prepare(rows.assign(**{name: rows[name].to_numpy()[order]}))) for name in rows
    }
    return {name: float(np.sqrt(np.mean(np.square(each - base)))) for name, each in moved.items()}
