"""Directions, curves, interactions and Shapley values, on models whose answers are known."""

import itertools
import math

import numpy as np
import pytest

from tb_featimp.attribution import whatif
from tb_featimp.attribution.effects import effect_curve, two_way
from tb_featimp.attribution.explain import beeswarm, explain_rows
from tb_featimp.attribution.interactions import find_interactions
from tb_featimp.attribution.methods import rank
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tb_featimp.network.graph import LossSettings, Output
from tests.attribution.models import SHOP_OUTPUTS, SHOP_ROWS, build, linear, normal_columns, numbers, shop
from tests.worked import subject_of


def planted():
    """2 up − down + |valley| + 1.5 a b, and a column that nothing reads."""

    def wire(net):
        up, down, valley, a, b, idle = (
            net.column(ops.Input(name, "float"), (1,)) for name in ("up", "down", "valley", "a", "b", "idle")
        )
        sides = net.add(ops.Apply("relu"), net.add(ops.Dense("sides"), valley))
        terms = up, down, sides, net.add(ops.Combine("multiply"), a, b), idle
        return net.add(ops.Dense("kernel"), net.add(ops.Concat(), *terms))

    return build(wire, sides=[[1, -1]], kernel=[[2], [-1], [1], [1], [1.5], [0]])


PLANTED_ROWS = normal_columns(["up", "down", "valley", "a", "b", "idle"], 4000)


def network(width, units=12, seed=0):
    """Returns a ReLU network with random weights, and the same as a function."""
    random = np.random.default_rng(seed)
    first, second = random.normal(size=(width, units)), random.normal(size=(units, 1))

    def wire(net):
        hidden = net.add(ops.Dense("first"), numbers(net, [f"x{i}" for i in range(width)]))
        return net.add(ops.Dense("second"), net.add(ops.Apply("relu"), hidden))

    return build(wire, first=first, second=second), lambda x: (np.maximum(x @ first, 0) @ second)[..., 0]


def test_the_ranking_gives_each_number_its_direction():
    model = planted()
    scores = rank("simulation", subject_of(model.description, model.reader)).scores
    assert {score.feature: score.direction for score in scores} == {
        "up": "up",
        "down": "down",
        "valley": "mixed",
        "a": "mixed",
        "b": "mixed",
        "idle": None,
    }


def test_each_class_has_its_own_direction_and_a_category_has_none():
    model = linear("softmax", a=[1, -1, 0])
    [score] = rank("simulation", subject_of(model.description, model.reader)).scores
    assert (score.direction, score.directions) == (None, ("up", "down", None))
    scores = rank("simulation", subject_of(shop().description, shop().reader)).scores
    assert {score.feature for score in scores if score.direction} == {"price"}


@pytest.mark.parametrize("rows", [PLANTED_ROWS, None], ids=["data", "simulated"])
def test_a_curve_has_the_planted_shape_and_spreads_only_where_it_depends_on_others(rows):
    context = planted().context(rows)
    valley, product = (effect_curve(context, name, 0, None) for name in ("valley", "a"))
    effects = np.abs(valley.values) - np.average(np.abs(valley.values), weights=valley.shares)
    for found in (valley.effects, valley.low, valley.high):
        assert found == pytest.approx(effects, abs=1e-4)
    assert (valley.direction, valley.method) == ("mixed", "partial_dependence")
    assert product.high[-1] == pytest.approx(1.5 * 1.28 * product.values[-1], rel=0.2)
    assert effect_curve(context, "down", 0, None).direction == "down"
    assert valley.source.origin == ("data" if rows else "simulated")


def test_a_tied_column_is_moved_only_where_rows_occur():
    """a + 10 relu(a − b − 1): the second term is zero in every real row, and huge in shuffled ones."""

    def wire(net):
        hidden = net.add(ops.Dense("first", "bias"), numbers(net, "ab"))
        return net.add(ops.Dense("second"), net.add(ops.Apply("relu"), hidden))

    model = build(wire, first=[[1, 1], [0, -1]], bias=[10, -1], second=[[1], [10]])
    rows = normal_columns("ab")
    curve = effect_curve(model.context({"a": rows["a"], "b": rows["a"] + rows["b"] / 20}), "a", 0, None)
    assert (curve.method, curve.tied_with, curve.direction) == ("accumulated_local_effects", ("b",), "up")
    assert np.diff(curve.effects) == pytest.approx(np.diff(curve.values), abs=1e-4)


