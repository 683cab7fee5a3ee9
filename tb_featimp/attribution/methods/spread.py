"""How far apart an embedding's vectors lie."""

import math

import numpy as np

from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject, drawn_rows
from tb_featimp.data.inference import NO_USAGE
from tb_featimp.network.description import Feature, Part
from tb_featimp.results.importance import Method

METHOD = Method(
    "spread",
    "Embedding spread",
    "The root mean square distance of a looked-up vector from the average one, by the rows' frequency.",
    "It ignores what later layers do with the vectors, and numeric columns have none.",
)


def estimate(subject: Subject) -> Estimates:
    return Estimates([_spread(subject, feature) for feature in subject.description.features])


def table_parts(feature: Feature) -> list[Part]:
    """Returns one part for each of the feature's tables."""
    return list(
        {part.table_block: part for part in feature.parts if part.kind != "numeric" and part.table}.values()
    )


def _spread(subject: Subject, feature: Feature) -> Estimate:
    parts = table_parts(feature)
    drawn = [found for part in parts if (found := drawn_rows(subject, part))]
    if not drawn:
        return Estimate(None, "it has no table")
    variance = sum(float(np.sum(weights @ np.square(vectors))) for vectors, weights in drawn)
    usages = [subject.inputs.usage(part) or NO_USAGE for part in parts]
    return Estimate(math.sqrt(variance), "; ".join(dict.fromkeys(usage.basis.text for usage in usages)))
