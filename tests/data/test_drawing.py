import math

import numpy as np
import pytest

from tb_featimp.network import ops
from tests.worked import Model, scores, shift, values

ROOT_2 = math.sqrt(2)


def drawn(subject, name):
    return subject.inputs.simulation.values[subject.description.network.inputs[name]]


def test_stated_moments_reach_back_through_a_logarithm():
    model = Model({"kernel": [[2]]})
    logged = model.add(ops.Apply("log"), model.number("price"))
    scaled = model.add(ops.Standardize(), logged, model.constant(7.0), model.constant(0.25))
    subject = model.subject(model.dense("kernel", scaled))
    logs = np.log(drawn(subject, "price"))
    assert (logs.mean(), logs.std()) == pytest.approx((7, 0.5), rel=0.02)
    assert scores(subject)["price"].trust == "high"


def test_a_column_stated_to_be_constant_has_no_effect():
    model = Model({"kernel": [[50]]})
    scaled = model.add(ops.Standardize(1e-3), model.number("x"), model.constant(3.0), model.constant(0.0))
    assert values(model.subject(model.dense("kernel", scaled))) == {"x": 0}


def test_scaling_constants_in_the_graph_give_each_value_of_a_wide_column_its_own_moments():
    model = Model({"kernel": [[1], [1]]})
    centred = model.add(ops.Combine("subtract"), model.number("x", 2), model.constant(np.array([1990.0, -5])))
    scaled = model.add(ops.Combine("divide"), centred, model.constant(np.array([12.0, 0.1])))
    raw = drawn(model.subject(model.dense("kernel", scaled)), "x")
    assert raw.mean(0) == pytest.approx([1990, -5], rel=1e-3)
    assert raw.std(0) == pytest.approx([12, 0.1], rel=0.01)


def test_a_column_used_as_number_and_as_ranges_is_one_draw_with_the_ranges_frequencies():
    model = Model({"kernel": [[1], [0], [0], [0]], "kernel:v": [[0], [1], [6], [3]]})
    age = model.number("age")
    ranges = model.add(ops.OneHot(3, "any"), model.add(ops.Bucketize((30.0, 50.0)), age))
    subject = model.subject(model.dense("kernel", age, ranges))
    ages = drawn(subject, "age")
    assert np.histogram(ages, [0, 30, 50, 200])[0] / len(ages) == pytest.approx([0.1, 0.6, 0.3], abs=0.002)
    assert values(subject)["age"] == pytest.approx(ROOT_2 * ages.std(), rel=0.04)


def test_each_value_of_a_wide_bucketized_column_has_its_own_frequencies():
    model = Model({"t": np.ones((4, 1)), "t:v": [[9], [1], [2], [8]]})
    ids = model.add(ops.Bucketize((0.0,)), model.number("x", 2))
    shifted = model.add(ops.Combine("add"), ids, model.constant(np.array([0, 2])))
    assert (drawn(model.subject(model.embed("t", shifted)), "x") >= 0).mean(0) == pytest.approx(
        [0.1, 0.8], abs=0.002
    )


def test_two_uses_of_one_word_column_agree_on_every_row():
    model = Model({"a": [[1], [-1]], "a:v": [[1], [1]], "b": [[1], [-1]]})
    column, ids = model.words("colour", ["red", "blue"])
    reversed_ids = model.add(ops.Lookup({"blue": 0, "red": 1}), column)
    total = model.add(ops.Combine("add"), model.embed("a", ids), model.embed("b", reversed_ids))
    assert values(model.subject(total)) == {"colour": 0}


def test_a_hashed_column_is_drawn_from_its_live_buckets():
    table, slot = np.full((1000, 1), 9.0), np.zeros((1000, 1))
    table[[4, 700], 0], slot[[4, 700], 0] = (0, 1), (1, 3)
    model = Model({"t": table, "t:v": slot})
    ids = model.add(ops.Hash(1000), model.column(ops.Input("city", "string"), (1,)))
    assert values(model.subject(model.embed("t", ids)))["city"] == pytest.approx(
        shift([0, 1], [1, 3]), rel=0.05
    )


def crossed_model(encode):
    """Only the pairs (a, x) and (b, y) occur. The other buckets keep a large untrained weight."""
    cross = ops.Cross(50)
    live = cross.run([np.array([["a"], ["b"]], object), np.array([["x"], ["y"]], object)], None).ravel()
    table, slot = np.full((50, 1), 10.0), np.zeros((50, 1))
    table[live, 0], slot[live] = (1, -1), 1
    flat = {"own": np.zeros((2, 1)), "other": np.zeros((2, 1)), "own:v": [[1], [1]], "other:v": [[1], [1]]}
    model = Model({"cross": table, "cross:v": slot} | flat)
    (left, left_ids), (right, right_ids) = encode(model, "left", "ab"), encode(model, "right", "xy")
    terms = model.embed("cross", model.add(cross, left, right)), model.embed("own", left_ids)
    return model.subject(model.add(ops.Combine("add"), *terms, model.embed("other", right_ids)))


