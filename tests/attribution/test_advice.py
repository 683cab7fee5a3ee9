"""Nothing is called useless, or advised against, unless the rows show it to be harmless."""

import numpy as np
import pytest

from tb_featimp.errors import UsageError
from tests.attribution.models import by_name, linear, normal_columns, shop


def rows(count, seed=0, **truth):
    data = normal_columns([*truth, "e"], count, seed)
    return {**data, "y": data["e"] + sum(weight * data[name] for name, weight in truth.items())}


@pytest.mark.parametrize("count", [100, 400, 800])
def test_a_weak_feature_is_not_dropped_for_lack_of_rows(count):
    """Its harm is twice the tolerance, and is seldom significant."""
    model = linear(a=1, weak=0.1)
    results = [model.measure(rows(count, seed, a=1, weak=0.1), label="y") for seed in range(40)]
    verdicts = [by_name(result)["weak"].verdict for result in results]
    assert verdicts.count("unknown") > 10
    assert verdicts.count("not_useful") == sum(result.advice is not None for result in results) <= 1


def test_too_few_rows_are_told_how_many_would_do():
    model = linear(a=1, noise=0.05)
    first = [model.measure(rows(350, seed, a=1, noise=0), label="y") for seed in range(30)]
    unsettled = [result for result in first if by_name(result)["noise"].verdict == "unknown"]
    needed = [by_name(result)["noise"].rows_needed for result in unsettled]
    assert "too few to show noise either useful or harmless" in unsettled[0].notes[-1]
    assert f"About {needed[0]:,} rows would do" in unsettled[0].notes[-1]
    assert min(needed) > 350
    later = [model.measure(rows(int(np.median(needed)), s, a=1, noise=0), label="y") for s in range(30)]
    assert sum(by_name(result)["noise"].verdict == "not_useful" for result in later) >= 15


def test_the_tolerance_is_stated_and_can_be_changed():
    model, data = linear(a=1, noise=0.05), rows(200, a=1, noise=0)
    strict, lax = model.measure(data, label="y"), model.measure(data, label="y", tolerance=0.1)
    assert (strict.tolerance, strict.advice, by_name(strict)["noise"].verdict) == (0.01, None, "unknown")
    assert (lax.advice.features, by_name(lax)["noise"].verdict) == (("noise",), "not_useful")
    assert lax.tolerated_harm == pytest.approx(0.1 * (data["y"].var() - lax.baseline_loss), rel=1e-3)
    assert by_name(lax)["noise"].harm_bound == lax.advice.harm_bound < lax.tolerated_harm
    assert "10% of what the model gains" in lax.advice.message
    with pytest.raises(UsageError, match="between 0 and 1"):
        model.measure(data, label="y", tolerance=5)


def test_features_that_are_harmless_only_one_by_one_are_not_all_dropped():
    small = {f"x{i}": 0.03 for i in range(20)}
    result = linear(a=1, **small).measure(rows(3000, a=1, **small), label="y")
    harmless = {f.name for f in result.features if f.verdict == "not_useful"}
    assert len(harmless) > 15
    assert set() < set(result.advice.features) < harmless
    assert result.advice.harm_bound <= result.tolerated_harm
    assert "harmless one by one" in "".join(result.notes)


def test_a_group_is_dropped_whole_or_not_at_all():
    model, data = linear(a=1, b=0, c=0, d=0), rows(2000, a=1, b=0, c=0, d=0)
    result = model.measure(data, label="y", groups={"mixed": ["a", "b"], "idle": ["c", "d"]})
    assert result.advice.features == ("c", "d")
    assert "Keep b: a group is dropped whole" in "".join(result.notes)


def test_a_few_positives_give_no_verdict():
    data = normal_columns("ab", 2000)
    result = linear("sigmoid", a=1, b=0).measure({**data, "y": data["a"] > 2.8}, label="y")
    assert ({f.verdict for f in result.features}, result.advice) == ({"unknown"}, None)
    assert "rows outside the most common class" in "".join(result.notes)


def test_a_column_of_unknown_words_is_not_called_useless():
    price = 100 * normal_columns("a", 500)["a"]
    data = {"price": price, "city": ["Bern", "Chur"] * 250, "tags": [[]] * 500, "shelf": [0] * 500}
    result = shop().measure({**data, "y": price / 100}, label="y")
    assert (by_name(result)["city"].verdict, result.advice) == ("unknown", None)
    assert "Nearly all values of city" in "".join(result.notes)
