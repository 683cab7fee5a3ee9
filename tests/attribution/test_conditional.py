"""What a feature adds given the others, against values known in closed form."""

import numpy as np
import pytest

from tb_featimp.network import ops
from tests.attribution.models import build, by_name, linear, normal_columns, numbers


@pytest.mark.parametrize("count", [300, 5000])
def test_columns_that_cancel_add_only_their_difference(count):
    base = normal_columns(["distance", "wind", "other"], count)
    data = {**base, "air_time": base["distance"] + 0.05 * base["wind"], "y": base["other"] + base["wind"] / 2}
    found = by_name(linear(distance=-10, air_time=10, other=1).measure(data, label="y"))
    own = found["air_time"].conditional
    assert found["air_time"].output_shift > 13
    assert (own.given, own.verdict, found["other"].conditional) == (("distance",), "useful", None)
    assert own.output_shift == pytest.approx(0.5 * 2**0.5, abs=3 * own.output_shift_error)
    assert own.loss_increase == pytest.approx(0.5, abs=3 * own.loss_increase_error)


def test_a_sum_of_other_columns_adds_nothing_though_no_pair_is_tied():
    data = normal_columns("abcde")
    data["total"] = sum(data[name] for name in "abcd")
    result = linear(a=0, b=0, c=0, d=0, total=1).measure({**data, "y": data["total"] + data["e"]}, label="y")
    total = by_name(result)["total"]
    assert (total.verdict, total.correlated_with, total.conditional.given) == ("useful", (), tuple("abcd"))
    assert (total.conditional.output_shift, total.conditional.verdict) == (
        pytest.approx(0, abs=1e-3),
        "not_useful",
    )
    assert "total" not in result.advice.features
    assert "This model needs total, but given the other columns it adds next to nothing" in result.notes[-1]


def test_a_category_is_shuffled_within_those_that_it_is_tied_to():
    """A city settles its state. The file is sorted by the label, which must not make cells alike."""

    def wire(net):
        ids = [net.add(ops.Embed(name, "sum"), net.column(ops.Input(name, "int"), (1,))) for name in "cs"]
        return net.add(ops.Combine("add"), *ids, numbers(net, "x"))

    city = np.sort(np.random.default_rng(0).integers(40, size=4000))
    model = build(wire, c=(np.arange(40) % 2)[:, None], s=10 * np.arange(20)[:, None])
    found = by_name(model.measure({"c": city, "s": city // 2, **normal_columns("x", 4000)}))
    assert found["s"].output_shift > 50
    assert found["s"].conditional.output_shift == 0
    assert found["c"].conditional.output_shift == pytest.approx(0.5**0.5, rel=0.05)


def test_the_error_bars_of_a_conditional_shuffle_match_its_spread():
    model, found = linear(a=1, b=1), []
    for seed in range(100):
        data = normal_columns("ade", 300, seed)
        data["b"] = data["a"] + 0.5 * data["d"]
        result = model.measure({**data, "y": data["a"] + data["b"] + data["e"]}, label="y")
        found.append(by_name(result)["b"].conditional)
    rises = [one.loss_increase for one in found]
    assert np.mean(rises) == pytest.approx(0.5, rel=0.08)
    assert 0.8 < np.mean([one.loss_increase_error for one in found]) / np.std(rises) < 1.4
