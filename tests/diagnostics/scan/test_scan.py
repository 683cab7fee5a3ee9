import dataclasses
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.diagnostics.scan import describe_values, scan_checkpoint, tasks
from tb_featimp.diagnostics.scan.tally import Counter, choose_origin, compiled_kernel
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.results.statistics import Block
from tests.memory import MemoryReader

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPE = (20_000, 8)


def normal(seed=0, shape=SHAPE):
    return np.random.default_rng(seed).normal(size=shape)


def planted(values, *planted_values):
    values.flat[37 : 37 + len(planted_values)] = planted_values
    return values


def sorted_path(values):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "SMALL_VALUES", 1 << 30)
        return scan_checkpoint(MemoryReader({"w": values}), [Block("w")])[Block("w")]


def streamed_path(values, compiled=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "SPAN_VALUES", 50_000)
        return scan_checkpoint(MemoryReader({"w": values}), [Block("w")], compiled=compiled)[Block("w")]


def compiled_path(values):
    assert compiled_kernel()
    return streamed_path(values, compiled=True)


@pytest.fixture(params=[sorted_path, streamed_path, compiled_path])
def describe(request):
    return request.param


def assert_describes(distribution, values):
    matrix = values.astype(np.float64).reshape(len(values), -1)
    finite = matrix[np.isfinite(matrix)]
    expected = {
        "count": matrix.size,
        "non_finite": matrix.size - finite.size,
        "mean": finite.mean(),
        "std": finite.std(),
        "min": finite.min(),
        "max": finite.max(),
        "mean_abs": np.abs(finite).mean(),
        "l2": np.linalg.norm(finite),
        "max_row_norm": np.linalg.norm(np.where(np.isfinite(matrix), matrix, 0), axis=1).max(),
        "zero_share": np.mean(finite == 0),
    }
    assert dataclasses.asdict(distribution.statistics) == pytest.approx(expected, rel=1e-7, abs=0)
    histogram = distribution.histogram
    assert 40 <= len(histogram.counts) <= 94
    assert list(histogram.counts) == np.histogram(finite, histogram.edges)[0].tolist()
    assert sum(histogram.counts) == finite.size


CASES = {
    "normal": lambda: normal().astype("f4"),
    "large mean, tiny spread": lambda: (1e4 + 0.01 * normal()).astype("f4"),
    "narrow": lambda: (0.97 + 1e-4 * normal()).astype("f4"),
    "narrow and negative": lambda: (-0.97 + 1e-4 * normal()).astype("f4"),
    "outliers": lambda: planted(normal(), 1e6, -3e4).astype("f4"),
    "non-finite": lambda: planted(normal(), np.nan, np.inf, -np.inf, -0.0).astype("f4"),
    "sparse": lambda: (normal() * (normal(1, (SHAPE[0], 1)) > 2)).astype("f4"),
    "constant": lambda: np.full(SHAPE, 0.1, "f4"),
    "zeros": lambda: np.zeros(SHAPE, "f4"),
    "tiny, as Adam's second moment": lambda: (1e-25 * np.exp(3 * normal())).astype("f4"),
    "too large to square in float32": lambda: (1e30 * normal()).astype("f4"),
    "one column": lambda: normal().astype("f4").ravel(),
    "three axes": lambda: normal().astype("f4").reshape(-1, 4, 4),
    "float64 with a large mean": lambda: 1e6 + 1e-2 * normal(),
    "float64 beyond float32": lambda: 1e100 * normal(),
    "float16": lambda: normal().astype("f2"),
    "bfloat16": lambda: planted(normal(), np.nan).astype(ml_dtypes.bfloat16),
    "float8": lambda: normal().astype(ml_dtypes.float8_e4m3fn),
    "big-endian": lambda: normal().astype(">f4"),
    "int8": lambda: planted(20 * normal(), -128).astype("i1"),
    "uint16": lambda: (40_000 + 50 * normal()).astype("u2"),
    "int64": lambda: (1e12 * normal()).astype("i8"),
    "bool": lambda: normal() > 1,
}


