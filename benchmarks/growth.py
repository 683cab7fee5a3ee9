"""How the time of a first `report` grows with checkpoints, features and runs."""

import os
import tempfile
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tb_featimp
from benchmarks.harness import print_table, race

USUAL = {"checkpoints": 5, "features": 20, "runs": 3}


def write_logdir(logdir: Path, checkpoints: int, features: int, runs: int) -> None:
    """Each run is a model of its own, with its own events."""
    rng = np.random.default_rng(0)
    layers = [keras.layers.Dense(64, "relu"), keras.layers.Dense(32, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((features,)), *layers])
    model.compile("adam", "mse")
    for run in range(runs):
        with tf.summary.create_file_writer(str(logdir / f"run{run}")).as_default():
            for epoch in range(1, checkpoints + 1):
                rows = rng.normal(size=(64, features))
                tf.summary.scalar("loss", model.train_on_batch(rows, rows[:, 0]), epoch)
                model.save(logdir / f"run{run}" / f"epoch-{epoch}.keras")
            tf.summary.flush()


def first_report(logdir: Path) -> None:
    with tempfile.TemporaryDirectory() as store:
        os.environ["TB_FEATIMP_CACHE"] = store
        report = tb_featimp.report(logdir)
    assert report.models
    assert not report.problems


def main() -> None:
    sizes = {"usual": USUAL} | {name: USUAL | {name: 10 * count} for name, count in USUAL.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, size in sizes.items():
            write_logdir(Path(folder, name), **size)
        timings = race({name: partial(first_report, Path(folder, name)) for name in sizes})
    usual = timings["usual"].wall
    rows = [(*size.values(), timings[name].wall, timings[name].wall / usual) for name, size in sizes.items()]
    print_table("A report with an empty store", [*USUAL, "seconds", "× the usual"], rows)


if __name__ == "__main__":
    main()
