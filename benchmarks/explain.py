"""Compares Shapley values with `shap.PermutationExplainer` at equal error, and times the search for pairs."""

import itertools
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import shap

from benchmarks.harness import at_least, at_most, print_table, race, timed
from tb_featimp.arrays import Array
from tb_featimp.attribution.context import Context
from tb_featimp.attribution.explain import contributions
from tb_featimp.attribution.interactions import find_interactions
from tb_featimp.service.catalog import Root
from tb_featimp.service.options import DataOptions, Options
from tb_featimp.service.queries.data import context_of
from tb_featimp.service.workspace import Workspace

BACKGROUND, EXPLAINED, CHECKED = 100, 100, 10
REFERENCE_ORDERS = 200  # Each over the whole background. That leaves a quarter of either's error.


def trained(width: int, units: Sequence[int], folder: Path) -> tuple[Array, Callable[[Array], Array]]:
    """Trains a network on a label with interactions. Returns rows, and the network as a NumPy function."""
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, width)).astype(np.float32)
    slopes = random.normal(size=width) / np.sqrt(1 + np.arange(width))
    y = x @ slopes + x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] + np.maximum(x[:, 4], x[:, 5])
    hidden = [keras.layers.Dense(count, "relu") for count in units]
    model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(x, y, batch_size=128, epochs=8, verbose=0)
    model.save(folder / "model.keras")
    layers = [layer.get_weights() for layer in model.layers]

    def predict(rows: Array) -> Array:
        """Is faster than either framework, so that shap is at its best."""
        values = rows.astype(np.float32)
        for kernel, bias in layers[:-1]:
            values = np.maximum(values @ kernel + bias, 0)
        return np.asarray(values @ layers[-1][0] + layers[-1][1]).ravel()

    return x, predict


def ask(folder: Path, rows: Array, question: Callable[[Context], Any]) -> Any:
    with Workspace(
        [Root(str(folder))], Options(data=DataOptions(rows), cache=str(folder / "store"))
    ) as workspace:
        return question(workspace.ask(None, context_of, None))


def against_shap(width: int, units: Sequence[int], folder: Path) -> list[object]:
    x, predict = trained(width, units, folder)
    rows, masker = x[:BACKGROUND], shap.maskers.Independent(x[:BACKGROUND], BACKGROUND)

    def theirs(orders: int, count: int, seed: int = 0) -> Array:
        explainer = shap.PermutationExplainer(predict, masker, seed=seed)
        return np.asarray(explainer(rows[:count], max_evals=orders * (2 * width + 1), silent=True).values)

    def compare(context: Context) -> list[object]:
        explained = context.rows.take(context.sample.row_numbers.argsort()[:EXPLAINED])

        def ours() -> Array:
            return contributions(context, explained, np.zeros(EXPLAINED, np.int64)).values

        def error(values: Array) -> float:
            return math.sqrt(np.square(values[:CHECKED] - reference).mean() / np.square(reference).mean())

        assert len(context.background.rows) == BACKGROUND
        reference, own = theirs(REFERENCE_ORDERS, CHECKED, seed=1), ours()
        # The most orders at which shap's error is still no lower than ours.
        orders = next(n for n in itertools.count(1) if error(theirs(n + 1, CHECKED)) < error(own))
        times = race({"ours": ours, "theirs": lambda: theirs(orders, EXPLAINED)})
        return [
            *(f"{error(theirs(orders, CHECKED)):.1%} ({orders} orders)", f"{error(own):.1%}"),
            *(
                times["theirs"].wall,
                times["ours"].wall,
                at_least(times["theirs"].wall / times["ours"].wall, 10),
            ),
            f"{times['theirs'].cpu / times['ours'].cpu:.3g}×",
        ]

    return list(ask(folder, rows, compare))


def pairs(width: int, units: Sequence[int], folder: Path) -> list[object]:
    found = []
    x, _ = trained(width, units, folder)
    time = timed(lambda: found.append(ask(folder, x, lambda context: find_interactions(context, "", 3))))
    return [", ".join(" × ".join(pair.features) for pair in found[0].pairs), at_most(time.wall, 5, " s")]


def rows_for(
    measure: Callable[[int, Sequence[int], Path], list[object]], *sizes: tuple[int, list[int]]
) -> list[list[object]]:
    rows = []
    for width, units in sizes:
        keras.utils.set_random_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            rows.append([f"{width} columns; {units} units", *measure(width, units, Path(folder))])
    return rows


def main() -> None:
    print_table(
        f"Shapley values of {EXPLAINED} rows against {BACKGROUND}",
        ["model", "shap's error", "our error", "shap (s)", "ours (s)", "speed", "by CPU time"],
        rows_for(against_shap, (20, [64, 32]), (50, [128, 64])),
    )
    print_table(
        "Interactions, from opening the files; planted are 0 × 1, 2 × 3 and 4 × 5",
        ["model", "strongest pairs", "time"],
        rows_for(pairs, (200, [128, 64])),
    )


if __name__ == "__main__":
    main()
