"""The loss is what `model.evaluate` gives, and the metrics are scikit-learn's."""

import numpy as np
import pytest

from tb_featimp import log_importance, measure_importance
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tests.attribution.models import build, by_name, linear, normal_columns, numbers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 2)).astype(np.float32)
YES = (3 * X[:, 0] + RANDOM.logistic(size=600) > 0).astype(np.float32)
CLASSES = np.digitize(X[:, 0] + 0.3 * RANDOM.normal(size=600), [-0.5, 0.5])
AMOUNTS = np.exp(0.5 * X[:, 0] + 0.3 * RANDOM.normal(size=600)).astype(np.float32)
THREE_WAY = [[-2, 0, 2], [0, 0, 0]]
DRAWN = np.eye(3)[(X @ THREE_WAY + RANDOM.gumbel(size=(600, 3))).argmax(axis=1)]


@pytest.fixture
def keras():
    import keras

    return keras


def dense(keras, x, kernel, activation=None, **options):
    kernel = np.array(kernel, np.float32)
    layer = keras.layers.Dense(kernel.shape[1], activation, use_bias=False, **options)
    result = layer(x)
    layer.set_weights([kernel])
    return result


def saved(keras, folder, head, **compiling):
    x = keras.Input((2,))
    model = keras.Model(x, head(x))
    model.compile("sgd", run_eagerly=True, **compiling)
    model.save(folder / "model.keras")
    return model


def assert_like_evaluate(model, folder, y, weights=None):
    expected = model.test_on_batch(X, y, weights, return_dict=True)["loss"]
    data = (X, y) if weights is None else (X, y, weights)
    results = measure_importance(folder, data), log_importance(folder / "live", model, data, step=0)
    for result in results:
        assert result.baseline_loss == pytest.approx(expected, rel=1e-3)
    return results[0]


PROBABILITIES = {
    "squeezed": lambda k, x: k.ops.squeeze(dense(k, x, [[3], [0]], "sigmoid"), -1),
    "sliced": lambda k, x: dense(k, x, [[0, 3], [0, 0]], "softmax")[:, 1:],
    "clipped": lambda k, x: k.ops.clip(dense(k, x, [[3], [0]], "sigmoid"), 0.01, 0.99),
    "averaged": lambda k, x: k.layers.average([dense(k, x, [[w], [0]], "sigmoid") for w in (2, 4)]),
    "product": lambda k, x: dense(k, x, [[3], [0]], "sigmoid") * k.ops.sigmoid(dense(k, x, [[1], [0]]) + 5),
}


@pytest.mark.parametrize("how", PROBABILITIES)
def test_a_probability_is_not_squashed_again(keras, tmp_path, how):
    model = saved(keras, tmp_path, lambda x: PROBABILITIES[how](keras, x), loss="binary_crossentropy")
    driver = assert_like_evaluate(model, tmp_path, YES).features[0]
    shuffled = model.evaluate(X[::-1].copy(), YES, batch_size=600, verbose=0)
    assert driver.verdict == "useful"
    assert driver.loss_increase == pytest.approx(shuffled - model.test_on_batch(X, YES), rel=0.5)
    assert driver.loss_increase > 0.7