def test_a_cross_is_shuffled_alone_and_a_source_moves_it_to_pairs_never_seen():
    found = values(crossed_model(Model.words))
    assert found["left_X_right"] == pytest.approx(ROOT_2, rel=0.05)
    assert found["left"] == pytest.approx(math.sqrt((9**2 + 11**2) / 4), rel=0.05)


def test_a_cross_of_hashed_columns_is_drawn_apart_and_says_so():
    def hashed(model, name, _):
        column = model.column(ops.Input(name, "string"), (1,))
        return column, model.add(ops.Hash(2), column)

    found = scores(crossed_model(hashed))
    assert found["left"].value == found["left_X_right"].value == pytest.approx(ROOT_2, rel=0.05)
    assert "drawn apart" in found["left"].basis


def test_columns_with_offsets_into_one_table_each_keep_to_their_own_rows():
    model = Model({"t": [[1], [-1], [5], [-5]], "t:v": np.ones((4, 1))})
    ids = model.add(ops.Combine("add"), model.matrix("id", "int", (2,)), model.constant(np.array([0, 2])))
    output = model.add(ops.Reduce("sum", (0,)), model.embed("t", ids, None))
    assert values(model.subject(output)) == pytest.approx({"id[0]": ROOT_2, "id[1]": 5 * ROOT_2}, rel=0.05)


def frequencies(subject):
    return subject.inputs.usage(subject.description.features[0].parts[0]).frequency


def test_a_short_vector_under_layer_normalization_is_not_taken_for_a_frequent_one():
    # Normalization divides a gradient by the vector's length, so these equally common rows differ ninefold.
    table, slot = [[1, -1, 0], [3, -3, 0]], [[9, 9, 9], [1, 1, 1]]
    model = Model({"t": table, "t:v": slot, "kernel": [[1], [1], [-2]]})
    normalized = model.add(ops.Rescale("layer_norm"), model.embed("t", model.ids("id")))
    assert frequencies(model.subject(model.dense("kernel", normalized))) == pytest.approx(
        [0.5, 0.5], abs=0.07
    )


def test_a_category_that_the_model_is_sure_of_is_not_taken_for_a_rare_one():
    chances = np.array([0.5, 0.95])
    logits, slot = np.log(chances / (1 - chances)), chances * (1 - chances)
    model = Model({"t": logits[:, None], "t:v": slot[:, None]})
    subject = model.subject(model.add(ops.Apply("sigmoid"), model.embed("t", model.ids("id"))))
    assert frequencies(subject) == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_shared_table_lowers_the_trust():
    model = Model({"t": [[1], [-1]], "t:v": [[1], [1]], "kernel": [[1], [1]]})
    output = model.dense("kernel", model.embed("t", model.ids("a")), model.embed("t", model.ids("b")))
    found = scores(model.subject(output))["a"]
    assert found.trust == "medium"
    assert "shared" in found.basis


@pytest.mark.parametrize("length", [1, 4])
def test_the_length_of_lists_follows_from_the_size_of_their_sum(length):
    slots = {"t:v": [[1], [1]], "kernel:v": [[length]], "bias:v": [1]}
    model = Model({"t": [[1], [-1]], "kernel": [[1]], "bias": [0]} | slots)
    subject = model.subject(model.dense("kernel", model.embed("t", model.ids("tags", None)), bias="bias"))
    assert values(subject)["tags"] == pytest.approx(math.sqrt(2 * length), rel=0.06)


def test_batch_norm_behind_the_first_layer_gives_means_and_deviations():
    kernel = np.random.default_rng(0).normal(size=(2, 8))
    mean, deviation = np.array([40, -3]), np.array([10, 0.5])
    stated = {"mean": mean @ kernel, "variance": deviation**2 @ kernel**2}
    model = Model({"kernel": kernel, "kernel:v": np.outer(deviation**2, np.ones(8))} | stated)
    hidden = model.dense("kernel", model.number("a"), model.number("b"))
    moments = (model.add(ops.Parameter(key)) for key in stated)
    subject = model.subject(model.add(ops.Standardize(), hidden, *moments))
    raw = np.hstack([drawn(subject, name) for name in "ab"])
    assert raw.mean(0) == pytest.approx(mean, rel=0.02)
    assert raw.std(0) == pytest.approx(deviation, rel=0.02)


def test_after_divergence_the_checkpoint_before_supplies_the_evidence():
    sound = {"t": [[1], [-1], [9]], "t:v": [[1], [1], [0]]}
    model = Model({key: np.full((3, 1), np.nan) for key in sound})
    subject = model.subject(model.embed("t", model.ids("id")), earlier=[sound])
    usage = subject.inputs.usage(subject.description.features[0].parts[0])
    assert (usage.rows.tolist(), usage.seen) == ([0, 1], None)
