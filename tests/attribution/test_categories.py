import numpy as np
import pytest

from tb_featimp.attribution import category_search
from tb_featimp.attribution.categories import CategoryTable
from tb_featimp.errors import UsageError
from tb_featimp.network import ops
from tests.worked import Model

WORDS = ["Red", "green", "dark red", "blue"]


def table_of(subject, output=0, part=0):
    feature = subject.description.features[0]
    return CategoryTable(
        subject.description, subject.reader, subject.inputs, feature, feature.parts[part], output
    )


def colours(**arrays):
    """Green was seen 6 times in 4,006 and has a large vector; blue was never seen."""
    model = Model({"t": [[1], [30], [-3], [50]], "kernel": [[2, -1]], **arrays})
    return model.subject(model.dense("kernel", model.embed("t", model.words("colour", WORDS)[1])))


@pytest.fixture(scope="module")
def counted():
    return colours(**{"t:v": [[3000], [6], [1000], [0]]})


def labels(page):
    return [category.label for category in page.categories]


def test_effects_are_signed_and_against_the_usual_mix(counted):
    usual = 6 * 30 / 4006
    red, green, dark, _ = table_of(counted).page("", "row", 0, 9).categories
    assert (red.effect, green.effect, dark.effect) == pytest.approx([2 * (w - usual) for w in (1, 30, -3)])
    assert (dark.frequency, dark.norm) == pytest.approx((1000 / 4006, 3))
    assert table_of(counted, output=1).page("", "row", 0, 1).categories[0].effect == pytest.approx(usual - 1)


@pytest.mark.parametrize("order", ["effect", "norm"])
def test_a_rare_category_with_a_large_vector_is_marked_and_not_on_top(counted, order):
    page = table_of(counted).page("", order, 0, 9)
    assert labels(page) == ["dark red", "Red", "green", "blue"]
    assert [category.state for category in page.categories] == ["trained", "trained", "rare", "untrained"]


@pytest.mark.parametrize(
    ("order", "first"), [("positive", "Red"), ("negative", "dark red"), ("frequency", "Red")]
)
def test_other_orders(counted, order, first):
    assert labels(table_of(counted).page("", order, 0, 1)) == [first]


def test_search_and_paging(counted):
    table = table_of(counted)
    page = table.page(" RED", "row", 1, 5)
    assert (labels(page), page.matches, page.total) == (["dark red"], 2, 4)
    assert labels(table.page("3", "row", 0, 5)) == ["blue"]
    assert table.page("mauve", "row", 0, 5).matches == 0


def test_a_note_tells_of_stronger_rare_categories_which_can_be_let_in(counted):
    table = table_of(counted)
    (note,) = table.page("", "positive", 0, 1).notes
    assert "from place 3" in note
    assert "“blue” would be in place 1" in note
    page = table.page("", "positive", 0, 9, rare_last=False)
    assert (labels(page), page.notes) == (["blue", "green", "Red", "dark red"], ())
    assert not table.page("", "negative", 0, 9).notes  # The rare ones are last anyway.


@pytest.mark.parametrize(
    ("search", "rows"),
    [
        ("row 3165", [3165]),
        ("Row3165", [3165]),
        ("3165", [2, 3165]),
        ("^row 316[45]$", [3164, 3165]),
        ("^RED|c\\+", [0, 1]),
        ("c++", [1, 2]),
        ("(3165", [2]),
        ("((a{999}){999}){999}", []),
    ],
)
def test_a_search_takes_a_row_or_text_or_a_pattern(search, rows):
    names = {0: "Red", 1: "C++", 2: "cab (3165)"}
    assert np.flatnonzero(category_search.matching(search, np.arange(40_000), names)).tolist() == rows


def test_a_pattern_that_would_never_end_is_stopped(monkeypatch):
    monkeypatch.setattr(category_search, "_PATIENCE_SECONDS", 0.05)
    with pytest.raises(UsageError, match="takes too long"):
        category_search.matching("^(a|aa)+$", np.arange(1), {0: "a" * 200 + "b"})


def test_with_no_trace_of_lookups_rows_are_unknown():
    page = table_of(colours()).page("", "row", 0, 9)
    assert {(category.state, category.frequency) for category in page.categories} == {("unknown", None)}
    assert "rare ones are not marked" in page.notes[0]


def test_a_missing_output_is_refused(counted):
    with pytest.raises(UsageError, match="no output 2"):
        table_of(counted, output=2)


def test_a_range_takes_its_number_along_and_the_number_has_no_categories():
    model = Model({"kernel": [[1], [0], [0], [0], [0]], "kernel:v": [[0], [1], [1], [1], [1]]})
    x = model.number("x")
    ranges = model.add(ops.OneHot(4, "any"), model.add(ops.Bucketize((10.0, 20.0, 30.0)), x))
    subject = model.subject(model.dense("kernel", x, ranges))
    _, low, high, _ = table_of(subject, part=1).page("", "row", 0, 9).categories
    assert (low.label, high.effect - low.effect) == ("10 to < 20", pytest.approx(10, rel=0.1))
    with pytest.raises(UsageError, match="a number"):
        table_of(subject, part=0)


def test_behind_an_unknown_layer_there_are_frequencies_but_no_effects():
    model = Model({"t": [[1], [2]], "t:v": [[1], [3]], "kernel": [[1]]})
    hidden = model.dense("kernel", model.embed("t", model.ids("id")))
    page = table_of(model.subject(model.opaque(ops.Opaque("keras", "Odd"), [hidden], (1,)))).page(
        "", "effect", 0, 9
    )
    assert [(category.effect, category.frequency) for category in page.categories] == [
        (None, 0.75),
        (None, 0.25),
    ]
    assert "cannot be simulated" in page.notes[0]


def test_a_million_rows_are_all_listed_and_the_approximation_is_named():
    table = np.random.default_rng(0).normal(size=(1_000_000, 2)).astype(np.float32)
    model = Model({"t": table, "t:v": np.ones_like(table), "kernel": [[1], [2]]})
    hidden = model.dense("kernel", model.embed("t", model.ids("id")))
    categories = table_of(model.subject(hidden))
    outputs = table @ [1, 2]
    page = categories.page("", "positive", 0, 3)
    assert [category.row for category in page.categories] == np.argsort(-outputs)[:3].tolist()
    assert "linear fit" in page.notes[0]
    (one,) = categories.page("654321", "row", 0, 1).categories
    assert (one.state, one.effect) == ("trained", pytest.approx(outputs[654_321] - outputs.mean(), abs=1e-3))
