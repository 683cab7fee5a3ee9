"""Rows that are drawn from a recording's distributions are like the rows that it was given."""

import numpy as np
import pytest

from tb_featimp.data.simulation.recorded import draw_cells
from tb_featimp.training.recording.distributions import summarise

RANDOM = np.random.default_rng(0)


def redrawn(columns, ids=()):
    cells = [cell for own in summarise(columns, ids).values() for cell in own]
    return list(draw_cells(cells, 4000))


def test_skew_gaps_and_correlations_are_kept():
    shared = RANDOM.normal(size=3000)
    columns = {"income": np.exp(shared), "flag": 1.0 * (shared + RANDOM.normal(size=3000) > 1)}
    columns["gappy"] = np.where(RANDOM.random(3000) < 0.2, np.nan, shared)
    income, flag, gappy = (values.astype(float) for values in redrawn(columns))
    assert income.std() == pytest.approx(columns["income"].std(), rel=0.05)
    assert np.corrcoef(np.log(income), flag)[0, 1] == pytest.approx(
        np.corrcoef(shared, columns["flag"])[0, 1], abs=0.05
    )
    assert np.isnan(gappy).mean() == pytest.approx(0.2, abs=0.02)


def test_categories_keep_their_tie_to_a_number_whatever_their_order():
    place = RANDOM.integers(4, size=2000)
    words, number = np.array(["c", "a", "d", "b"], object)[place], place + 0.3 * RANDOM.normal(size=2000)
    drawn, values = redrawn({"word": words, "number": number})
    assert [values[drawn == word].mean() for word in "cadb"] == pytest.approx([0, 1, 2, 3], abs=0.25)


def test_dummies_stay_one_to_a_row():
    dummies = np.eye(3)[RANDOM.choice(3, 500, p=[0.7, 0.2, 0.1])]
    drawn = np.array(redrawn({"x": dummies}), float)
    assert (drawn.sum(axis=0) == 1).all()
    assert drawn.mean(axis=1) == pytest.approx(dummies.mean(axis=0), abs=0.01)


def test_only_ids_that_occur_are_drawn():
    ids = 7 * RANDOM.integers(100_000, size=5000).astype("float32")
    assert set(redrawn({"user": ids}, ["user"])[0]) <= set(ids.tolist())