LOSSES = {
    "logits": (lambda s: s.BinaryCrossentropy(from_logits=True), [[3], [0]], None, YES),
    "smoothed": (lambda s: s.BinaryCrossentropy(label_smoothing=0.1), [[3], [0]], "sigmoid", YES),
    "focal": (lambda s: s.BinaryFocalCrossentropy(True, 0.4, 1.0), [[3], [0]], "sigmoid", YES),
    "classes": (lambda s: s.CategoricalCrossentropy(True, 0.1), THREE_WAY, None, DRAWN),
    "hinge": (lambda _: "hinge", [[3], [0]], None, YES),
    "squared hinge": (lambda _: "squared_hinge", [[1], [0]], None, YES),
    "absolute": (lambda _: "mae", [[0.5], [0]], "exponential", AMOUNTS),
    "huber": (lambda s: s.Huber(0.2), [[0.5], [0]], "exponential", AMOUNTS),
    "log cosh": (lambda s: s.LogCosh(), [[0.5], [0]], "exponential", AMOUNTS),
    "percentage": (lambda _: "mape", [[0.5], [0]], "exponential", AMOUNTS),
    "logarithmic": (lambda _: "msle", [[0.5], [0]], "exponential", AMOUNTS),
    "poisson": (lambda _: "poisson", [[0.5], [0]], "exponential", AMOUNTS),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_loss_is_the_one_that_the_model_was_compiled_with(keras, tmp_path, name):
    loss, kernel, activation, y = LOSSES[name]
    model = saved(keras, tmp_path, lambda x: dense(keras, x, kernel, activation), loss=loss(keras.losses))
    assert_like_evaluate(model, tmp_path, y.reshape(600, -1))


def test_loss_weights_decide_which_feature_comes_first(keras, tmp_path):
    def heads(x):
        return [dense(keras, x, [[3], [0]], name="big"), dense(keras, x, [[0], [1]], name="small")]

    model = saved(keras, tmp_path, heads, loss=["mse", "mse"], loss_weights=[0.01, 2.0])
    result = assert_like_evaluate(model, tmp_path, [3 * X[:, :1] + 1, X[:, 1:] + 0.5])
    assert [f.loss_increase for f in result.features] == pytest.approx([4, 0.18], rel=0.15)
    assert result.features[0].name.endswith("[1]")


@pytest.mark.parametrize("ignored", [-1, 0])
def test_an_ignored_class_counts_for_nothing(keras, tmp_path, ignored):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=ignored)
    model = saved(keras, tmp_path, lambda x: dense(keras, x, [[-1, 0, 1], [0.2, 0, 0]]), loss=loss)
    y = np.where(X[:, 1] > 0.5, ignored, CLASSES)
    expected = model.test_on_batch(X, y)
    result = measure_importance(tmp_path, (X, y), loss="sparse_categorical_crossentropy")
    assert result.baseline_loss == pytest.approx(expected, rel=1e-4)
    assert f"ignores the {(y == ignored).sum()} row" in "".join(result.notes)


def test_sample_weights_come_from_a_column_or_a_triple(keras, tmp_path):
    model = saved(keras, tmp_path, lambda x: dense(keras, x, [[0.5], [0]], "exponential"), loss="mse")
    weights = np.where(X[:, 1] > 0, 3, 0.5).astype(np.float32)
    from_triple = assert_like_evaluate(model, tmp_path, AMOUNTS, weights)
    columns = {"a": X[:, 0], "w": weights, "b": X[:, 1], "y": AMOUNTS}
    from_column = measure_importance(tmp_path, columns, label="y", sample_weight="W")
    assert [f.name for f in from_column.features] == ["a", "b"]
    assert from_column.features[0].loss_increase == from_triple.features[0].loss_increase
    for name, message in {"a": "0 or more", "v": "--sample-weight"}.items():
        with pytest.raises(UsageError, match=message):
            measure_importance(tmp_path, columns, label="y", sample_weight=name)


@pytest.mark.parametrize("is_subclassed", [False, True])
def test_the_callback_sees_logits_that_a_sigmoid_rounds_away(keras, tmp_path, is_subclassed):
    class Wrapped(keras.Model):
        def call(self, x):
            return self.inner(x)

    model = saved(keras, tmp_path, lambda x: dense(keras, x, [[30], [1]], "sigmoid"), loss="bce")
    if is_subclassed:
        inner, model = model, Wrapped()
        model.inner = inner
    options = {"loss": "binary_crossentropy"}
    live = log_importance(tmp_path / "live", model, (X, YES), step=0, **options).features[0]
    stored = measure_importance(tmp_path, (X, YES), **options).features[0]
    assert live.output_shift == pytest.approx(30 * 2**0.5, rel=0.05)
    assert live.output_shift == pytest.approx(stored.output_shift, abs=stored.output_shift_error)
    assert live.loss_increase == pytest.approx(stored.loss_increase, abs=stored.loss_increase_error)


def test_the_callback_sees_the_logits_of_a_model_that_takes_words_too(keras, tmp_path):
    inputs = {"x": keras.Input((1,), name="x"), "word": keras.Input((1,), dtype="string", name="word")}
    word = keras.layers.StringLookup(vocabulary=["a"], output_mode="one_hot")(inputs["word"])
    joined = keras.layers.concatenate([inputs["x"], word])
    model = keras.Model(inputs, dense(keras, joined, [[30], [0], [1]], "sigmoid"))
    result = log_importance(tmp_path, model, ({"x": X[:, 0], "word": ["a", "b"] * 300}, YES), step=0)
    assert result.features[0].output_shift == pytest.approx(30 * 2**0.5, rel=0.05)


