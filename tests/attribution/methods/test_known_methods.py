import math
from dataclasses import replace

import pytest

from tb_featimp.attribution.methods import METHODS, rank
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tb_featimp.results.statistics import Block, Change
from tests.worked import Model, scores, values

WEIGHTS = {
    "first": [[3, -4], [1, 0], [0, -4]],  # One row for the number, two for the embedding.
    "last": [[1], [3]],
    "table": [[1, 1], [-1, 1], [2, 2]],
    "table:v": [[1, 0], [2, 1], [0, 0]],  # Frequencies 1/4, 3/4 and never.
}


def two_features(movement=None, **changes):
    model = Model(WEIGHTS | changes)
    hidden = model.dense("first", model.number("x"), model.embed("table", model.ids("id")))
    return model.subject(model.dense("last", model.add(ops.Apply("relu"), hidden)), movement=movement)


def test_the_simulation_is_the_default_and_each_method_explains_itself():
    assert next(iter(METHODS)) == "simulation"
    for method in METHODS.values():
        assert method.meaning.count(". ") == method.caveat.count(". ") == 0
        assert method.meaning.endswith(".")
        assert method.caveat.endswith(".")


def test_an_unknown_method_is_refused_with_the_choices():
    with pytest.raises(UsageError, match="garson"):
        rank("shap", two_features())


def test_weight_norm_covers_table_and_kernel_rows():
    assert values(two_features(), "weight_norm") == pytest.approx({"x": 5, "id": math.sqrt(12 + 17)})


def test_mean_absolute_weight_is_of_the_kernel_rows():
    assert values(two_features(), "mean_abs_weight") == pytest.approx({"x": 3.5, "id": 1.25})


def test_spread_weighs_rows_by_frequency_and_has_nothing_for_a_number():
    model = Model(WEIGHTS)  # With no activation, every row's gradient is alike and the slot is its frequency.
    subject = model.subject(model.dense("first", model.number("x"), model.embed("table", model.ids("id"))))
    found = scores(subject, "spread")
    assert found["id"].value == pytest.approx(math.sqrt(0.25 * 1.5**2 + 0.75 * 0.5**2), rel=1e-4)
    assert (found["x"].value, found["x"].basis) == (None, "it has no table")


def test_garson_divides_each_unit_among_its_inputs():
    own = 3 / 4 * 1 / 4 + 4 / 8 * 3 / 4
    assert values(two_features(), "garson") == pytest.approx({"x": own, "id": 1 - own})


def test_olden_keeps_the_sign_and_shares_are_of_sizes():
    found = scores(two_features(), "olden")
    assert (found["x"].value, found["id"].value) == pytest.approx((3 - 12, 1 - 12))
    assert found["x"].share == pytest.approx(9 / 20)


def test_olden_gives_each_class_and_heads_with_the_strongest():
    found = scores(two_features(last=[[1, 10], [3, 0]]), "olden")["x"]
    assert found.per_output == pytest.approx((-9, 30))
    assert found.value == pytest.approx(30)


def test_olden_adds_the_path_through_a_skip_connection():
    model = Model({"first": [[2]], "second": [[3]], "last": [[5], [7]]})
    hidden = model.dense("first", model.number("x"))
    subject = model.subject(model.dense("last", model.dense("second", hidden), hidden))
    assert values(subject, "olden") == pytest.approx({"x": 2 * (3 * 5 + 7)})


def test_movement_pools_the_blocks_by_their_size():
    movement = {
        Block("first", (0, 1)): Change(2, 1, False),
        Block("first", (1, 3)): Change(1, 1, False),
        Block("table"): Change(3, 1, True),
    }
    found = scores(two_features(movement), "movement")
    assert (found["x"].value, found["id"].value) == pytest.approx((2, math.sqrt((4 * 1 + 6 * 9) / 10)))
    assert "sample" in found["id"].basis


def test_movement_needs_an_earlier_checkpoint():
    assert "no earlier checkpoint" in scores(two_features(), "movement")["x"].basis


@pytest.mark.parametrize("method", ["garson", "olden"])
def test_path_methods_give_nothing_without_a_network(method):
    subject = two_features()
    subject = replace(subject, description=replace(subject.description, network=None))
    assert set(values(subject, method).values()) == {None}


@pytest.mark.parametrize("method", ["simulation", "weight_norm", "mean_abs_weight", "garson", "olden"])
def test_a_nan_weight_gives_no_score_and_says_why(method):
    ranking = rank(method, two_features(first=[[math.nan, -4], [1, 0], [0, -4]]))
    assert (ranking.scores[0].value, ranking.scores[0].share) == (None, None)
    assert "NaN" in ranking.scores[0].basis
    assert "NaN" in ranking.notes[0]


@pytest.mark.parametrize("method", METHODS)
def test_the_ranking_after_one_step_says_that_the_model_is_barely_trained(method):
    ranking = rank(method, two_features(step=1))
    assert "barely trained (1 step)" in ranking.notes[0]
    assert {ranking.trust, *(score.trust for score in ranking.scores)} == {"low"}
    assert not any("barely" in note for note in rank(method, two_features(step=5000)).notes)
