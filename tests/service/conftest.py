"""One small training, whose files the tests of history copy, move and delete."""

import shutil

import numpy as np
import pytest

from tests.service.stored import COLOURS, EPOCHS


def _train(folder, units):
    import keras

    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    numbers, colour = random.normal(size=(600, 2)).round(3), random.integers(3, size=600)
    matrix, label = np.c_[numbers, np.eye(3)[colour]], 2 * numbers[:, 0] + 3 * colour
    hidden = [keras.layers.Dense(count, "relu") for count in units]
    model = keras.Sequential([keras.Input((5,)), *hidden, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.1 / units[0] ** 0.5), "mse")
    callbacks = [
        keras.callbacks.TensorBoard(str(folder / "logs")),
        keras.callbacks.ModelCheckpoint(f"{folder}/logs/saved/epoch-{{epoch}}.keras"),
    ]
    model.fit(matrix, label, epochs=len(EPOCHS), verbose=0, callbacks=callbacks)
    rows = np.c_[matrix, label][:120]
    np.savetxt(
        folder / "rows.csv", rows, "%.4f", ",", header="size,noise,is_red,is_green,is_blue,y", comments=""
    )
    lines = (f"{row[0]},{row[1]},{COLOURS[c]},{row[-1]}\n" for row, c in zip(rows, colour, strict=False))
    (folder / "words.csv").write_text("size,noise,colour,y\n" + "".join(lines))
    return folder


@pytest.fixture(scope="package")
def small_training(tmp_path_factory):
    """History keeps every weight of this model."""
    return _train(tmp_path_factory.mktemp("small"), [24])


@pytest.fixture(scope="package")
def large_training(tmp_path_factory):
    """History keeps only a sample of this model's second kernel."""
    return _train(tmp_path_factory.mktemp("large"), [260, 260])


@pytest.fixture
def small(small_training, tmp_path, store_folder):
    return shutil.copytree(small_training, tmp_path / "project")


@pytest.fixture
def large(large_training, tmp_path, store_folder):
    return shutil.copytree(large_training, tmp_path / "project")
