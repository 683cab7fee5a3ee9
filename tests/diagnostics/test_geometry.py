import numpy as np
import pytest
from sklearn.decomposition import PCA

from tb_featimp.data.inference import RowUsage
from tb_featimp.diagnostics.geometry import effective_rank, geometry, neighbours
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Part
from tests.memory import MemoryReader

PART = Part("embedding", table="table", labels={0: "north", 1: "north-east"})


def holding(table):
    return MemoryReader({"table": table}, chunk_rows=64)


def looked_up(rows, frequency=None):
    frequency = np.full(len(rows), 1 / len(rows)) if frequency is None else frequency
    return RowUsage(len(rows), np.array(rows), frequency, complete=True)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def points(found):
    return np.array([(each.x, each.y) for each in found.projection])


def test_spectrum_and_projection_equal_scikit_learns():
    table = noise(200, 6) @ noise(6, 6) + 5
    found, pca = geometry(holding(table), PART, None), PCA().fit(table)
    assert found.spectrum == pytest.approx(pca.explained_variance_ratio_)
    assert np.abs(points(found)) == pytest.approx(np.abs(pca.transform(table)[:, :2]))
    assert (found.projection[0].category.label, found.approximate) == ("north", False)


def test_rows_never_looked_up_are_left_out():
    table = noise(500, 8)
    table[:4] = np.concatenate([np.eye(8)[:2], -np.eye(8)[:2]])
    assert effective_rank(holding(table), PART, looked_up(range(4))) == pytest.approx(2)
    assert effective_rank(holding(table), PART, None) > 7.5
    assert len(neighbours(holding(table), PART, looked_up(range(4)), 0)) == 3


def test_the_projection_does_not_flip_as_training_moves_the_rows():
    table, random = noise(50, 4) * [4, 2, 1, 0.5], np.random.default_rng(1)
    first = points(geometry(holding(table), PART, None))
    for _ in range(10):
        moved = table + 0.05 * random.normal(size=table.shape)
        assert points(geometry(holding(moved[::-1]), PART, None))[::-1] == pytest.approx(first, abs=0.4)


def test_a_large_table_projects_its_most_frequent_rows_and_is_marked_approximate():
    frequency = np.arange(1.0, 20_001)
    found = geometry(holding(noise(20_000, 4)), PART, looked_up(range(20_000), frequency / frequency.sum()))
    assert [each.category.row for each in found.projection] == list(range(19_999, 18_999, -1))
    assert found.approximate
    assert found.effective_rank == pytest.approx(4, abs=0.02)


def test_neighbours_are_the_nearest_by_cosine_over_all_chunks():
    table = noise(1000, 5)
    units = table / np.linalg.norm(table, axis=1, keepdims=True)
    expected = np.argsort(-units @ units[700])[1:11]
    found = neighbours(holding(table), PART, None, 700)
    assert [each.category.row for each in found] == expected.tolist()
    assert [each.similarity for each in found] == pytest.approx(units[expected] @ units[700])


def test_a_part_that_owns_some_rows_of_a_kernel_counts_from_its_first():
    table = np.array([[1.0, 0], [1, 0], [1, 0], [1, 1], [-1, 0], [1, 0]])
    part = Part("one_hot", kernel="table", rows=(2, 5), table="table")
    assert [each.category.row for each in neighbours(holding(table), part, None, 0)] == [1, 2]


def test_zero_and_non_finite_rows_have_and_are_no_neighbours():
    reader = holding(np.array([[1.0, 0], [1, 1], [0, 0], [np.nan, 1], [np.inf, 1]]))
    assert [each.category.label for each in neighbours(reader, PART, None, 0)] == ["north-east"]
    assert [neighbours(reader, PART, None, row) for row in (2, 3, 4)] == [(), (), ()]
    assert len(geometry(reader, PART, None).projection) == 3


@pytest.mark.parametrize(
    ("table", "rank"), [(np.full((7, 3), 0.1), 0), (np.ones((1, 3)), None), (np.full((5, 3), np.nan), None)]
)
def test_degenerate_tables_have_a_rank_of_zero_or_none(table, rank):
    assert geometry(holding(table), PART, None).effective_rank == rank


def test_a_missing_row_or_table_is_named():
    with pytest.raises(UsageError, match="rows are 0 to 4"):
        neighbours(holding(noise(5, 2)), PART, None, 5)
    with pytest.raises(UsageError, match="no embedding"):
        geometry(holding(noise(5, 1)), PART, None)
    assert effective_rank(MemoryReader({}), PART, None) is None
