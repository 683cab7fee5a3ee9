"""A random model gives Keras's own outputs, or is refused by name. `FUZZ_RUNS` sets how many are drawn."""

import random
import re
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.errors import CannotRunError
from tb_featimp.importers.describe import describe
from tests.fuzzing import runs
from tests.importers.keras.helpers import opened, outputs_with_worker, save, scrambled
from tests.importers.keras.random_models import Drawing

FILES = ["model.keras", "model.keras", "model.weights.h5", "model.h5", "checkpoint"]
# What we say on purpose. An error of Keras's or TensorFlow's that is passed on is no refusal.
REFUSALS = re.compile("cannot be rebuilt|would differ here|depends on the other rows|no vocabulary for")


def outcome(seed, folder):
    rng = random.Random(seed)
    keras.utils.set_random_seed(seed)
    drawing, file = Drawing(rng), rng.choice(FILES)
    try:
        model = scrambled(drawing.model())
        expected = np.asarray(
            model({n: tf.constant(x) for n, x in drawing.rows.items()}, training=False), float
        )
        save(model, folder, file)
    except (ValueError, TypeError, NotImplementedError, tf.errors.OpError):
        return "refused by Keras"
    about = f"seed {seed}, {file}: {[type(operation).__name__ for operation in model.operations]}"
    with opened(folder) as reader:
        description = describe(reader, logged_configs=lambda: [model.to_json().encode()])
        assert description.network, f"{about}: {description.notes}"
        try:
            actual = outputs_with_worker(description, reader, drawing.rows)
        except CannotRunError as error:
            refusal = str(error)
        else:
            scale = np.abs(np.nan_to_num(expected)).max(initial=1)
            known = np.isfinite(expected)
            np.testing.assert_allclose(actual[known], expected[known], 1e-3, 1e-4 * scale, err_msg=about)
            return "equal"
    assert REFUSALS.search(refusal), f"{about}: {refusal}"
    return "refused"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_random_models(tmp_path):
    outcomes = Counter(outcome(seed, tmp_path / str(seed)) for seed in range(runs(20)))
    print(outcomes)
    assert outcomes["equal"] > outcomes.total() / 3