@pytest.mark.parametrize("case", CASES)
def test_statistics_and_counts_equal_numpys(describe, case):
    values = CASES[case]()
    assert_describes(describe(values), values)


@pytest.mark.parametrize("case", CASES)
def test_numba_and_numpy_give_the_same_histogram(case):
    values = CASES[case]()
    assert compiled_path(values).histogram == streamed_path(values).histogram


def bins_holding(histogram, share):
    """The fewest bins that hold this share of the values."""
    counts = np.sort(histogram.counts)[::-1]
    return np.searchsorted(counts.cumsum(), share * counts.sum()) + 1


@pytest.mark.parametrize(("mean", "spread"), [(0, 1), (0.97, 1e-4)])
def test_an_outlier_is_counted_and_leaves_the_bulk_readable(describe, mean, spread):
    histogram = describe(planted(mean + spread * normal(), 1e6).astype("f4")).histogram
    assert bins_holding(histogram, 0.95) >= 15
    assert (histogram.edges[-1], histogram.counts[-1]) == (1e6, 1)


def test_an_outlier_among_a_few_values_leaves_the_others_apart():
    histogram = describe_values(np.append(np.linspace(-1, 1, 11), 1e6)).histogram
    assert max(histogram.counts) == 1


def test_the_values_of_a_sparse_table_keep_their_shape_beside_its_zeros(describe):
    histogram = describe(CASES["sparse"]()).histogram
    assert len(set(np.diff(histogram.edges))) == 1


@pytest.mark.parametrize("shape", ["heavy tail", "mostly zero", "mostly its initial value"])
def test_the_histogram_balances_on_the_mean(describe, shape):
    values = {
        "heavy tail": np.exp(2.5 * normal()),
        "mostly zero": planted(np.zeros(SHAPE), *normal(shape=50)),
        "mostly its initial value": planted(np.full(SHAPE, 0.11), *normal(shape=50)),
    }[shape].astype("f4")
    histogram = describe(values).histogram
    edges = np.array(histogram.edges)
    centre = np.average((edges[1:] + edges[:-1]) / 2, weights=histogram.counts)
    assert abs(centre - values.mean()) < 0.05 * values.std()


@pytest.mark.parametrize("dtype", ["f4", "f2", "i2"])
def test_an_even_distribution_shows_no_comb(describe, dtype):
    values = np.linspace(-437, 611, 160_000).astype(dtype)
    inner = np.array([count for count in describe(values).histogram.counts if count][1:-1])
    assert inner.std() < 0.02 * inner.mean()


@pytest.mark.parametrize("value", [0.0, 0.97, -3e38])
def test_a_scalar_is_a_spike_in_the_middle(value):
    found = describe_values(np.array(value, "f4"))
    assert (found.statistics.count, found.statistics.std) == (1, 0)
    assert found.histogram.counts[19] == sum(found.histogram.counts) == 1


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0)])
def test_an_empty_tensor_has_no_figures(shape):
    found = streamed_path(np.empty(shape, "f4"))
    assert (found.statistics.count, found.statistics.mean, found.histogram.counts) == (0, None, ())


def test_a_tensor_of_nan_has_only_a_count(describe):
    found = describe(np.full(SHAPE, np.nan, "f4"))
    assert (found.statistics.non_finite, found.statistics.max, found.histogram.counts) == (160_000, None, ())


def test_figures_stay_right_when_the_pilot_rows_mislead(describe):
    values = (1e4 + 0.01 * normal()).astype("f4")
    values[tasks.pilot_rows(range(len(values)), 8)] = np.nan
    assert_describes(describe(values), values)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(arrays.arrays(st.sampled_from(["f2", "f4", "f8", "i8"]), st.tuples(st.integers(1, 12), st.just(2))))