@pytest.mark.parametrize("rows", [PLANTED_ROWS, None], ids=["data", "simulated"])
def test_the_planted_pair_is_the_only_one(rows):
    found = find_interactions(planted().context(rows), "c", 20)
    [pair] = found.pairs
    variance = 4 + 1 + (1 - 2 / math.pi) + 1.5**2
    assert (set(pair.features), pair.is_notable) == ({"a", "b"}, True)
    assert abs(pair.strength - 3) < 3 * pair.error < 0.6
    assert pair.share == pytest.approx(1.5**2 / variance, rel=0.2)
    assert found.additive_share == pytest.approx(1 - 1.5**2 / variance, abs=0.07)


def test_an_additive_model_has_no_pairs():
    found = find_interactions(shop().context(SHOP_ROWS), "c", 20)
    assert (found.pairs, found.summary[:21]) == ((), "The model is additive")
    assert found.additive_share == pytest.approx(1)
    constant = find_interactions(linear(a=0).context(normal_columns("a")), "c", 20)
    assert (constant.additive_share, constant.summary) == (None, "The output is the same for every row.")


def test_screening_finds_the_strongest_pairs_among_many():
    names, sizes = [f"x{i}" for i in range(140)], 0.9 ** np.arange(70)

    def wire(net):
        columns = [net.column(ops.Input(name, "float"), (1,)) for name in names]
        products = (net.add(ops.Combine("multiply"), columns[i], columns[i + 70]) for i in range(70))
        return net.add(ops.Dense("kernel"), net.add(ops.Concat(), *products))

    found = find_interactions(
        build(wire, kernel=sizes[:, None]).context(normal_columns(names, 4096)), "c", 100
    )
    assert {frozenset(pair.features) for pair in found.pairs[:5]} == {
        frozenset([names[i], names[i + 70]]) for i in range(5)
    }
    assert [pair.strength for pair in found.pairs[:20]] == pytest.approx(2 * sizes[:20], rel=0.15)
    assert "among the 60 of 140 features" in found.source.notes[0]


def test_the_two_way_plot_separates_the_interaction():
    context = planted().context(PLANTED_ROWS)
    found = two_way(context, "a", "b", 0)
    assert found.interaction == pytest.approx(1.5 * np.outer(found.down.values, found.across.values), abs=0.4)
    assert np.abs(two_way(context, "up", "a", 0).interaction).max() < 1e-4
    words = two_way(shop().context(SHOP_ROWS), "city", "shelf", 0)
    assert set(words.across.values) == set(SHOP_ROWS["city"])
    with pytest.raises(UsageError, match="tags is not a single value"):
        two_way(shop().context(SHOP_ROWS), "city", "tags", 0)


def exact_shapley(function, row, background):
    width = len(row)
    worth = {
        own: function(np.where(own, row, background)).mean()
        for own in itertools.product([False, True], repeat=width)
    }
    values = np.zeros(width)
    for own, i in itertools.product(worth, range(width)):
        if not own[i]:
            gain = worth[(*own[:i], True, *own[i + 1 :])] - worth[own]
            values[i] += gain / (width * math.comb(width - 1, sum(own)))
    return values


@pytest.mark.parametrize("count", [100, 3000])
def test_shapley_values_match_the_exact_ones_within_their_errors(count):
    (model, function), columns = network(6), normal_columns([f"x{i}" for i in range(6)], count)
    matrix = np.column_stack(list(columns.values()))
    found = explain_rows(model.context(columns), "c", 30, None)
    values, errors = (
        np.array([list(getattr(r, kind).values()) for r in found.rows])
        for kind in ("contributions", "errors")
    )
    exact = np.array([exact_shapley(function, row, matrix) for row in matrix[:30]])
    assert found.baseline + values.sum(axis=1) == pytest.approx(function(matrix[:30]), abs=1e-3)
    assert np.linalg.norm(values - exact) < 0.12 * np.linalg.norm(exact)
    assert 0.3 < np.sqrt(np.mean(np.square((values - exact) / errors))) < 1.3


def test_pairs_are_split_exactly_and_what_is_not_read_gets_nothing():
    rows = {name: values[:100] for name, values in PLANTED_ROWS.items()}
    [row] = explain_rows(planted().context(rows), "c", 1, None).rows
    a, b = rows["a"], rows["b"]
    own = 1.5 * (a[0] * b[0] - (a * b).mean() + a[0] * b.mean() - b[0] * a.mean()) / 2
    assert row.contributions["a"] == pytest.approx(own, abs=1e-4)
    assert (row.contributions["idle"], row.errors["up"]) == pytest.approx((0, 0), abs=1e-5)


