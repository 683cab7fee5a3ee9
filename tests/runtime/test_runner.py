"""One runner serves every question, on any rows and with anything behind it."""

from types import SimpleNamespace

import numpy as np
import pytest

from tb_featimp.attribution.background import background_of
from tb_featimp.attribution.curves import responses
from tb_featimp.attribution.permutation import Permutation
from tb_featimp.attribution.shapley import shapley_values
from tb_featimp.errors import CannotRunError
from tb_featimp.network import ops
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Output
from tb_featimp.network.ops.base import NO_WEIGHTS
from tb_featimp.runtime.function import function_network
from tb_featimp.runtime.narrow import narrow
from tb_featimp.runtime.rows import Location, Rows
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights
from tests.worked import Model, values

SLOPES = np.array([3, -1, 0], "float32")


def as_network(matrix):
    model = Model({"kernel": SLOPES[:, None]})
    network = model.finish([Output("y", model.dense("kernel", *map(model.number, "abc")))])
    columns = {i: matrix[:, [j]] for j, i in enumerate(network.inputs.values())}
    features = {name: (Location(i),) for name, i in network.inputs.items()}
    return Runner(network, CheckpointWeights(model.reader)), Rows(columns, features)


def as_function(matrix):
    def predict(inputs):
        outputs = inputs["x"] @ SLOPES[:, None]
        inputs["x"][:] = np.nan  # A careless function must not spoil the rows.
        return outputs

    features = {name: (Location(0, (j,)),) for j, name in enumerate("abc")}
    return Runner(function_network(predict, {"x": matrix}), NO_WEIGHTS), Rows({0: matrix}, features)


def normal_rows(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 3)).astype("float32")


@pytest.mark.parametrize("make", [as_network, as_function])
def test_every_question_has_the_known_answer_whatever_runs_the_model(make):
    matrix = normal_rows(257)
    runner, rows = make(matrix)
    donors = np.r_[np.roll(np.arange(257), 1), np.roll(np.arange(257), 2)]
    swapped = np.tile(matrix, (2, 1))
    swapped[:, [0, 2]] = matrix[donors][:, [0, 2]]
    np.testing.assert_allclose(runner.batch(rows).swapped("ac", donors)[:, 0], swapped @ SLOPES, atol=1e-5)

    effects = Permutation(runner, rows, repeats=20).effects([("a",), ("b",), ("c",)])
    assert [e.shift.value for e in effects] == pytest.approx(
        abs(SLOPES) * matrix.std(0) * 2**0.5, rel=0.03, abs=1e-6
    )

    curves = responses(runner, rows, {rows.features["a"][0]: np.array([[0], [2]], "float32")}, 0)
    np.testing.assert_allclose(curves, -matrix[:, [1]] + [0, 6], atol=1e-5)

    assert first_row(runner, rows, "abc").values[0] == pytest.approx(
        SLOPES * (matrix[0] - matrix.mean(0)), abs=1e-4
    )


def first_row(runner, rows, features):
    background = background_of(runner, rows, runner.outputs(rows), features, len(rows))
    return shapley_values(runner, rows.take(slice(1)), background, features, np.zeros(1, int))


def test_simulated_rows_serve_the_same_questions_and_the_estimate_is_their_measurement():
    model = Model({"t": [[1], [-1]], "t:v": [[3], [1]], "kernel": [[2], [1]]})
    subject = model.subject(model.dense("kernel", model.number("x"), model.embed("t", model.ids("id"))))
    runner = Runner(subject.description.network, CheckpointWeights(model.reader))
    rows = subject.inputs.simulation.rows
    effects = Permutation(runner, rows, repeats=4).effects([("x",), ("id",)])
    assert [effect.shift.value for effect in effects] == list(values(subject).values())
    shapley = first_row(runner, rows, ["x", "id"])
    assert shapley.baselines[0] + shapley.values.sum() == pytest.approx(runner.outputs(rows)[0, 0])


@pytest.mark.parametrize("repeats", [1, 5])
def test_the_standard_error_is_the_spread_over_fresh_rows(repeats):
    shifts, losses = [], []
    for seed in range(200):
        permutation = Permutation(*as_network(normal_rows(300, seed)), repeats)
        # The labels are noise, so shuffling changes this loss by chance alone.
        labels = np.random.default_rng([1, seed]).normal(size=300)
        loss = SimpleNamespace(
            needs_all_rows=False, at=lambda rows, y=labels: lambda out: out[:, 0] * y[rows]
        )
        (effect,) = permutation.effects([("b",)], loss)
        shifts.append(effect.shift)
        losses.append(effect.loss)
    for means in (shifts, losses):
        assert np.mean([m.error for m in means]) == pytest.approx(np.std([m.value for m in means]), rel=0.12)


@pytest.mark.parametrize("combine", [None, "any", "count"])
def test_wide_one_hots_that_two_layers_read_are_looked_up_with_the_same_result(combine):
    random = np.random.default_rng(0)
    model = Model({"deep": random.normal(size=(701, 4)), "wide": random.normal(size=(1, 400))})
    length = 3 if combine else 1
    a, b = (
        model.add(ops.Reshape((-1,)), model.add(ops.OneHot(depth, combine), model.ids(name, length)))
        for name, depth in (("a", 400), ("b", 300))
    )
    terms = model.dense("deep", a, model.number("x"), b), model.add(ops.Dense("wide", axis=1), a)
    network, weights = (
        model.finish([Output("y", model.add(ops.Concat(), *terms))]),
        CheckpointWeights(model.reader),
    )
    feeds = {network.inputs[name]: random.choice([-1, 0, 7, 299, 500], (50, length)) for name in "ab"}
    feeds[network.inputs["x"]] = random.normal(size=(50, 1)).astype("float32")
    assert max(node.width for node in narrow(network, weights).nodes) < 20
    wanted = Evaluation(network, weights, feeds).output
    np.testing.assert_allclose(Runner(network, weights).outputs(Rows(feeds)), wanted, atol=1e-5)


def test_a_fault_in_an_operation_is_not_taken_for_a_model_that_cannot_be_simulated(monkeypatch):
    model = Model({"kernel": [[1]]})
    subject = model.subject(model.dense("kernel", model.number("x")))
    monkeypatch.setattr(ops.Dense, "run", lambda *_: np.zeros(3).reshape(2))
    with pytest.raises(ValueError, match="reshape"):
        values(subject)


def test_a_fault_in_drawing_rows_is_not_taken_for_one_either(monkeypatch):
    monkeypatch.setattr("tb_featimp.data.simulation.numeric.normal_quantiles", lambda _: [][0])
    model = Model({"kernel": [[1]]})
    with pytest.raises(IndexError):
        model.subject(model.dense("kernel", model.number("x")))


def test_lists_that_do_not_fit_are_the_rows_fault():
    model = Model({"kernel": [[1], [1]]})
    joined = model.add(ops.Reshape((-1,)), model.number("x", None))
    network = model.finish([Output("y", model.add(ops.Combine("add"), joined, model.number("y", None)))])
    rows = Rows({network.inputs["x"]: np.ones((1, 2)), network.inputs["y"]: np.ones((1, 3))})
    with pytest.raises(CannotRunError, match="do not fit"):
        Runner(network, NO_WEIGHTS).outputs(rows)
