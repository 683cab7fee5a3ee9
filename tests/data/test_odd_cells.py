"""A few slips cost their rows, with a note, and never change the others."""

import numpy as np
import pytest

from tb_featimp.attribution import whatif
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tests.attribution.models import build, linear, normal_columns

A = normal_columns("a", 200)["a"]


def csv(folder, **columns):
    lines = [",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True))]
    (folder / "rows.csv").write_text("\n".join(lines))
    return folder / "rows.csv"


def by_word(op):
    def wire(net):
        return net.add(ops.Embed("t", "sum"), net.add(op, net.column(ops.Input("zip", "string"), (1,))))

    return build(wire, t=[[0], [1], [2]])


@pytest.mark.parametrize(("known", "written"), [("", ".0"), (".0", "")])
def test_ids_match_the_vocabulary_with_or_without_a_decimal_point(tmp_path, known, written):
    model = by_word(ops.Lookup({f"10001{known}": 1, f"94107{known}": 2}, unknown=range(1)))
    result = model.predict(csv(tmp_path, zip=[f"94107{written}", f"10001{written}", "10001.5"]))
    assert result.outputs == (2, 1, 0)
    assert "The vocabulary's spelling is used" in result.notes[0]


def test_ids_with_a_decimal_point_are_pointed_out_where_they_are_hashed(tmp_path):
    assert "hashed as written" in by_word(ops.Hash(3)).predict(csv(tmp_path, zip=["1.0", "2.0"])).notes[0]


@pytest.mark.parametrize("slip", ["NA", "n/a", "?", "maybe"])
def test_slips_among_words_are_left_out_as_among_numbers(tmp_path, slip):
    results = []
    for no, yes in (("0", "1"), ("no", "yes")):
        y = [slip] * 3 + [yes if value > 0 else no for value in A[3:]]
        results.append(linear("sigmoid", a=2).measure(csv(tmp_path, a=A, y=y), label="y"))
        assert results[-1].rows == 197
        assert "line 2, the first of 3 such rows: y " in "".join(results[-1].notes)
    assert results[0].features == results[1].features


def test_a_class_may_be_called_none(tmp_path):
    y = np.array(["high", "low", "None"])[np.digitize(A, [0, 1.5])]
    assert linear("softmax", a=[-4, 0, 2]).measure(csv(tmp_path, a=A, y=y), label="y").rows == 200


def test_one_odd_cell_leaves_out_its_row(tmp_path):
    rows = csv(tmp_path, a=[*A[:7], "12 kg", *A[8:]], y=A)
    result, predictions = linear(a=1).measure(rows, label="y"), linear(a=1).predict(rows)
    assert (result.rows, result.baseline_loss) == (199, 0)
    assert [note.partition(", ")[2] for note in result.notes] == [
        "line 9: a holds '12 kg', which is not a number. Such rows are left out."
    ]
    assert predictions.outputs[6:9] == (pytest.approx(A[6]), None, pytest.approx(A[8]))
    assert whatif.form(linear(a=1).context(rows).sample, 7).values["a"] is None


def test_many_odd_cells_are_refused(tmp_path):
    with pytest.raises(UsageError, match="line 2: a holds '0 kg'"):
        linear(a=1).predict(csv(tmp_path, a=[*(f"{i} kg" for i in range(30)), *A[30:]]))


def test_leaving_out_most_rows_is_said_plainly(tmp_path):
    result = linear(a=1).measure(csv(tmp_path, a=A, y=[*A[:20], *["NA"] * 180]), label="y")
    assert "90% of the rows" in "".join(result.notes)
