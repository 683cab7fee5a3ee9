"""The mean absolute value of a feature's weights."""

from collections.abc import Sequence
from dataclasses import replace

from tb_featimp.attribution.methods.base import Estimates, Subject, from_statistics
from tb_featimp.network.description import Feature
from tb_featimp.results.importance import Method
from tb_featimp.results.statistics import Statistics

METHOD = Method(
    "mean_abs_weight",
    "Mean absolute weight",
    "The mean absolute value of the feature's kernel rows, or of its table where it meets no kernel.",
    "It ignores the size of the input, so a column of small numbers looks more important than it is.",
)


def estimate(subject: Subject) -> Estimates:
    features = map(_without_embeddings, subject.description.features)
    return Estimates([from_statistics(subject, feature, _mean, "its own weights") for feature in features])


def _without_embeddings(feature: Feature) -> Feature:
    """Leaves out a table, which would outnumber its kernel rows and not compare with a number's."""
    parts = (replace(part, table=None) if part.kernel_block else part for part in feature.parts)
    return replace(feature, parts=tuple(parts))


def _mean(blocks: Sequence[Statistics]) -> float:
    return sum((block.mean_abs or 0.0) * block.count for block in blocks) / sum(b.count for b in blocks)