def test_any_values_give_rising_finite_edges_that_count_them_all(values):
    counter = Counter(choose_origin(values), compiled=True)
    counter.add(values)
    finite = values[np.isfinite(values)].astype(np.float64)
    for found in describe_values(values), counter.tally().distribution():
        edges = np.array(found.histogram.edges)
        assert sum(found.histogram.counts) == finite.size
        assert all(x is None or np.isfinite(float(x)) for x in dataclasses.astuple(found.statistics))
        if finite.size:
            assert np.isfinite(edges).all()
            assert (edges[1:] > edges[:-1]).all()
            assert edges[0] <= finite.min() <= finite.max() <= edges[-1]


@pytest.mark.parametrize("rows", [300, 40_000])
def test_overlapping_row_ranges_of_any_size_are_each_described(monkeypatch, rows):
    monkeypatch.setattr(tasks, "SPAN_VALUES", 50_000)
    values = (normal(shape=(rows, 8)) + np.arange(rows)[:, None] / rows).astype("f4")
    ranges = [(0, 1), (1, 2), (2, 7), (5, 10), (7, rows // 2 + 11), (rows // 2 - 5, rows), None]
    done = []
    found = scan_checkpoint(MemoryReader({"w": values}), [Block("w", each) for each in ranges], done.append)
    for each in ranges:
        assert_describes(found[Block("w", each)], values[slice(*each or (None,))])
    assert sum(done) == values.nbytes


@pytest.mark.parametrize("rows", [100, 40_000])
def test_one_flipped_bit_outside_the_block_fails_the_scan(tmp_path, monkeypatch, rows):
    import tensorflow as tf

    monkeypatch.setattr(tasks, "SPAN_VALUES", 50_000)
    values, block = normal(shape=(rows, 8)).astype("f4"), Block("w", (0, 10))
    tf.raw_ops.SaveV2(
        prefix=f"{tmp_path}/ckpt-1", tensor_names=["w"], shape_and_slices=[""], tensors=[values]
    )

    def scan():
        (series,) = Finder(Folder(str(tmp_path))).find().series
        with open_checkpoint(series.checkpoints[0]) as reader:
            return scan_checkpoint(reader, [block])[block]

    assert_describes(scan(), values[:10])
    data = tmp_path / "ckpt-1.data-00000-of-00001"
    damaged = bytearray(data.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    data.write_bytes(damaged)
    with pytest.raises(UnreadableError, match="checksum"):
        scan()


def test_a_large_array_in_memory_is_described_like_a_streamed_one():
    values = CASES["narrow"]()
    assert describe_values(values).histogram == streamed_path(values).histogram


def test_memory_does_not_grow_with_the_table():
    table = np.broadcast_to(normal(shape=64).astype("f4"), (300_000, 64))
    tracemalloc.start()
    found = scan_checkpoint(MemoryReader({"w": table}), [Block("w")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[Block("w")].statistics.count == table.size
    assert peak < table.nbytes / 8


def test_numba_is_loaded_only_for_large_checkpoints_and_may_be_missing():
    script = """
import sys, numpy as np
from tb_featimp.diagnostics.scan import scan_checkpoint
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.results.statistics import Block
from tests.memory import MemoryReader
reader = MemoryReader({"w": np.ones((50_000, 8), "f4")})
plain = scan_checkpoint(reader, [Block("w")])
assert "llvmlite" not in sys.modules
sys.modules["numba"] = sys.modules["llvmlite"] = None
assert scan_checkpoint(reader, [Block("w")], compiled=True) == plain
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache folder as Linux does")
def test_the_kernel_is_compiled_once_and_again_if_its_code_is_damaged(tmp_path, monkeypatch):
    script = """
import sys, numpy as np
from tb_featimp.diagnostics.scan.kernel import count_chunk
assert count_chunk(np.arange(12, dtype="f4").reshape(4, 3), 0.0, np.zeros(1 << 16, np.int64)).mean == 5.5
print("numba" in sys.modules, end="")
"""

    def compiles():
        return subprocess.check_output([sys.executable, "-c", script]) == b"True"

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert (compiles(), compiles()) == (True, False)
    (code,) = tmp_path.rglob("*.o")
    code.write_bytes(code.read_bytes()[:-100])
    assert compiles()
