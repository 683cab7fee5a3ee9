"""Describes blocks that are small enough to sort, many at a time."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.diagnostics.scan.histogram import EMPTY, histogram_of_values
from tb_featimp.diagnostics.scan.moments import Moments, moments_of, working_type
from tb_featimp.results.statistics import Distribution


def describe_stack(stack: Array) -> list[Distribution]:
    """Returns the distribution of each matrix of a [matrices, rows, width] stack."""
    if not stack.size:
        return [Distribution(Moments().statistics(), EMPTY)] * len(stack)
    stack = stack.astype(working_type(stack.dtype), copy=False)
    flat = stack.reshape(len(stack), -1)
    ordered = np.sort(np.where(np.isfinite(flat), flat, np.inf)).astype(np.float64, copy=False)
    return [
        Distribution(
            moments.statistics(), histogram_of_values(values[: moments.finite]) if moments.finite else EMPTY
        )
        for moments, values in zip(moments_of(stack), ordered, strict=True)
    ]
