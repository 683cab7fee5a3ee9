import msgspec
import numpy as np
import pytest

from tb_featimp.diagnostics.scan import RowSample, change_between, take_sample
from tb_featimp.results.statistics import Change
from tests.memory import MemoryReader


def sample(values):
    return take_sample(MemoryReader({"w": values}), "w")


def test_change_of_a_small_tensor_is_exact():
    before, after = sample(np.array([[3.0, 4.0], [1.0, 0.0]])), sample(np.array([[3.0, 6.0], [1.0, 0.0]]))
    assert change_between(before, after) == Change(1.0, 2 / 26**0.5, approximate=False)
    assert change_between(before, after, (0, 1)) == Change(2 / 2**0.5, 0.4, approximate=False)
    assert change_between(before, after, (1, 2)) == Change(0.0, 0.0, approximate=False)


@pytest.mark.parametrize("shape", [(300_000,), (16_385, 5), (40_000, 32), (3_000, 256), (3, 100_000)])
def test_change_of_a_large_tensor_is_close_and_marked_approximate(shape):
    before, step = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    step *= np.linspace(0, 0.2, shape[0], dtype="f4").reshape(-1, *[1] * (len(shape) - 1))
    change = change_between(sample(before), sample(before + step))
    assert change.approximate
    assert change.rms == pytest.approx(step.std(), rel=0.03)
    assert change.relative == pytest.approx(np.linalg.norm(step) / np.linalg.norm(before), rel=0.03)
    assert len(sample(before).data) <= 128 << 10


def test_every_row_of_a_large_kernel_has_a_figure():
    before = np.ones((5_000, 128), "f4")
    after = before + np.arange(5_000, dtype="f4")[:, None]
    samples = sample(before), sample(after)
    assert [change_between(*samples, (row, row + 1)).rms for row in (0, 1, 4_999)] == [0, 1, 4_999]


def test_rows_outside_the_sample_have_no_figure():
    table = sample(np.ones((500_000, 8), "f4"))
    assert change_between(table, table, (0, 10)) == Change(None, None, approximate=True)


def test_non_finite_values_are_left_out_and_a_zero_start_has_no_relative_change():
    change = change_between(sample(np.zeros(3)), sample(np.array([2.0, np.nan, np.inf])))
    assert change == Change(2.0, None, approximate=False)


@pytest.mark.parametrize("shapes", [((0, 3), (0, 3)), ((2, 3), (3, 2))])
def test_empty_or_reshaped_tensors_have_no_figures(shapes):
    assert change_between(*(sample(np.ones(shape)) for shape in shapes)) == Change(None, None, False)


def test_a_stored_sample_keeps_the_precision_of_float64():
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(sample(np.array(1.0))), type=RowSample)
    assert change_between(stored, sample(np.array(1 + 2.0**-40))).rms == 2.0**-40