def test_a_function_that_rounds_its_probabilities_is_told_so(tmp_path):
    result = log_importance(tmp_path, lambda x: 1 / (1 + np.exp(-20 * x[:, 0])), (X, YES), step=0)
    assert "rounded to 0 or 1, so shifts are understated" in "".join(result.notes)


def test_with_no_recorded_loss_the_range_of_the_outputs_decides():
    def wire(net):
        chance = net.add(ops.Apply("sigmoid"), net.add(ops.Dense("kernel"), numbers(net, "a")))
        return net.add(ops.Apply("clip", (0, 1)), chance)

    data = {"a": X[:, 0], "y": YES}
    clipped, logits = build(wire, kernel=[[3]]).measure(data, label="y"), linear(a=3).measure(data, label="y")
    assert clipped.baseline_loss == pytest.approx(logits.baseline_loss, rel=1e-4)
    assert "taken as probabilities" in "".join(clipped.notes)
    assert "taken as logits" in "".join(logits.notes)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_metrics_equal_those_of_scikit_learn(is_weighted):
    from scipy.special import softmax
    from sklearn import metrics

    a, weights = X[:, 0].round(1), np.abs(X[:, 1]) if is_weighted else None
    options, chances, one_hot = {"sample_weight": weights}, softmax(np.outer(a, [-4, 1, 4]), 1), np.eye(3)
    cases = {
        "roc_auc": [(YES, a), (one_hot[CLASSES], chances)],
        "average_precision": [(YES, a), (one_hot[CLASSES], chances)],
        "accuracy": [(YES, a > 0), (CLASSES, chances.argmax(axis=1))],
    }
    for i, (model, y) in enumerate(
        [(linear("sigmoid", a=1), YES), (linear("softmax", a=[-4, 1, 4]), CLASSES)]
    ):
        for name, arguments in cases.items():
            expected = getattr(metrics, f"{name}_score")(*arguments[i], **options)
            result = model.measure(({"a": a}, y, weights), loss=name)
            assert (result.loss, 1 - result.baseline_loss) == (
                f"1 - {name}",
                pytest.approx(expected, abs=1e-5),
            )
            assert result.metrics[name] == pytest.approx(expected, abs=1e-5)
    result = linear(a=1).measure(({"a": a}, X[:, 0] + X[:, 1], weights), loss="r2")
    assert 1 - result.baseline_loss == pytest.approx(metrics.r2_score(X.sum(axis=1), a, **options), abs=1e-5)


@pytest.mark.parametrize("loss", ["roc_auc", "average_precision", "accuracy", "r2"])
def test_a_metric_has_error_bars_that_match_its_spread(loss):
    model, found = linear(a=1, b=0.7), []
    for seed in range(100):
        data = normal_columns("abe", 400, seed)
        y = data["a"] + 0.7 * data["b"] + data["e"]
        found.append(
            by_name(model.measure({**data, "y": y if loss == "r2" else y > 0.5}, label="y", loss=loss))
        )
    spread = np.std([one["b"].loss_increase for one in found])
    assert 0.8 < np.mean([one["b"].loss_increase_error for one in found]) / spread < 1.35


@pytest.mark.parametrize("offset", [-6.5, -3, -1.5])
def test_a_model_trained_with_class_weights_is_judged_by_its_ranking(offset):
    """Class weights move the intercept, here from `offset` to 0. The last still beats a guess."""
    from sklearn.metrics import roc_auc_score

    data = normal_columns("abc", 12_000)
    logits = 2 * data["a"] + data["b"]
    data["y"] = logits + offset + RANDOM.logistic(size=12_000) > 0
    model = linear("sigmoid", "binary_crossentropy", a=2, b=1, c=0.01)
    result = model.measure(data, label="y")
    assert [f.verdict for f in result.features] == ["useful", "useful", "not_useful"]
    area = roc_auc_score(data["y"], logits)
    fall = area - roc_auc_score(data["y"], 2 * data["a"][::-1] + data["b"])
    assert (result.loss, result.metrics["roc_auc"]) == ("1 - roc_auc", pytest.approx(area, abs=0.002))
    assert result.features[0].loss_increase == pytest.approx(fall, abs=0.06)
    assert "class weights" in result.notes[0]
    assert model.measure(data, label="y", loss="binary_crossentropy").loss == "binary_crossentropy"
