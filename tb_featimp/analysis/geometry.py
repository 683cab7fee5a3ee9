"""The shape of an embedding: its spectrum, a 2-D projection and nearest neighbours."""

from typing import TYPE_CHECKING

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UsageError
from tb_featimp.model.description import Part
from tb_featimp.results.categories import Category, Geometry, Neighbour, ProjectedRow

if TYPE_CHECKING:
    from tb_featimp.analysis.inputs import RowUsage


def geometry(reader: Reader, part: Part, usage: "RowUsage | None") -> Geometry:
    rows, vectors = _vectors(reader, part, usage)
    centred = vectors - vectors.mean(axis=0)
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    shares = singular**2 / max((singular**2).sum(), 1e-300)
    points = np.pad(centred[:1000] @ axes[:2].T, ((0, 0), (0, 2)))
    projection = (
        ProjectedRow(_category(part, int(row)), float(p[0]), float(p[1]))
        for row, p in zip(rows, points, strict=False)
    )
    rank = float(np.exp(-(shares[shares > 0] * np.log(shares[shares > 0])).sum()))
    return Geometry(vectors.shape[1], rank, tuple(shares.tolist()), tuple(projection), False)


def effective_rank(reader: Reader, part: Part, usage: "RowUsage | None") -> float | None:
    return geometry(reader, part, usage).effective_rank


def neighbours(reader: Reader, part: Part, usage: "RowUsage | None", row: int) -> tuple[Neighbour, ...]:
    rows, vectors = _vectors(reader, part, usage)
    query = reader.gather(part.table or "", np.array([row]))[0]
    cosine = vectors @ query / np.maximum(np.linalg.norm(vectors, axis=1) * np.linalg.norm(query), 1e-30)
    best = [i for i in np.argsort(-cosine)[:11] if rows[i] != row][:10]
    return tuple(Neighbour(_category(part, int(rows[i])), float(cosine[i])) for i in best)


def _vectors(reader: Reader, part: Part, usage: "RowUsage | None") -> tuple[Array, Array]:
    if part.table is None:
        raise UsageError("This part of the feature has no embedding table.")
    rows = (usage.rows if usage else np.arange(reader.tensors[part.table].rows))[:20000]
    return rows, np.nan_to_num(reader.gather(part.table, rows).astype(np.float64))


def _category(part: Part, row: int) -> Category:
    return Category(row, part.labels.get(row), "unknown", None, None, None)
