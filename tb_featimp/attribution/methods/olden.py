"""Olden's connection weights."""

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.methods.base import Estimates, Subject
from tb_featimp.attribution.methods.paths import follow_paths
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.results.importance import Method

METHOD = Method(
    "olden",
    "Olden (signed)",
    "The product of the weights along a path from the feature to the output, summed over all paths, for the "
    "output where it is largest.",
    "It treats the network as linear, so effects that bend cancel, and a category's sign means nothing.",
    signed=True,
)


def estimate(subject: Subject) -> Estimates:
    return follow_paths(subject, _multiply, lambda figures: float(figures[np.abs(figures).argmax()]))


def _multiply(kernel: BlockReader, figures: Array) -> Array:
    factors = figures.astype(np.float32)
    return kernel.map(lambda rows: rows @ factors)
