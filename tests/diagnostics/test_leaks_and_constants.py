"""Planted leaks, constant inputs and constant outputs are found, and their look-alikes are not."""

import pickle

import numpy as np
import pytest

import tb_featimp
from tb_featimp.cli.commands.measure import print_measurement
from tests.attribution.models import linear

ROWS = 1000


def measured(log_dir, label, suspect, task):
    """Measures a function that reads only the honest column, since a leak is a fault of the rows."""
    honest = np.random.default_rng(1).normal(size=len(label))
    width = int(label.max()) + 1 if task == "multiclass" else 1
    return tb_featimp.log_importance(
        log_dir,
        lambda rows: (
            np.tile(np.asarray(rows["honest"], float).reshape(-1, 1), width) * np.arange(1, width + 1)
        ),
        {"honest": honest, "suspect": suspect, "y": label},
        label="y",
        task=task,
        step=0,
    )


def planted():
    random = np.random.default_rng(0)
    amount, noise = random.lognormal(size=ROWS), random.normal(size=ROWS)
    flag, rare = (1.0 * (random.random(ROWS) < share) for share in (0.4, 0.03))
    kind, words = random.integers(4, size=ROWS), np.array(["lost", "won", "open", "void"], object)
    ids = np.array([f"row {i}" for i in range(ROWS)], object)
    customers = random.integers(100, size=ROWS)
    twice = np.repeat(np.arange(ROWS // 2), 2)
    leaks = {
        "a noisy copy": (amount, amount * (1 + 0.05 * noise), "regression"),
        "a function that is not monotone": (np.square(noise), noise, "regression"),
        "the label's band": (amount, ids[np.argsort(np.argsort(amount)) // 100], "regression"),
        "a flag that is 2% wrong": (flag, np.abs(flag - (random.random(ROWS) < 0.02)), "binary"),
        "a score for a rare class": (rare, rare + 0.1 * noise, "binary"),
        "a missing number": (flag, np.where(flag, np.nan, noise), "binary"),
        "a code for missing": (rare, np.where(rare, 0, noise), "binary"),
        "a missing word": (flag, np.where(flag, "", words[kind]), "binary"),
        "a status": (1.0 * kind, words[kind], "multiclass"),
        "a number for each class": (1.0 * kind, (kind * 3) % 4 + 0.1 * noise, "multiclass"),
    }
    harmless = {
        "a unique id": (flag, ids, "binary"),
        "a unique number": (amount, random.permutation(ROWS), "regression"),
        "an id in copied rows": (flag[twice], ids[twice], "binary"),
        "a customer's number, repeated": (flag[customers], noise[customers], "binary"),
        "a strong predictor": (noise + 0.3 * random.normal(size=ROWS), noise, "regression"),
        "a strong predictor of a class": (
            1.0 * (noise + 0.3 * random.normal(size=ROWS) > 0),
            noise,
            "binary",
        ),
        "one class of four": (1.0 * kind, 1.0 * (kind == 0), "multiclass"),
        "a few extreme rows": (noise + 1e3 * rare, rare, "regression"),
        "too few rows": (flag[:20], flag[:20], "binary"),
    }
    return [pytest.param(*case, name in leaks, id=name) for name, case in (leaks | harmless).items()]


@pytest.mark.parametrize(("label", "suspect", "task", "is_leak"), planted())
def test_a_leak_is_told_from_its_look_alikes(tmp_path, label, suspect, task, is_leak):
    found = [(each.kind, each.feature) for each in measured(tmp_path, label, suspect, task).findings]
    assert found == [("leak", "suspect")] * is_leak


def test_the_command_prints_a_leak_above_the_verdicts(capsys):
    a, b = np.random.default_rng(0).normal(size=(2, ROWS))
    print_measurement(linear(a=0.1, b=1).measure({"a": a, "b": b, "y": 2 * b}, label="y"))
    printed = capsys.readouterr().out
    assert printed.index("Alarm: “b” alone all but gives the label") < printed.index("verdict")


@pytest.mark.parametrize(
    ("weight", "spread", "kinds"), [(0, 1, ["constant_output"]), (1e-9, 1, []), (1, 0, [])]
)
def test_an_output_is_constant_if_rows_that_differ_do_not_move_it(weight, spread, kinds):
    a, b = spread * np.random.default_rng(0).normal(size=(2, ROWS))
    assert [each.kind for each in linear(a=weight, b=0).measure({"a": a, "b": b}).findings] == kinds


NAMES = ["a", "b", "zero", "fixed", "rare", "nearly_always", "year"]


def training_rows():
    random = np.random.default_rng(0)
    a, b, year = random.normal(size=(3, 2048))
    rare = np.arange(2048) >= 2044
    columns = a, b, 0 * a, 0 * a + 0.7, rare, ~np.roll(rare, 9), 1 + year / 700
    return np.column_stack(columns).astype("float32"), (a + np.abs(b)).astype("float32")[:, None]


def constants(logdir):
    """Returns the columns that are called constant, having checked that they score zero."""
    [model] = tb_featimp.report(logdir).models
    [finding] = [each for each in model.findings if each.kind == "constant_input"] or [None]
    found = [f for f in model.features if finding and f"{f.name}: " in finding.evidence]
    assert not any(feature.importance for feature in found)
    return sorted(NAMES[feature.parts[0].rows[0]] for feature in found)


def train_torch(optimizer_of):
    import torch

    x, y = map(torch.tensor, training_rows())
    model = torch.nn.Sequential(torch.nn.Linear(len(NAMES), 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
    optimizer = optimizer_of(torch.optim)(model.parameters(), 0.01)
    for epoch in range(1, 4):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(x[batch]), y[batch]).backward()
            optimizer.step()
        yield epoch, model, optimizer


@pytest.mark.parametrize(
    ("name", "with_state", "epochs", "expected"),
    [
        ("Adam", True, [3], ["fixed", "zero"]),
        ("Adam", False, [1, 2, 3], ["fixed", "zero"]),
        ("SGD", False, [1, 2, 3], ["fixed", "zero"]),
        ("AdamW", False, [1, 2, 3], ["zero"]),
        ("Adam", False, [3], []),
    ],
)
def test_constant_inputs_of_a_pytorch_model(tmp_path, name, with_state, epochs, expected):
    import torch

    for epoch, model, optimizer in train_torch(lambda optim: getattr(optim, name)):
        if epoch in epochs:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state if with_state else state["model"], tmp_path / f"epoch_{epoch}.pt")
    assert constants(tmp_path) == expected


@pytest.mark.parametrize("kind", ["StandardScaler", "MinMaxScaler"])
def test_a_scaler_shows_constant_inputs(tmp_path, kind):
    import torch
    from sklearn import preprocessing

    *_, (_, model, _) = train_torch(lambda optim: optim.SGD)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    (tmp_path / "scaler.pkl").write_bytes(
        pickle.dumps(getattr(preprocessing, kind)().fit(training_rows()[0]))
    )
    assert constants(tmp_path) == ["fixed", "zero"]


def test_training_overrules_a_recording_that_lacks_a_rare_value(tmp_path):
    import torch

    for epoch, model, _ in train_torch(lambda optim: optim.SGD):
        torch.save(model.state_dict(), tmp_path / f"epoch_{epoch}.pt")
    tb_featimp.record(tmp_path, model, torch.tensor(training_rows()[0][:1000]), feature_names=NAMES)
    assert constants(tmp_path) == ["fixed", "zero"]


def test_a_normalization_or_the_slots_show_the_constant_inputs_of_a_keras_model(tmp_path):
    import keras

    x, y = training_rows()
    normalization = keras.layers.Normalization()
    normalization.adapt(x)
    for name, first in ("normalized", [normalization]), ("plain", []):
        layers = [*first, keras.layers.Dense(16, "relu"), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input(x.shape[1:]), *layers])
        if not first:
            model.compile("adam", "mse", steps_per_execution=64)
            model.fit(x, y, batch_size=32, verbose=0)
        (tmp_path / name).mkdir()
        model.save(tmp_path / name / "model.keras")
        assert constants(tmp_path / name) == ["fixed", "zero"], name


def test_constant_inputs_of_a_tensorflow_graph(tmp_path):
    import tensorflow.compat.v1 as tf

    x, y = training_rows()
    with tf.Graph().as_default(), tf.Session() as session:
        rows, label = tf.placeholder("float32", [None, len(NAMES)], "x"), tf.placeholder("float32", [None, 1])
        first, second = (
            tf.Variable(tf.random_normal(s, 0, 0.3, seed=0)) for s in ([len(NAMES), 16], [16, 1])
        )
        output = tf.nn.relu(rows @ first + tf.Variable(tf.zeros(16))) @ second
        loss = tf.losses.mean_squared_error(label, output)
        train = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.get_or_create_global_step())
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver()
        for step, batch in enumerate(np.split(np.tile(np.arange(len(x)), 3), 96), 1):
            session.run(train, {rows: x[batch], label: y[batch]})
            if step % 32 == 0:
                saver.save(session, str(tmp_path / "model.ckpt"), step)
    assert constants(tmp_path) == ["fixed", "zero"]


@pytest.mark.parametrize(("is_scale_known", "severity"), [(True, "alarm"), (False, "note")])
def test_dead_units_are_an_alarm_only_where_the_inputs_are_known(tmp_path, is_scale_known, severity):
    import keras

    first = [keras.layers.Normalization(mean=0, variance=2)] * is_scale_known
    dead = keras.layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant(-50))
    keras.Sequential([keras.Input((3,)), *first, dead, keras.layers.Dense(1)]).save(tmp_path / "model.keras")
    [finding] = tb_featimp.report(tmp_path).models[0].findings
    assert (finding.kind, finding.severity) == ("constant_output", severity)
