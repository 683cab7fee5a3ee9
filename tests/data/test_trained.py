"""Models that Keras really trained, against the data that it trained them on."""

import numpy as np
import pytest

from tb_featimp.attribution.categories import CategoryTable
from tb_featimp.attribution.methods import METHODS, Subject, rank
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.data.inference import infer_inputs
from tb_featimp.files.folder import Folder
from tb_featimp.importers.describe import describe
from tests import graph_fixtures
from tests.worked import scores, values

ROWS = 4096


def subject_in(logdir):
    checkpoints = Finder(Folder(str(logdir))).find().series[0].checkpoints
    *earlier, newest = map(open_checkpoint, dict.fromkeys([checkpoints[0], *checkpoints[-2:]]))
    description = describe(newest)
    return Subject(description, newest, infer_inputs(description, newest, earlier), {}, {})


def fit(model, optimizer, x, y, logdir):
    import keras

    model.compile(optimizer, "mse", steps_per_execution=256)
    save = keras.callbacks.ModelCheckpoint(f"{logdir}/epoch-{{epoch}}.keras")
    model.fit(x, y, batch_size=16, epochs=3, verbose=0, callbacks=[save])
    return subject_in(logdir)


def fit_matrix(x, y, logdir):
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(units, "relu") for units in (32, 16)]
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers, keras.layers.Dense(1)])
    return model, fit(model, keras.optimizers.Adam(0.002), x.astype("float32"), y, logdir)


def test_raw_columns_are_split_into_mean_and_deviation(tmp_path):
    z = np.random.default_rng(0).normal(size=(ROWS, 5))
    mean, deviation = np.array([20, 4, 0, 0, -9]), np.array([0.4, 1.5, 3, 0.1, 0.5])
    _, subject = fit_matrix(mean + deviation * z, z[:, 1] + z[:, 2] / 2 + z[::-1, 0] / 2, tmp_path)
    found = list(subject.inputs.scales.values())
    # Means come out well at the two ends: for columns that are nearly constant, and for centred ones.
    assert [found[i].mean for i in (0, 2, 3, 4)] == pytest.approx([20, 0, 0, -9], abs=0.5)
    assert np.abs(np.log([scale.deviation for scale in found] / deviation)).max() < np.log(3)


def test_one_movement_of_a_linear_model_does_not_make_a_column_look_constant(tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).normal([12, 0], [4, 1], (ROWS, 2)).astype("float32")
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    fit(model, keras.optimizers.Adagrad(0.1), x, x @ [0.2, 1] + x[::-1, 1], tmp_path)
    (tmp_path / "epoch-1.keras").unlink()
    assert 2 < subject_in(tmp_path).inputs.scales["input[0]"].deviation < 8


def test_standardised_columns_are_recognised_and_match_real_shuffling(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 5))
    x[:, 1] = 0.98 * x[:, 0] + 0.2 * x[:, 1]
    x[:, 2] = np.sign(x[:, 2])  # Its square is constant.
    model, subject = fit_matrix(x, x @ [1, 1, 0.5, 0.2, 0] + random.normal(size=ROWS), tmp_path)
    assert {score.basis for score in scores(subject).values()} == {"standardised, by Adam's state"}
    drawn = np.corrcoef(np.hstack(list(subject.inputs.simulation.values.values())).T)
    assert drawn[0, 1] > 0.8
    assert abs(drawn[3, 4]) < 0.1
    [group] = rank("simulation", subject).groups
    together = np.where(np.arange(5) < 2, x[::-1], x)
    assert group.members == ("input[0]", "input[1]")
    assert group.value == pytest.approx(np.sqrt(np.mean(np.square(model(together) - model(x)))), rel=0.2)
    for i, value in enumerate(values(subject).values()):
        shuffled = np.where(np.arange(5) == i, random.permutation(x), x)
        assert value == pytest.approx(np.sqrt(np.mean(np.square(model(shuffled) - model(x)))), rel=0.2)


