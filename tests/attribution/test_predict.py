from dataclasses import replace

import numpy as np
import pytest

from tb_featimp.data.binding.columns import name_columns
from tb_featimp.data.tables import read_table
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.network import ops
from tests.attribution.models import SHOP_ROWS, build, linear, shop


def matrix_model():
    return build(lambda net: net.add(ops.Dense("k"), net.matrix("x", "float", (3,))), k=[[1], [10], [100]])


def test_an_unnamed_matrix_takes_the_columns_in_order_and_their_names():
    data = {"z": [1], "y": [9], "a": [2], "m": [3]}
    assert matrix_model().predict(data, "y").outputs == (321,)
    assert "in order, z, a and m" in matrix_model().predict(data, "y").notes[0]
    named = name_columns(matrix_model().description, read_table(data), "y")
    assert [(f.name, f.parts[0].rows) for f in named.features] == [
        ("z", (0, 1)),
        ("a", (1, 2)),
        ("m", (2, 3)),
    ]


@pytest.mark.parametrize(
    "data", [np.array([[1, 2, 3]]), {"x": ["[1, 2, 3]"], "other": [0]}, {"a": [1], "b": [[2, 3]]}]
)
def test_a_matrix_may_come_in_wide_columns(data):
    assert matrix_model().predict(data).outputs == (321,)


def test_a_file_of_bare_numbers_loses_no_row_to_a_header(tmp_path):
    np.savetxt(tmp_path / "rows.txt", [[1, 2, 3], [4, 5, 6]])
    assert matrix_model().predict(tmp_path / "rows.txt").outputs == (321, 654)


def test_a_matrix_with_a_column_too_many_is_refused():
    with pytest.raises(
        UsageError, match=r"takes 3 unnamed columns in order, but The data has 4.*Name the label"
    ):
        matrix_model().predict({"z": [1], "y": [9], "a": [2], "m": [3]})


def test_a_row_with_a_gap_or_an_id_out_of_range_gets_no_output_and_a_note():
    predictions = shop().predict({**SHOP_ROWS, "price": [1250.5, None, 200], "shelf": [1, 0, 5]})
    assert predictions.outputs == (pytest.approx(28.605), None, None)
    assert "row 2: price has no value. Such rows get no output." in predictions.notes[0]
    assert "row 3: shelf gives the id 5, but the model's ids run from 0 to 4" in predictions.notes[1]


def test_unknown_words_are_counted_and_exact_sources_are_not_respelled():
    predictions = shop().predict({**SHOP_ROWS, "city": ["NA", "na", "Bern"]})
    assert predictions.outputs[1] == pytest.approx(0.0325)
    assert "the first of 2 such rows: city holds 'na', which is not in the vocabulary" in predictions.notes[0]


def test_a_gap_is_filled_where_the_model_has_a_rule_for_it():
    def wire(net):
        a, b = (
            net.column(ops.Input("a", "float", default=7.0), (1,)),
            net.column(ops.Input("b", "float"), (1,)),
        )
        filled = net.add(ops.Select(), net.add(ops.Apply("is_nan"), b), net.constant(100.0), b)
        return net.add(ops.Combine("add"), a, filled)

    predictions = build(wire).predict({"a": ["", "1"], "b": ["2", "NA"]})
    assert predictions.outputs == (9, 101)
    assert [note.split(": ")[1] for note in predictions.notes] == [
        "a has no value. The model's own default stands in."
    ]


def test_large_ids_keep_every_digit():
    ids = {2**60: 0, 2**60 + 1: 1}

    def wire(net):
        return net.add(
            ops.Embed("t", "sum"), net.add(ops.Lookup(ids), net.column(ops.Input("id", "int"), (1,)))
        )

    assert build(wire, t=[[5], [6]]).predict({"id": [str(2**60 + 1), "", f"{2**60}.0"]}).outputs == (
        6,
        None,
        5,
    )


def test_a_list_is_not_averaged_with_the_padding_of_longer_ones():
    def wire(net):
        return net.add(
            ops.Reduce("mean", (0,)), net.add(ops.Embed("t"), net.column(ops.Input("ids", "int"), (None,)))
        )

    model, data = build(wire, t=[[1], [2], [6]]), {"ids": [[2], [0, 1, 2], [1, 2], [1]]}
    assert model.predict(data).outputs == (6, 3, 4, 2)
    assert model.measure({"ids": [[2], [0, 1, 2]]}).features[0].output_shift == 3


def test_several_classes_give_a_list_per_row():
    predictions = linear("softmax", a=[1, 2, 3]).predict({"a": [2]})
    assert (predictions.outputs, predictions.link) == (((2, 4, 6),), "softmax")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"network": None}, r"tb_featimp\.record\("), ({"cannot_run": "Choose one."}, "Choose one")],
)
def test_a_model_that_cannot_be_run_says_why(change, message):
    model = linear(a=1)
    model.description = replace(model.description, **change)
    for ask in (model.predict, model.measure, model.context):
        with pytest.raises(CannotRunError, match=message):
            ask({"a": [1, 2]})
