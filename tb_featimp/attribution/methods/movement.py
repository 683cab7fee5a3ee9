"""How far training moved a feature's weights."""

import math

from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject
from tb_featimp.network.description import Feature
from tb_featimp.results.importance import Method

METHOD = Method(
    "movement",
    "Weight movement",
    "The root mean square change of the feature's weights since the first checkpoint.",
    "Adaptive optimizers move the weights of noise as fast as any, and unused rows dilute a table.",
)


def estimate(subject: Subject) -> Estimates:
    return Estimates([_movement(subject, feature) for feature in subject.description.features])


def _movement(subject: Subject, feature: Feature) -> Estimate:
    if not subject.movement:
        return Estimate(None, "there is no earlier checkpoint to compare with")
    size = subject.description.size
    blocks = [
        block for block in subject.description.blocks(feature) if block in subject.movement and size(block)
    ]
    if not blocks:
        return Estimate(None, "no weights are known to be its own")
    changes = [subject.movement[block] for block in blocks]
    squares = [math.nan if change.rms is None else change.rms * change.rms for change in changes]
    total = sum(square * size(block) for square, block in zip(squares, blocks, strict=True))
    sampled = any(change.approximate for change in changes)
    basis = "a sample of its rows" if sampled else "its own weights"
    return Estimate(math.sqrt(total / sum(map(size, blocks))), basis)
