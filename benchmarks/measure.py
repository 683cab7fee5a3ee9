"""Permutation importance beside scikit-learn's, on the same Keras model, rows and repeats; and what-if.

scikit-learn gets a compiled predict function that takes all rows as one batch. Our time starts from the
raw rows, and includes the error bars, the search for correlated columns and the advice.
"""

import statistics
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.inspection import permutation_importance

from benchmarks.harness import at_least, at_most, print_table, race, timed
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.measurement.experiment import Experiment
from tb_featimp.attribution.whatif import what_if
from tb_featimp.data.samples.real import RealSample
from tb_featimp.data.tables import read_table
from tb_featimp.importers.describe import describe
from tb_featimp.importers.keras.live import LiveReader
from tb_featimp.runtime.weights import CheckpointWeights

ROWS, REPEATS = 5000, 5


def tabular(numbers: int, vocabularies: list[int], units: list[int]) -> tuple[Any, Any]:
    """Named raw inputs: numbers are normalised, and words looked up and embedded, inside the model."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"number_{i}": rng.normal(50, 10, ROWS).astype("float32") for i in range(numbers)})
    inputs = {name: keras.Input((1,), name=name) for name in frame}
    encoded = [keras.layers.Normalization(mean=50, variance=100)(x) for x in inputs.values()]
    for i, size in enumerate(vocabularies):
        name, words = f"word_{i}", [f"w{n}" for n in range(size)]
        frame[name] = pd.Series(rng.choice(words, ROWS), dtype=object)
        inputs[name] = keras.Input((1,), name=name, dtype="string")
        ids = keras.layers.StringLookup(vocabulary=words)(inputs[name])
        encoded.append(keras.layers.Flatten()(keras.layers.Embedding(size + 1, 8)(ids)))
    return keras.Model(inputs, dense_layers(keras.layers.concatenate(encoded), units)), frame


def matrix(width: int, units: list[int]) -> tuple[Any, Any]:
    """Nothing to preprocess, which leaves us the least to save."""
    x = keras.Input((width,))
    rows = np.random.default_rng(0).normal(size=(ROWS, width)).astype("float32")
    return keras.Model(x, dense_layers(x, units)), rows


def dense_layers(x: Any, units: list[int]) -> Any:
    for size in units:
        x = keras.layers.Dense(size, "relu")(x)
    return keras.layers.Dense(1)(x)


class Peer:
    """What scikit-learn asks of a fitted estimator."""

    def __init__(self, model: Any) -> None:
        self._compiled = tf.function(lambda x: model(x, training=False))

    def fit(self) -> None: ...

    def predict(self, x: Any) -> Any:
        if isinstance(x, pd.DataFrame):
            x = {name: tf.constant(x[name].to_numpy()[:, None]) for name in x}
        return self._compiled(x).numpy()[:, 0]

    def score(self, x: Any, y: Any) -> float:
        return -float(np.square(self.predict(x) - y).mean())


def compare(model: Any, x: Any) -> list[object]:
    peer, reader = Peer(model), LiveReader(model)
    description, y = describe(reader), peer.predict(x)
    y = y + np.random.default_rng(1).normal(0, y.std() / 2, ROWS).astype("float32")
    found: dict[str, Any] = {}

    def ours() -> None:
        found["ours"] = Experiment(description, read_table((x, y)), repeats=REPEATS).measure(reader, "", None)

    def theirs() -> None:
        found["theirs"] = permutation_importance(
            peer, x, y, n_repeats=REPEATS, random_state=0
        ).importances_mean

    times = race({"ours": ours, "theirs": theirs})
    names = getattr(x, "columns", [f.name for f in description.features])
    expected = dict(zip(names, found["theirs"], strict=True))
    gaps = [abs(f.loss_increase - expected[f.name]) for f in found["ours"].features]
    gap = max(gaps) / max(expected.values())

    context = Context(RealSample(description, read_table((x, y)), None), CheckpointWeights(reader))
    first = description.features[0].name
    answers = [timed(lambda: what_if(context, 0, {first: 1.0}, None)).wall for _ in range(11)]
    speed = at_least(times["theirs"].wall / times["ours"].wall, 5)
    work = f"{times['theirs'].cpu / times['ours'].cpu:.2g}×"
    warm = at_most(1000 * statistics.median(answers), 100, " ms")
    return [times["theirs"].wall, times["ours"].wall, speed, work, f"{gap:.1%}", warm]


MODELS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "8 numbers, 6 words; 64, 32 units": lambda: tabular(8, [4, 16, 100, 1000, 1000, 5000], [64, 32]),
    "13 numbers, 26 words; 256, 128 units": lambda: tabular(13, [10, 100] * 8 + [5000] * 10, [256, 128]),
    "matrix of 100; 64, 32 units": lambda: matrix(100, [64, 32]),
}


def main() -> None:
    keras.utils.set_random_seed(0)
    print_table(
        f"Permutation importance of {ROWS:,} rows, {REPEATS} shuffles",
        [
            "model",
            "scikit-learn (s)",
            "ours (s)",
            "speed",
            "by CPU time",
            "largest gap / top score",
            "warm what-if",
        ],
        [[name, *compare(*make())] for name, make in MODELS.items()],
    )


if __name__ == "__main__":
    main()