def test_a_row_is_explained_in_words_and_one_that_cannot_run_keeps_its_place():
    rows = {name: [*values, values[0]] for name, values in SHOP_ROWS.items()} | {"shelf": [1, 0, 4, 9]}
    found = explain_rows(shop().context(rows), "c", None, None)
    assert [row.output for row in found.rows] == pytest.approx([*SHOP_OUTPUTS, None])
    assert found.rows[1].reasons == ("tags lowers it by 11.7", "price = 3.25 lowers it by 4.81")
    assert "row 4: shelf gives the id 9" in found.source.notes[0]
    frame = found.to_frame()
    assert (list(frame), frame.shape, frame.loc[3].isna().all()) == (list(found.features), (4, 4), True)


def test_tied_features_give_one_reason():
    rows = normal_columns("abc")
    rows = {"a": [3, *rows["a"]], "b": [2.5, *(rows["a"] + rows["b"] / 20)], "c": [2, *rows["c"]]}
    [row] = explain_rows(linear(a=5, b=-5, c=2).context(rows), "c", 1, None).rows
    assert [reason.partition(" it by")[0] for reason in row.reasons] == [
        "c = 2 raises",
        "a = 3 and b = 2.5 raise",
    ]


def test_each_row_is_explained_for_its_likeliest_class():
    found = explain_rows(linear("softmax", a=[1, -1]).context({"a": [2.0, -2.0, 3.0]}), "c", None, None)
    assert [(row.output_name, row.baseline) for row in found.rows[:2]] == [("out[0]", 1), ("out[1]", -1)]
    assert (found.baseline, found.rows[1].contributions) == (None, {"a": 3})


def test_a_dot_of_the_beeswarm_is_that_row_in_what_if():
    context = network(4)[0].context(normal_columns([f"x{i}" for i in range(4)], 25_000))
    swarm = beeswarm(context, 0)
    last = int(np.argmax(swarm.rows))
    answer, form = (
        whatif.what_if(context, swarm.rows[last], {}, None),
        whatif.form(context.sample, swarm.rows[last]),
    )
    assert swarm.rows[last] > 20_000
    assert {each.feature: each.values[last] for each in swarm.features} == form.values
    assert {each.feature: each.contributions[last] for each in swarm.features} == pytest.approx(
        {each.feature: each.value for each in answer.contributions}, abs=1e-4
    )


def test_every_row_of_a_large_table_is_the_files_own():
    sample = linear(a=1).context({"a": np.arange(45_000.0), "y": np.arange(45_000)}, "y").sample
    forms = [whatif.form(sample, row) for row in (*range(8), 44_999)]
    assert [(form.values["a"], form.label) for form in forms] == [(row, row) for row in (*range(8), 44_999)]
    assert forms[0].rows == 45_000


def test_with_no_data_what_if_starts_from_a_typical_row():
    def wire(net):
        price, user = (
            net.column(ops.Input(*each), (1,)) for each in (("price", "float"), ("user", "string"))
        )
        scaled = net.add(
            ops.Standardize(0), price, *(net.add(ops.Parameter(key)) for key in ("mean", "variance"))
        )
        vector = net.add(ops.Embed("users", "sum"), net.add(hashed, user))
        logit = net.add(ops.Dense("kernel"), net.add(ops.Concat(), scaled, vector))
        return [Output("y", logit, None, "binary_crossentropy", LossSettings(from_logits=True))]

    hashed = ops.Hash(7)
    context = build(
        wire, mean=[200], variance=[400], users=np.arange(7)[:, None], kernel=[[1], [1]]
    ).context()
    form = whatif.form(context.sample, 0)
    assert (form.values, form.unnamed) == ({"price": 200, "user": None}, ("user",))
    answer = whatif.what_if(context, 0, {"price": 160, "user": "ann"}, None)
    logit = -2 + hashed.run([np.array([["ann"]], object)], None).item()
    assert (*answer.outputs, *answer.probabilities) == pytest.approx([logit, 1 / (1 + math.exp(-logit))])
    assert (answer.source.origin, answer.warnings) == ("simulated", ())
    assert answer.baseline + sum(each.value for each in answer.contributions) == pytest.approx(
        logit, abs=1e-5
    )
