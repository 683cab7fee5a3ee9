import numpy as np
import pytest

from tb_featimp.data.evidence.lookups import UsageFinder
from tb_featimp.network.description import Description
from tb_featimp.results.statistics import Block
from tests.worked import checkpoint, variables_of

ROWS, WIDTH = 200, 4
FRESH = np.random.default_rng(0).uniform(-0.05, 0.05, (ROWS, WIDTH)).astype(np.float32)
LIVE = np.arange(0, ROWS, 10)


def survey(*checkpoints, limit=1000, rows=None):
    readers = [checkpoint(arrays) for arrays in checkpoints]
    return UsageFinder(Description(variables_of(readers[-1]), (), None, ""), readers).usage(
        Block("t", rows), limit
    )


def slot(rows, values, initial=0.0):
    result = np.full((ROWS, WIDTH), initial, np.float32)
    result[rows] += np.reshape(values, (-1, 1))
    return result


def moved(table, rows, seed=1):
    result = table.copy()
    result[rows] += np.random.default_rng(seed).normal(0, 0.2, result[rows].shape)
    return result


def test_a_slot_gives_the_rows_and_their_frequencies():
    usage = survey({"t": FRESH, "t:v": slot([3, 8], [1e-6, 3e-6])})
    assert (usage.seen, usage.rows.tolist(), usage.complete) == (2, [3, 8], True)
    assert usage.frequency == pytest.approx([0.25, 0.75])


def test_rows_of_a_kernel_count_from_the_start_of_the_part():
    assert survey({"t": FRESH, "t:v": slot([3, 8, 50], [1, 1, 1])}, rows=(5, 20)).rows.tolist() == [3]


@pytest.mark.parametrize("initial", [0.1, 1.0, 0.0, 0.25])
def test_an_accumulator_is_read_above_its_initial_value(initial):
    usage = survey({"t": FRESH, "t:sum": slot([3, 8], [1, 3], initial)})
    assert usage.seen == 2
    assert usage.frequency == pytest.approx([0.25, 0.75])


def test_rows_swamped_by_the_initial_value_are_found_by_their_movement():
    first = {"t": FRESH, "t:sum": slot([], [], 0.1), "step": 0}
    last = {"t": moved(FRESH, LIVE), "t:sum": slot(LIVE[:3], [1, 1, 1], 0.1), "step": 900}
    assert survey(first, last).seen == len(LIVE)


def test_a_slot_close_to_underflow_gives_no_count_alone_but_does_with_movement():
    last = {"t": moved(FRESH, LIVE), "t:rms": slot(LIVE[:4], [1e-3, 1e-4, 1e-20, 1e-35]), "step": 900}
    assert survey(last).seen is None
    assert survey({"t": FRESH, "step": 0}, last).seen == len(LIVE)


def test_a_slot_that_remembers_one_row_does_not_make_the_feature_constant():
    usage = survey({"t": FRESH, "t:v": slot([1, 2, 3, 4], [1e-3, 1e-35, 1e-35, 1e-35])})
    assert usage.frequency == pytest.approx([0.25] * 4)
    assert usage.basis.trust == "low"


def test_a_slot_that_starts_at_one_marks_rows_but_gives_no_frequency():
    usage = survey({"t": FRESH, "t:rms": slot([3, 8], [-0.1, -0.999], initial=1)})
    assert (usage.seen, usage.rows.tolist()) == (2, [3, 8])
    assert usage.frequency == pytest.approx([0.5, 0.5])


def test_an_empty_slot_is_no_evidence():
    assert survey({"t": FRESH, "t:v": slot([], [])}) is None


@pytest.mark.parametrize("width", [1, WIDTH])
@pytest.mark.parametrize("decay", [0, 1e-6, 1e-4])
def test_movement_allows_for_weight_decay(decay, width):
    table = first = FRESH[:, :width]
    for _ in range(500):
        table = table - table * np.float32(decay)
    assert survey({"t": first, "step": 0}, {"t": moved(table, LIVE), "step": 500}).seen == len(LIVE)


def test_no_count_while_new_rows_keep_appearing():
    second = moved(FRESH, LIVE)
    tables = [{"t": FRESH}, {"t": second}]
    assert survey(*tables, {"t": moved(second, LIVE + 1)}).seen is None
    assert survey(*tables, {"t": moved(second, LIVE)}).seen == len(LIVE)


def test_no_count_where_a_penalty_gave_every_row_a_gradient():
    squares = np.square(0.02 * FRESH)
    squares[LIVE] += 1e-3
    assert survey({"t": moved(FRESH, LIVE), "t:v": squares}).seen is None


def test_with_weights_alone_rows_outside_the_initial_range_are_used_but_not_counted():
    usage = survey({"t": moved(FRESH, LIVE)})
    assert (usage.seen, usage.rows.tolist(), usage.basis.trust) == (None, LIVE.tolist(), "low")
    assert survey({"t": moved(FRESH, slice(None))}) is None


def test_a_bounded_sample_keeps_the_frequent_rows_and_the_share_of_the_rest():
    scores = np.ones((600_000, 1))
    scores[[5, 599_999]] = 200_000
    usage = survey({"t": scores, "t:v": scores}, limit=500)
    assert (usage.seen, len(usage.rows), usage.complete) == (600_000, 500, False)
    assert usage.frequency_of(np.array([5, 599_999])) == pytest.approx(0.2, rel=1e-3)
    assert usage.weights[np.isin(usage.rows, [5, 599_999])].sum() == pytest.approx(0.4, abs=0.04)
    assert np.isnan(usage.frequency_of(np.setdiff1d([6, 7], usage.rows))).all()
