import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tb_featimp.attribution.methods import rank
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Feature, Part
from tests.worked import Model, checkpoint, scores, shift, subject_of, values, variables_of

ROOT_2 = math.sqrt(2)


def linear(kernel):
    model = Model({"kernel": kernel})
    return model.subject(model.dense("kernel", model.number("a"), model.number("b")))


def test_a_linear_effect_is_the_weight_times_root_two_within_its_error():
    found = scores(linear([[3], [-1]]))
    for name, weight in (("a", 3), ("b", 1)):
        assert abs(found[name].value - weight * ROOT_2) < 3 * found[name].error
        # The mean of (x - y)² over four pairings of n normal values is 2, with a variance of 9 / n.
        assert found[name].error == pytest.approx(weight * math.sqrt(9 / 2000) / (2 * ROOT_2), rel=0.15)
    assert found["a"].share == pytest.approx(0.75, abs=0.01)


def test_with_no_evidence_the_score_says_what_it_assumes():
    ranking = rank("simulation", linear([[3], [-1]]))
    assert (ranking.scores[0].basis, ranking.trust) == ("assumed standardised", "low")
    assert "assumptions" in ranking.notes[0]


def test_the_same_checkpoint_always_gives_the_same_figures():
    assert rank("simulation", linear([[3], [-1]])) == rank("simulation", linear([[3], [-1]]))


def test_each_class_gets_a_figure_and_the_whole_is_their_root_mean_square():
    ranking = rank("simulation", linear([[3, 0], [0, 4]]))
    assert ranking.outputs == ("y[0]", "y[1]")
    assert ranking.scores[0].per_output == pytest.approx((3 * ROOT_2, 0), rel=0.04)
    assert ranking.scores[0].value == pytest.approx(3, rel=0.04)


def test_a_large_weight_into_a_dead_unit_has_no_effect():
    model = Model({"first": [[9, 0], [0, 1]], "bias": [-100, 100], "last": [[1], [1]]})
    hidden = model.dense("first", model.number("a"), model.number("b"), bias="bias")
    subject = model.subject(model.dense("last", model.add(ops.Apply("relu"), hidden)))
    assert values(subject) == pytest.approx({"a": 0, "b": ROOT_2}, rel=0.04)


def test_rows_that_training_never_looked_up_do_not_count():
    model = Model({"table": [[1], [-1], [50]], "table:v": [[3], [1], [0]]})
    subject = model.subject(model.embed("table", model.ids("id")))
    assert values(subject)["id"] == pytest.approx(shift([1, -1], [3, 1]), rel=0.04)


def test_a_few_rows_with_nan_are_left_out_and_counted():
    model = Model({"table": [[1], [-1], [math.nan]], "table:v": [[45], [45], [10]]})
    ranking = rank("simulation", model.subject(model.embed("table", model.ids("id"))))
    assert ranking.scores[0].value == pytest.approx(ROOT_2, rel=0.05)
    assert ranking.scores[0].trust == "low"
    assert "10.0% of the simulated rows" in ranking.notes[0]


@pytest.mark.parametrize(("function", "trust"), [("tanh", "high"), ("exp", "medium")])
def test_where_a_few_extreme_rows_decide_a_score_no_number_has_high_trust(function, trust):
    model = Model({"first": [[2, 0], [0, 0.1]], "last": [[1], [1]]})
    moments = model.constant(0.0), model.constant(1.0)
    numbers = (model.add(ops.Standardize(), model.number(name), *moments) for name in "ab")
    hidden = model.add(ops.Apply(function), model.dense("first", *numbers))
    ranking = rank("simulation", model.subject(model.dense("last", hidden)))
    assert [score.trust for score in ranking.scores] == [trust, trust]
    assert any("extreme rows decide the effect of a." in note for note in ranking.notes) == (trust != "high")


def test_a_very_wide_one_hot_is_never_built():
    kernel, slot = np.zeros((100_001, 1)), np.zeros((100_001, 1))
    kernel[[0, 7, 90_000], 0], slot[[0, 7, 90_000], 0] = (2, 1, -3), (1, 1, 1)
    model = Model({"kernel": kernel, "kernel:v": slot, "bias": [5]})
    hot = model.add(ops.Reshape((-1,)), model.add(ops.OneHot(100_000), model.ids("id")))
    subject = model.subject(model.dense("kernel", model.number("x"), hot, bias="bias"))
    tracemalloc.start()
    found = values(subject)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx({"x": 2 * ROOT_2, "id": shift([1, -3], [1, 1])}, rel=0.04)
    assert peak < 20e6


def test_an_unknown_hidden_layer_falls_back_to_the_first_layer_and_is_named():
    model = Model({"first": [[3, 4], [1, 1]], "last": [[1], [1]]})
    hidden = model.dense("first", model.number("a"), model.number("b"))
    unknown = model.opaque(ops.Opaque("keras", "Attention"), [hidden], (2,))
    ranking = rank("simulation", model.subject(model.dense("last", unknown)))
    assert [score.value for score in ranking.scores] == pytest.approx([5, ROOT_2], rel=0.04)
    assert "Attention cannot be simulated" in ranking.notes[0]
    assert ranking.stand_in.title == "Effect on the first layer"
    assert ranking.scores[0].basis.startswith("effect on the first layer")
    assert (ranking.trust, ranking.outputs) == ("low", ())


def test_unknown_preprocessing_of_one_column_is_simulated_by_its_result():
    model = Model({"kernel": [[3], [1]]})
    scaled = model.opaque(ops.Opaque("keras", "Lambda"), [model.number("a")], (1,))
    found = scores(model.subject(model.dense("kernel", scaled, model.number("b"))))
    assert found["a"].value == pytest.approx(3 * ROOT_2, rel=0.04)
    assert "after Lambda" in found["a"].basis


def test_columns_mixed_by_unknown_preprocessing_get_no_score():
    model = Model({"kernel": [[3], [1]]})
    mixed = model.opaque(ops.Opaque("keras", "Lambda"), [model.number("a"), model.number("b")], (1,))
    found = scores(model.subject(model.dense("kernel", mixed, model.number("c"))))
    assert (found["a"].value, found["b"].value) == (None, None)
    assert "Lambda" in found["a"].basis
    assert found["c"].value == pytest.approx(ROOT_2, rel=0.04)


def test_with_tables_alone_their_spread_is_weighed_by_their_gradients():
    table = [[1.0], [-1.0]]
    reader = checkpoint({"a": table, "a:v": [[9], [9]], "b": table, "b:v": [[1], [1]]})
    features = tuple(Feature(name, (Part("embedding", table=name, categories=2),)) for name in "ab")
    ranking = rank("simulation", subject_of(Description(variables_of(reader), features, None, ""), reader))
    assert [score.share for score in ranking.scores] == pytest.approx([0.75, 0.25])
    assert ranking.trust == "low"
    assert "not effects on the output" in ranking.notes[0]
    assert ranking.stand_in.title == "Spread of the tables"


def test_with_kernel_rows_alone_the_effect_on_them_uses_the_scale_in_the_slots():
    model = Model(
        {"dense/kernel": [[1, 1], [1, 1]], "dense/bias": [0, 0]}
        | {"dense/kernel:v": [[1e4, 1e4], [1, 1]], "dense/bias:v": [1, 1]}
    )
    traced = model.subject(model.dense("dense/kernel", model.number("large"), model.number("small")))
    found = values(subject_of(replace(traced.description, network=None), model.reader))
    assert found["small"] == pytest.approx(ROOT_2)
    assert 20 < found["large"] / found["small"] <= 100
