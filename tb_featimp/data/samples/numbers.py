"""Reads the features that are amounts out of rows, whether those are real or simulated."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.network.description import Description, Feature
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.base import present
from tb_featimp.runtime.rows import Location, Rows


def numbers_in(description: Description, rows: Rows) -> dict[str, Array]:
    """Returns the raw values of each feature that is one amount in a row, with NaN for a missing one."""
    network = description.network
    amounts = [feature for feature in description.features if network and _is_amount(feature, network)]
    return {
        feature.name: as_numbers(rows.values[node])
        for feature in amounts
        if Location(node := feature.nodes[0]) in rows.features.get(feature.name, ())
    }


def as_numbers(column: Array) -> Array:
    """Returns a column of one value per row as a vector, with NaN for a missing value."""
    return np.where(present(column), column, np.nan).ravel()


def holds_one_number(column: Array) -> bool:
    """Says whether each row of the column is a single number, which may still be an id."""
    return column[:1].size == 1 and column.dtype.kind in "fiu"


def _is_amount(feature: Feature, network: Network) -> bool:
    if feature.sources or len(feature.nodes) != 1:
        return False
    node = network.nodes[feature.nodes[0]]
    if node.dtype == "string" or not node.is_fixed or node.width != 1:
        return False
    if not feature.parts:  # As behind an operation that cannot be looked into.
        return node.dtype == "float"
    return any(part.kind in ("numeric", "bucketized") for part in feature.parts)
