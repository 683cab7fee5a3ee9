import numpy as np
import pytest

from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tb_featimp.network.graph import Output
from tests.attribution.models import build, by_name, linear, normal_columns, numbers

A = normal_columns("a", 400)["a"]
YES = (A > 0).astype(int)
CLASSES = np.digitize(A, [-0.5, 0.5])


def three_way():
    wire = lambda net: [Output("out", net.add(ops.Dense("k", "b"), numbers(net, "a")), "softmax")]  # noqa: E731
    return build(wire, k=[[-4, 0, 4]], b=[-2, 0, -2])


@pytest.mark.parametrize(
    ("model", "y", "task"),
    [
        (linear(a=1), A, "regression"),
        (linear(a=1), YES, "binary"),
        (linear(a=1, loss="mean_squared_error"), YES, "regression"),
        (linear("sigmoid", a=1), YES, "binary"),
        (linear("sigmoid", a=1), np.abs(np.tanh(A)), "regression"),
        (linear("sigmoid", "binary_crossentropy", a=1), np.abs(np.tanh(A)), "binary"),
        (linear("sigmoid", a=[1, -1]), np.c_[YES, YES], "binary"),
        (linear(a=[-1, 0, 1]), CLASSES, "multiclass"),
        (linear(a=[-1, 0, 1]), np.eye(3)[CLASSES], "multiclass"),
        (linear(a=[-1, 1]), np.c_[A, A], "regression"),
    ],
)
def test_the_task_is_inferred(model, y, task):
    assert model.measure({"a": A, "y": y}, label="y").task == task


def test_task_and_loss_can_be_overridden():
    result = linear(a=1).measure({"a": A, "y": YES}, label="y", task="regression", loss="mae")
    assert (result.task, result.loss) == ("regression", "mean_absolute_error")
    assert result.baseline_loss == pytest.approx(np.abs(A - YES).mean())


@pytest.mark.parametrize("words", [("no", "yes"), ("stayed", "churned"), ("False", "True"), (-1, 1), (1, 2)])
def test_two_classes_may_have_any_names(words):
    model = linear("sigmoid", a=3)
    named = model.measure({"a": A, "y": np.array(words)[YES]}, label="y")
    assert named.features == model.measure({"a": A, "y": YES}, label="y").features


@pytest.mark.parametrize(("words", "how"), [("abc", "in sorted order"), ("cab", "to fit the model")])
def test_the_order_of_named_classes_is_stated(words, how):
    named = three_way().measure({"a": A, "y": np.array(list(words))[CLASSES]}, label="y")
    assert named.baseline_loss == three_way().measure({"a": A, "y": CLASSES}, label="y").baseline_loss
    assert how in named.notes[0]
    assert f"{words[2]!r} as 2" in named.notes[0]


def test_a_stray_word_among_numeric_labels_is_named():
    with pytest.raises(UsageError, match="row 3: y holds 'soon', which is not a number"):
        linear(a=1).measure({"a": [1, 2, 3], "y": ["1", "2", "soon"]}, label="y")


def test_several_outputs_take_their_labels_by_name_or_in_order():
    def wire(net):
        a, b = numbers(net, "a"), numbers(net, "b")
        return [Output("delay", a), Output("late", b, "sigmoid")]

    data = normal_columns("ab")
    data |= {"delay": data["a"], "late": data["b"] > 0, "p": data["a"], "q": data["b"] > 0}
    named = build(wire).measure(data, label="late,delay")
    assert named.loss == "mean_squared_error + binary_crossentropy"
    assert named.features == build(wire).measure(data, label="p,q").features
    assert by_name(build(wire).measure(data, label="late"))["a"].loss_increase == 0
    for label in ("p", "late,p"):
        with pytest.raises(UsageError, match="outputs 'delay' and 'late'"):
            build(wire).measure(data, label=label)


def test_the_error_rate_counts_wrong_classes():
    wrong = np.r_[(CLASSES[:100] + 1) % 3, CLASSES[100:]]
    assert three_way().measure({"a": A, "y": wrong}, label="y", loss="error_rate").baseline_loss == 0.25
