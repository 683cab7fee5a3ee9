"""The L2 norm of a feature's weights."""

import math
from collections.abc import Sequence

from tb_featimp.attribution.methods.base import Estimates, Subject, from_statistics
from tb_featimp.results.importance import Method
from tb_featimp.results.statistics import Statistics

METHOD = Method(
    "weight_norm",
    "Weight norm",
    "The L2 norm of the feature's table and kernel rows together.",
    "It grows with the number of weights, trained or not, so a large table of random ids comes out on top.",
)


def estimate(subject: Subject) -> Estimates:
    features = subject.description.features
    return Estimates([from_statistics(subject, feature, _norm, "its own weights") for feature in features])


def _norm(blocks: Sequence[Statistics]) -> float:
    return math.hypot(*(block.l2 or 0.0 for block in blocks))
