import numpy as np
import pytest

from tb_featimp.attribution import whatif
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tb_featimp.results.prediction import Field
from tests.attribution.models import SHOP_OUTPUTS, SHOP_ROWS, build, linear, normal_columns, shop


def ask(changes, row=0):
    return whatif.what_if(shop().context(SHOP_ROWS), row, changes, None)


def test_the_form_offers_each_input_in_its_own_kind():
    form = whatif.form(shop().context({**SHOP_ROWS, "sold": ["Yes", "No", "No"]}, "sold").sample, 0)
    assert {field.name: field for field in form.fields} == {
        "price": Field("price", "number", False, low=3.25, high=1250.5),
        "city": Field("city", "choice", False, ("NA", "007", "Zürich")),
        "tags": Field("tags", "choice", True, ("sale", "new")),
        "shelf": Field("shelf", "integer", False, (1, 0, 4), 0, 4),
    }
    assert form.values == {"price": 1250.5, "city": "NA", "tags": ("new", "sale"), "shelf": 1}
    assert (form.label, form.rows) == ("Yes", 3)


def test_changes_are_raw_values():
    assert ask({}).outputs == pytest.approx(SHOP_OUTPUTS[:1])
    answer = ask({"price": "100", "city": "Zürich", "tags": ("new", "new", "new", "sale")})
    assert answer.outputs == pytest.approx([1 + 3 + 12.5 + 0.1])
    assert answer.warnings == ()


def test_a_word_that_the_vocabulary_lacks_is_not_sent_silently_to_the_unknown_row():
    [warning] = ask({"city": "Zurich"}).warnings
    assert "city holds 'Zurich', which is not in the vocabulary. The nearest is 'Zürich'." in warning


def test_a_number_beyond_the_data_gets_a_warning():
    assert ask({"price": 5000}).warnings == ("price is outside the data's range, 3.25 to 1250.5.",)


@pytest.mark.parametrize(
    ("changes", "row", "message"),
    [
        ({"shelf": 5}, 0, "ids run from 0 to 4"),
        ({"shelf": -1}, 0, "ids run from 0 to 4"),
        ({"shelf": 10**30}, 0, "not a whole number"),
        ({"price": "cheap"}, 0, "price holds 'cheap', which is not a number"),
        ({"price": None}, 0, "price has no value"),
        ({"price": (1, 2)}, 0, "holds 2 values"),
        ({"prize": 1}, 0, "nearest is 'price'"),
        ({}, 3, "There are 3"),
    ],
)
def test_values_that_the_model_cannot_take_are_refused(changes, row, message):
    with pytest.raises(UsageError, match=message):
        ask(changes, row)


def test_contributions_of_a_linear_model_are_its_terms():
    model, data = linear(a=2, b=-3, c=0), normal_columns("abc", 256)
    answer = whatif.what_if(model.context(data), 0, {"a": 1, "b": 1}, None)
    terms = {"b": -3 * (1 - data["b"].mean()), "a": 2 * (1 - data["a"].mean()), "c": 0}
    assert {c.feature: c.value for c in answer.contributions} == pytest.approx(terms, abs=1e-5)


def test_an_interaction_is_shared_and_contributions_add_up():
    model = build(
        lambda net: net.add(
            ops.Combine("multiply"), *(net.column(ops.Input(n, "float"), (1,)) for n in "abc")
        )
    )
    answer = whatif.what_if(
        model.context({name: [0.0] * 5 for name in "abc"}), 0, dict.fromkeys("abc", 3), None
    )
    assert [c.value for c in answer.contributions] == pytest.approx([9, 9, 9], abs=2)
    assert answer.baseline + sum(c.value for c in answer.contributions) == pytest.approx(27)


def test_the_likeliest_class_is_explained_unless_another_is_chosen():
    model = linear("softmax", a=[0, np.log(3), 0])
    context = model.context({"a": [1.0, 0.0]})
    answer = whatif.what_if(context, 0, {}, None)
    assert (answer.explained, answer.output_names) == (1, ("out[0]", "out[1]", "out[2]"))
    assert answer.probabilities == pytest.approx([0.2, 0.6, 0.2])
    assert whatif.what_if(context, 0, {}, 2).contributions[0].value == 0
    with pytest.raises(UsageError, match="no output 3"):
        whatif.what_if(context, 0, {}, 3)


def test_curves_follow_the_row_and_the_sample():
    context = shop().context(SHOP_ROWS)
    curve = whatif.dependence(context, "price", 2, {"city": "NA"}, 0)
    prices = np.array(curve.values)
    assert (curve.ordered, prices[0], prices[-1], 200 in prices) == (True, 3.25, 1250.5, True)
    assert curve.row == pytest.approx(prices / 100 + 21.4)
    assert curve.sample == pytest.approx(prices / 100 + (16.1 + 2 + 23.4) / 3)
    bars = whatif.dependence(context, "city", 1, {}, 0)
    assert (bars.ordered, bars.values) == (False, ("NA", "007", "Zürich"))
    assert bars.row == pytest.approx([1.0325, 2.0325, 3.0325])
    with pytest.raises(UsageError, match="tags is a list"):
        whatif.dependence(context, "tags", 0, {}, 0)