@pytest.mark.parametrize("activation", ["relu", pytest.param("elu", marks=pytest.mark.slow)])
def test_batch_norm_behind_the_activation_does_not_inflate_the_columns(activation, tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 5)).astype("float32")
    layers = [keras.layers.Dense(32, activation), keras.layers.BatchNormalization(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((5,)), *layers])
    subject = fit(model, "adam", x, x @ [1, 1, 0.5, 0.2, 0] + random.normal(size=ROWS), tmp_path)
    sizes = [np.hypot(scale.mean, scale.deviation) for scale in subject.inputs.scales.values()]
    assert sizes == pytest.approx([1] * 5, rel=0.3)


@pytest.mark.parametrize(
    "optimizer",
    ["Adam", "RMSprop", "Adagrad", "SGD"]
    + [pytest.param(name, marks=pytest.mark.slow) for name in ("AdamW", "Nadam", "Ftrl")],
)
def test_looked_up_rows_are_counted_and_a_rare_one_is_marked(optimizer, tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    ids = 7 * random.choice(8, (ROWS, 1), p=[0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05])
    ids[:6] = 99
    y = np.sin(ids) + random.normal(size=(ROWS, 1))
    layers = [keras.layers.Embedding(100, 4), keras.layers.Flatten(), keras.layers.Dense(8, "tanh")]
    model = keras.Sequential([keras.Input((1,), dtype="int64"), *layers, keras.layers.Dense(1)])
    options = {"learning_rate": 0.05, "weight_decay": 1e-3} if optimizer == "SGD" else {}
    options = {"learning_rate": 0.2} if optimizer == "Ftrl" else options
    subject = fit(model, getattr(keras.optimizers, optimizer)(**options), ids, y, tmp_path)
    (feature,) = subject.description.features
    usage = subject.inputs.usage(feature.parts[0])
    assert (usage.seen, usage.rows.tolist()) == (9, np.unique(ids).tolist())
    table = CategoryTable(subject.description, subject.reader, subject.inputs, feature, feature.parts[0], 0)
    common, rare = (table.page(row, "row", 0, 1).categories[0] for row in ("0", "99"))
    if optimizer == "SGD":  # Movement shows that a row was looked up, but not how often.
        assert {(each.state, each.frequency) for each in (common, rare)} == {("trained", None)}
    else:
        assert (common.state, rare.state) == ("trained", "rare")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("optimizer", "penalty"),
    [("Adam", 1e-6), ("Adam", 1e-3), ("RMSprop", 1e-5), ("Adagrad", 1e-2), ("SGD", 1e-3)],
)
def test_a_penalty_on_the_table_never_makes_unused_rows_count(optimizer, penalty, tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    ids = 3 * np.random.default_rng(0).integers(30, size=(ROWS, 1))
    table = keras.layers.Embedding(100, 4, embeddings_regularizer=keras.regularizers.L2(penalty))
    layers = [table, keras.layers.Flatten(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((1,), dtype="int64"), *layers])
    subject = fit(model, getattr(keras.optimizers, optimizer)(), ids, np.sin(ids), tmp_path)
    assert subject.inputs.usage(subject.description.features[0].parts[0]).seen in (None, 30)


@pytest.mark.parametrize("name", sorted(set(graph_fixtures.NAMES) - {"recurrent"}))
def test_every_feature_of_a_recorded_graph_is_simulated(name, tmp_path):
    subject = subject_in(graph_fixtures.unpack(name, tmp_path).logdir)
    default, *_ = (rank(method, subject) for method in METHODS)
    assert all(score.value > 0 and score.error > 0 for score in default.scores)


@pytest.mark.parametrize("optimizer", ["SGD", "Muon", "Adafactor"])
def test_only_an_optimizer_with_no_state_is_taken_for_plain_descent(tmp_path, optimizer):
    import keras

    x = np.random.default_rng(0).normal(size=(256, 3)).astype("float32")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1)])
    bases = fit(model, getattr(keras.optimizers, optimizer)(), x, x[:, 0], tmp_path).inputs.evidence
    assert ("how far weights moved" in bases) == (optimizer == "SGD")


def test_the_first_few_batches_tie_no_columns(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(64, 1)) + 0.1 * random.normal(size=(64, 3))
    _, subject = fit_matrix(x, x[:, 0], tmp_path)
    assert rank("simulation", subject).groups == ()
