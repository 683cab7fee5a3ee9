import numpy as np
import pytest

from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network import ops
from tests.attribution.models import build, by_name, linear, normal_columns, numbers


def noisy(values, seed=9):
    return values + np.random.default_rng(seed).normal(size=len(values))


def test_a_linear_model_matches_the_closed_form():
    data = normal_columns("abc")
    result = linear(a=1, b=3, c=0).measure({**data, "y": noisy(data["a"] + 3 * data["b"])}, label="y")
    assert [(f.name, f.verdict) for f in result.features] == [
        ("b", "useful"),
        ("a", "useful"),
        ("c", "not_useful"),
    ]
    for feature, weight in zip(result.features, (3, 1, 0), strict=True):
        assert feature.output_shift == pytest.approx(weight * 2**0.5, abs=3 * feature.output_shift_error)
        assert feature.loss_increase == pytest.approx(2 * weight**2, abs=3 * feature.loss_increase_error)
    assert (result.task, result.loss, result.rows, result.repeats) == (
        "regression",
        "mean_squared_error",
        2000,
        5,
    )
    assert result.baseline_loss == pytest.approx(1, abs=0.1)


def test_error_bars_match_the_spread_over_fresh_samples():
    model, found = linear(a=1, b=0.5), []
    for seed in range(150):
        data = normal_columns("abe", 200, seed)
        found.append(by_name(model.measure({**data, "y": data["a"] + data["e"]}, label="y")))
    for name in "ab":
        for figure in ("loss_increase", "output_shift"):
            spread = np.std([getattr(one[name], figure) for one in found])
            claimed = np.mean([getattr(one[name], f"{figure}_error") for one in found])
            assert 0.85 < claimed / spread < 1.35
    assert sum(one["b"].verdict == "useful" for one in found) <= 1


def test_results_agree_with_scikit_learn():
    from sklearn.inspection import permutation_importance
    from sklearn.neural_network import MLPClassifier

    x = np.random.default_rng(0).normal(size=(1500, 4))
    y = np.digitize(noisy(2 * x[:, 0] + 2 * x[:, 1] * x[:, 2]), [-1, 1])
    peer = MLPClassifier((16,), learning_rate_init=0.02, tol=0.01, random_state=0).fit(x, y)

    def wire(net):
        hidden = net.add(ops.Apply("relu"), net.add(ops.Dense("k0", "b0"), net.matrix("x", "float", (4,))))
        return net.add(ops.Rescale("softmax"), net.add(ops.Dense("k1", "b1"), hidden))

    model = build(wire, k0=peer.coefs_[0], k1=peer.coefs_[1], b0=peer.intercepts_[0], b1=peer.intercepts_[1])
    ours = by_name(model.measure((x, y), repeats=30))
    theirs = permutation_importance(peer, x, y, scoring="neg_log_loss", n_repeats=30, random_state=0)
    assert theirs.importances_mean[0] > 0.5
    for i in range(4):
        error = theirs.importances_std[i] * (2 / 30) ** 0.5
        assert ours[f"x[{i}]"].loss_increase == pytest.approx(theirs.importances_mean[i], abs=4 * error)


def test_with_no_label_only_the_shift_is_measured():
    result = linear(a=1, b=3).measure(normal_columns("ab"))
    assert [(f.name, f.loss_increase, f.verdict) for f in result.features] == [
        ("b", None, "unknown"),
        ("a", None, "unknown"),
    ]
    assert (result.task, result.advice) == (None, None)


def memoriser():
    """Knows the noise of its 300 training rows by their ids, and gives `fixed` a large weight."""
    train = {**normal_columns("ae", 300, seed=1), "id": np.arange(300), "fixed": np.zeros(300)}
    held = {**normal_columns("ae", 3000, seed=2), "id": np.arange(3000) % 300, "fixed": np.zeros(3000)}

    def wire(net):
        by_id = net.add(ops.Embed("ids", "sum"), net.column(ops.Input("id", "int"), (1,)))
        return net.add(ops.Dense("kernel"), net.add(ops.Concat(), numbers(net, ["a", "fixed"]), by_id))

    labelled = [{**rows, "y": 3 * rows["a"] + rows["e"]} for rows in (held, train)]
    return build(wire, ids=train["e"][:, None], kernel=[[3], [1000], [1]]), *labelled


def test_neither_a_constant_column_nor_a_random_id_is_called_useful():
    model, held, _ = memoriser()
    result = model.measure(held, label="y")
    assert {f.name: f.verdict for f in result.features} == {
        "a": "useful",
        "id": "not_useful",
        "fixed": "constant",
    }
    assert by_name(result)["id"].output_shift > 1
    assert (result.advice.features, result.advice.parameters_saved) == (("id",), 301)
    assert "retrain" in result.advice.message


def test_training_rows_expose_a_memorised_feature():
    model, held, train = memoriser()
    result = model.measure(held, train, label="y")
    assert by_name(result)["id"].verdict == "memorised"
    assert by_name(result)["id"].train_loss_increase == pytest.approx(2, abs=0.4)
    assert set(result.advice.features) == {"id", "fixed"}


