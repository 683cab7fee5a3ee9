"""Garson's method, carried through any number of hidden layers."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.methods.base import Estimates, Subject
from tb_featimp.attribution.methods.paths import follow_paths
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.results.importance import Method

METHOD = Method(
    "garson",
    "Garson",
    "The feature's share of the output when each unit is divided among its inputs by their absolute weights.",
    "It ignores signs and the size of the inputs, and a feature with many kernel rows collects many shares.",
)


def estimate(subject: Subject) -> Estimates:
    return follow_paths(subject, _divide, lambda figures: float(figures.mean()))


def _divide(kernel: BlockReader, figures: Array) -> Array:
    totals = kernel.map(lambda rows: np.abs(rows).sum(0, keepdims=True)).sum(0)
    per_weight = (figures / np.where(totals == 0, 1, totals)[:, None]).astype(np.float32)
    return kernel.map(lambda rows: np.abs(rows) @ per_weight)
