"""What stands in for the simulation where there is no network to run.

A feature's effect is how much its values vary, times how much the loss responds to them. The optimizer's
squared gradients show the second, up to a factor that all features share.
"""

import math
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.attribution.methods import spread
from tb_featimp.attribution.methods.base import DRAWN_ROWS, Estimate, Estimates, Subject, drawn_rows
from tb_featimp.checkpoints.blocks import BlockReader
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.inference import NO_USAGE
from tb_featimp.data.simulation.numeric import ASSUMED, ColumnMoments
from tb_featimp.network.description import Feature, Part
from tb_featimp.results.importance import Method
from tb_featimp.results.statistics import Block

FIRST_LAYER = Method(
    "simulation",
    "Effect on the first layer",
    "How far the first dense layer's units move when the feature is shuffled.",
    "It stands in for the effect on the output, which cannot be simulated here: only the order counts.",
)
_TABLES = Method(
    "simulation",
    "Spread of the tables",
    "How far each table's looked-up vectors lie apart.",
    FIRST_LAYER.caveat,
)


def estimate(subject: Subject, reason: str) -> Estimates:
    features, slots = subject.description.features, Slots(subject.description, subject.reader)
    parts = [part for feature in features for part in feature.parts]
    if parts and sum(_has_rows(subject, part) for part in parts) > len(parts) / 2:
        kernels = {Block(p.kernel, axis=p.axis) for p in parts if p.kernel and _has_rows(subject, p)}
        units = {kernel.variable: _unit_weights(subject, slots, kernel) for kernel in kernels}
        found = [_on_first_layer(subject, feature, units) for feature in features]
        stand_in = FIRST_LAYER
    else:
        found, stand_in = _by_tables(subject, slots), _TABLES
    note = f"{reason}, so the scores are not effects on the output."
    return Estimates(found, (note,) if features else (), stand_in=stand_in)


def _has_rows(subject: Subject, part: Part) -> bool:
    return part.kernel_block is not None and part.kernel in subject.reader.tensors


def _unit_weights(subject: Subject, slots: Slots, kernel: Block) -> Array:
    """Says how much each unit of a first layer counts; sums to 1."""
    units = BlockReader(subject.reader, kernel).width
    if squares := slots.squares(kernel.variable):
        gradients = np.maximum(
            BlockReader(subject.reader, replace(kernel, variable=squares.key)).probe() - squares.initial, 0
        )
        weights = gradients.sum(0, dtype=np.float64)
        if weights.sum() > 0:
            return np.asarray(weights / weights.sum())
    return np.full(units, 1 / max(units, 1))


def _on_first_layer(subject: Subject, feature: Feature, units: dict[str, Array]) -> Estimate:
    variance, bases = 0.0, []
    for part in feature.parts:
        if not (block := part.kernel_block) or block.variable not in units:
            continue
        own = BlockReader(subject.reader, block)
        if part.kind == "numeric":
            kernel = own.map().astype(np.float64)
            moments = subject.inputs.numbers.get(block) or [ColumnMoments(0, 1, ASSUMED)] * len(kernel)
            variances = np.square([each.deviation for each in moments]) @ np.square(kernel)
            bases += [each.basis.text for each in moments]
        elif drawn := drawn_rows(subject, part):
            vectors, weights = drawn
            if part.table not in (None, part.kernel):
                kernel = own.map().astype(np.float64)
                if len(kernel) != vectors.shape[1]:
                    continue
                vectors = vectors @ kernel
            variances = weights @ np.square(vectors)
            bases.append((subject.inputs.usage(part) or NO_USAGE).basis.text)
        else:
            continue
        variance += float(variances @ units[block.variable])
    if not bases:
        return Estimate(None, "its rows of the first kernel are not known")
    return Estimate(math.sqrt(2 * variance), "; ".join(dict.fromkeys(["effect on the first layer", *bases])))


def _by_tables(subject: Subject, slots: Slots) -> list[Estimate]:
    """Returns the spread of each table, weighed by its gradients where every table has them."""
    plain = list(spread.estimate(subject).features)
    scored = [i for i, found in enumerate(plain) if found.value is not None]
    features = subject.description.features
    weighed = {
        i: [_weighed_variance(subject, slots, part) for part in spread.table_parts(features[i])]
        for i in scored
    }
    totals = {i: sum(variances) for i, variances in weighed.items()}
    if not all(math.isfinite(total) for total in totals.values()) or not any(totals.values()):
        return plain
    # The shared factor is unknown, so the scores keep the sum of squares that the plain spreads have.
    factor = sum((plain[i].value or 0) ** 2 for i in scored) / sum(totals.values())
    for i, total in totals.items():
        plain[i] = replace(
            plain[i], value=math.sqrt(total * factor), basis=f"weighed by gradients; {plain[i].basis}"
        )
    return plain


def _weighed_variance(subject: Subject, slots: Slots, part: Part) -> float:
    """Returns a table's variance times its squared gradients, or NaN where the slot cannot tell."""
    squares, usage = slots.squares(part.table or ""), subject.inputs.usage(part)
    drawn = drawn_rows(subject, part)
    if not (squares and usage and drawn and part.table_block):
        return math.nan
    slot = BlockReader(subject.reader, replace(part.table_block, variable=squares.key))
    ids, weights = usage.draw(slot.rows, DRAWN_ROWS)
    gradients = np.maximum(slot.gather(ids, np.float64) - squares.initial, 0)
    # A row's slot is its frequency times the squared gradient of one lookup.
    per_lookup = (weights / usage.frequency_of(ids)) @ gradients
    return float(weights @ np.square(drawn[0]) @ per_lookup) if per_lookup.any() else math.nan