def test_columns_that_nearly_cancel_are_flagged_and_scored_together():
    base = normal_columns(["distance", "wind", "other"])
    data = {
        **base,
        "air_time": base["distance"] + 0.05 * base["wind"],
        "y": base["other"] + 0.5 * base["wind"],
    }
    result = linear(distance=-10, air_time=10, other=1).measure(data, label="y")
    found, [group] = by_name(result), result.groups
    assert (found["distance"].correlated_with, found["other"].correlated_with) == (("air_time",), ())
    assert found["distance"].loss_increase > 150
    assert group.columns == ("air_time", "distance")
    assert group.loss_increase == pytest.approx(0.5, abs=0.1)


def test_categories_are_tied_to_what_they_determine_and_not_to_chance():
    from tb_featimp.data.association import Columns

    rng = np.random.default_rng(0)
    dest = rng.integers(80, size=500)
    columns = {
        "dest": dest,
        "state": dest // 4,
        "miles": rng.normal(size=80)[dest],
        "noise": rng.normal(size=500),
    }
    found = Columns({**columns, "id": rng.integers(250, size=500)}, {"dest", "state", "id"}).partners()
    assert found == {
        "dest": ("miles", "state"),
        "state": ("dest",),
        "miles": ("dest",),
        "noise": (),
        "id": (),
    }


def test_advice_keeps_features_that_matter_only_together():
    """The model takes a vote of three, so that no single one is missed; no two are strongly correlated."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    votes = {name: (2 * y - 1) * rng.uniform(1, 2, 2000) * rng.choice([1, 40], 2000) for name in "abc"}

    def wire(net):
        signs = net.add(ops.Apply("sign"), numbers(net, "abc"))
        return net.add(ops.Apply("clip", (0, 1)), net.add(ops.Dense("kernel"), signs))

    model = build(wire, kernel=[[1], [1], [1]])
    result = model.measure({**votes, "y": y}, label="y", task="regression")
    assert {f.verdict for f in result.features} == {"not_useful"}
    assert len(result.advice.features) == 1


def test_an_untrained_model_gets_a_warning_and_no_advice():
    result = linear(a=0.1, b=0.1).measure(normal_columns("aby"), label="y")
    assert result.advice is None
    assert "no better than that of a constant guess" in result.notes[0]


def test_too_few_rows_give_no_verdict():
    data = normal_columns("ab", 10)
    result = linear(a=1, b=0).measure({**data, "y": data["a"]}, label="y")
    assert {f.verdict for f in result.features} == {"unknown"}


def test_a_cross_is_shuffled_on_its_own_and_moves_with_its_sources():
    def wire(net):
        a, b = (net.column(ops.Input(name, "int"), (1,)) for name in "ab")
        crossed = net.add(ops.Embed("crossed", "sum"), net.add(ops.Cross(50), a, b))
        return net.add(ops.Combine("add"), crossed, net.add(ops.Embed("own", "sum"), a))

    rng = np.random.default_rng(0)
    model = build(wire, crossed=rng.choice([-1, 1], (50, 1)), own=100 * np.arange(30)[:, None])
    found = by_name(model.measure({name: rng.integers(30, size=2000) for name in "ab"}))
    assert found["a_X_b"].output_shift == pytest.approx(2**0.5, rel=0.1)
    assert found["b"].output_shift == pytest.approx(2**0.5, rel=0.1)
    assert found["a"].output_shift > 1000


def test_a_named_group_is_shuffled_as_one():
    found = by_name(linear(a=3, b=4, c=9).measure(normal_columns("abc"), groups={"pair": ["A", "b"]}))
    assert found["pair"].columns == ("a", "b")
    assert found["pair"].output_shift == pytest.approx(5 * 2**0.5, rel=0.05)


def test_rows_with_gaps_are_left_out_openly():
    data = normal_columns("ay", 100)
    data["a"][:3] = data["y"][50] = np.nan
    result = linear(a=1).measure(data, label="y")
    assert result.rows == 96
    assert "the first of 3 such rows: a has no value. Such rows are left out." in "".join(result.notes)


def test_weights_that_are_not_finite_give_a_named_error():
    with pytest.raises(CannotRunError, match="NaN"):
        linear(a=np.nan).measure(normal_columns("a"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "targt"}, "nearest is 'target'"),
        ({"label": "age"}, "is an input of the model"),
        ({"groups": {"g": ["ages"]}}, "nearest is 'age'"),
        ({"repeats": 0}, "repeats must be"),
        ({"task": "binary"}, "Name the label"),
        ({"label": "target", "loss": "rmse"}, "The losses are"),
        ({"label": "target", "task": "multiclass"}, "cannot be multiclass"),
        ({"label": "target", "task": "binary"}, "2,000 different values"),
        ({"label": "target", "task": "regression", "loss": "error_rate"}, "does not suit"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        linear(age=1).measure(normal_columns(["age", "target"]), **options)
