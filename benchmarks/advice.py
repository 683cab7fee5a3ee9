"""Follows the advice on what to drop, retrains, and counts how often that cost more than the tolerance.

Each model is measured on many samples of held-back rows. What was advised is then taken out of the training
rows, and the retrained model's loss on separate test rows is held against that of the full one, both as means
over seeds. `python -m benchmarks.advice flights` runs one table.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

import tb_featimp
from benchmarks.harness import at_most, print_table
from demo import flights
from demo.flights import LABEL, Rows, take
from tb_featimp.arrays import Array
from tb_featimp.results.measurement import DEFAULT_TOLERANCE, Measurement
from tb_featimp.threads import one_blas_thread

_SIZES = (100, 300, 1000, 3000, 6000)
_SAMPLES = 20
_SEEDS = 2
_TARGET_PERCENT = 5
_WEAK = (0.5, 1.0, 1.5, 2.0, 4.0)  # What the weak features add, in tolerances: the hard cases lie around 1.
_IDS = 60


@dataclass(frozen=True)
class Trained:
    predict: Callable[[Rows], Array]
    measure: Callable[[Rows], Measurement | None]


@dataclass(frozen=True)
class Case:
    train: Rows
    held_back: Rows
    test: Rows
    noise: tuple[str, ...]
    fit: Callable[[Rows, int, Path], Trained]
    is_quick: bool
    """Whether it retrains quickly enough to follow the plain significance test as well."""


def synthetic(is_binary: bool) -> Case:
    """Has strong, tied and weak features, a rare flag that matters much, and planted noise."""
    random, count = np.random.default_rng(0), 126_000
    weights = {"a": 1.0, "b": 0.7} | {f"weak{n}": (1.5 * n * DEFAULT_TOLERANCE) ** 0.5 for n in _WEAK}
    rows = {name: random.normal(size=count) for name in (*weights, "noise1", "noise2")}
    rows["copy"] = rows["b"] + 0.3 * random.normal(size=count)
    rows["flag"] = (random.random(count) < 0.01).astype(float)
    rows["id"] = random.integers(_IDS, size=count).astype(float)
    signal = sum(weight * rows[name] for name, weight in weights.items()) + 2 * rows["flag"]
    noisy = signal + random.normal(0, 0.7, count)
    rows[LABEL] = (noisy > 0).astype(float) if is_binary else noisy
    parts = (take(rows, part) for part in (slice(6000), slice(6000, 66_000), slice(66_000, None)))
    return Case(next(parts), next(parts), next(parts), ("noise1", "noise2", "id"), _fit_perceptron, True)


def _fit_perceptron(rows: Rows, seed: int, folder: Path) -> Trained:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    def matrix(batch: Rows) -> Array:
        numbers = [batch[name] for name in rows if name not in ("id", LABEL)]
        return np.column_stack([*numbers, np.eye(_IDS)[batch["id"].astype(int)]])

    def predict(batch: Rows) -> Array:
        x = matrix(batch)
        return np.asarray(model.predict_proba(x)[:, 1] if _is_binary(rows) else model.predict(x))

    kind = MLPClassifier if _is_binary(rows) else MLPRegressor
    options = {"learning_rate_init": 0.01, "batch_size": 500, "max_iter": 30, "alpha": 0.05}
    model = kind(hidden_layer_sizes=(8,), random_state=seed, **options)
    with warnings.catch_warnings(), one_blas_thread():
        warnings.simplefilter("ignore")  # It stops at `max_iter` on purpose.
        model.fit(matrix(rows), rows[LABEL])
    return Trained(predict, partial(tb_featimp.log_importance, folder, predict, step=0, label=LABEL))


def demo() -> Case:
    rows, held_back = flights.load()
    train, test = take(rows, slice(6000, None)), take(rows, slice(6000))
    return Case(train, held_back, test, ("lucky_number", "ticket_id"), _fit_demo, False)


def _fit_demo(rows: Rows, seed: int, folder: Path) -> Trained:
    import keras

    from demo.train import BATCH, EPOCHS, build_model, examples

    keras.utils.set_random_seed(seed)
    model = build_model(rows)
    model.fit(*examples(rows), batch_size=BATCH, epochs=EPOCHS, verbose=0)
    model.save(folder / "model.keras")
    return Trained(
        lambda batch: np.asarray(model(examples(batch)[0])).ravel(),
        partial(tb_featimp.measure_importance, folder, label=LABEL),
    )


def _is_binary(rows: Rows) -> bool:
    return bool(np.isin(rows[LABEL], (0, 1)).all())


def _loss(rows: Rows, predictions: Array) -> float:
    if not _is_binary(rows):
        return float(np.square(predictions - rows[LABEL]).mean())
    return float(-np.log(np.maximum(np.where(rows[LABEL], predictions, 1 - predictions), 1e-7)).mean())


def _without(rows: Rows, dropped: frozenset[str]) -> Rows:
    return rows | {name: np.full_like(rows[name], rows[name][0]) for name in dropped}


def _not_significant(measurement: Measurement) -> frozenset[str]:
    """Returns what a plain test at two standard errors would drop."""
    return frozenset(
        f.name for f in measurement.features if (f.loss_increase or 0) <= 2 * (f.loss_increase_error or 0)
    )


def follow(case: Case, folder: Path) -> Iterator[tuple[int, int, int, int, float, float, str]]:
    """Yields a row of the table for each sample size."""

    @cache
    def trained(dropped: frozenset[str], seed: int) -> Trained:
        return case.fit(_without(case.train, dropped), seed, Path(tempfile.mkdtemp(dir=folder)))

    @cache
    def loss(dropped: frozenset[str]) -> float:
        test = case.test | {name: np.full_like(case.test[name], case.train[name][0]) for name in dropped}
        return float(np.mean([_loss(test, trained(dropped, seed).predict(test)) for seed in range(_SEEDS)]))

    full, random, pool = loss(frozenset()), np.random.default_rng(0), len(case.held_back[LABEL])
    tolerated = DEFAULT_TOLERANCE * (_loss(case.test, case.train[LABEL].mean()) - full)
    for size in _SIZES:
        measurements = []
        for i in range(_SAMPLES if size < pool else _SEEDS):
            chosen = random.choice(pool, size, replace=False)
            sample = {name: values[chosen] for name, values in case.held_back.items()}
            measurement = trained(frozenset(), i % _SEEDS).measure(sample)
            assert measurement is not None
            measurements.append(measurement)
        advised = [frozenset(m.advice.features if m.advice else ()) for m in measurements]
        harms = [(loss(dropped) - full) / tolerated for dropped in advised]
        found = 100 * float(np.mean([name in dropped for dropped in advised for name in case.noise]))
        plain = [loss(_not_significant(m)) - full > tolerated for m in measurements[:5] if case.is_quick]
        harmful, compared = sum(harm > 1 for harm in harms), f"{sum(plain)} of {len(plain)}" if plain else ""
        yield size, len(advised), sum(map(bool, advised)), harmful, max(harms), found, compared


_CASES: dict[str, Callable[[], Case]] = {
    "regression": partial(synthetic, False),
    "binary": partial(synthetic, True),
    "flights": demo,
}


def main(names: list[str]) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TB_FEATIMP_CACHE"] = f"{folder}/store"
        rows = [(name, *row) for name in names or _CASES for row in follow(_CASES[name](), Path(folder))]
    columns = ("table", "rows", "samples", "with advice", "harmful", "worst harm, in tolerances")
    print_table("Advice followed", (*columns, "noise found, %", "harmful if by significance"), rows)
    advised, harmful = sum(row[3] for row in rows), sum(row[4] for row in rows)
    print(f"Harmful advice: {harmful} of {advised}, {at_most(100 * harmful / advised, _TARGET_PERCENT, '%')}")


if __name__ == "__main__":
    main(sys.argv[1:])
