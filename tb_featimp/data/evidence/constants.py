"""Finds the numbers that never varied in training.

The gradient of a kernel's row is its input times the gradient of the biases. So the row of an input that is
always 0 gets none, and that of any other constant follows the biases exactly.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.data.evidence.layer import FirstLayer
from tb_featimp.data.evidence.row_changes import find_shrinkage, squared_norms
from tb_featimp.network.description import Feature
from tb_featimp.results.statistics import Block

_ROWS_AT_ONCE = 2048  # Bounds the memory for a very wide kernel and its slots.
_EXACT = 1e-5  # The rounding of float32 sums stays below this, and a column of years does not.
_TELLING = 1e-2  # Unless typical rows depart this far from the biases, following them shows nothing.
_MOVED = 0.01  # Of a row's norm. Checkpoints that are closer may have no rare value between them.


@dataclass(frozen=True)
class Constancy:
    """What training left in one kernel row about whether its input varied."""

    is_constant: bool
    evidence: str = ""


def constancy(layer: FirstLayer, rows: Array) -> list[Constancy | None]:
    """Judges the input of each row, with None where the files cannot tell."""
    if layer.slots.are_young:
        return [None] * len(rows)
    runs = np.array_split(rows, math.ceil(len(rows) / _ROWS_AT_ONCE))
    return [each for run in runs for each in _constancy(layer, run)]


def constant_features(
    features: Iterable[Feature],
    judged: Mapping[Block, Sequence[Constancy | None]],
    stated: Mapping[str, str],
    is_sample: bool,
) -> dict[str, str]:
    """Returns the evidence for each number that was constant.

    Where what is `stated` rests on a sample, which may lack a rare value, the kernel's rows overrule it.
    """
    found = {}
    for feature in features:
        if not feature.parts or any(part.kind != "numeric" for part in feature.parts):
            continue
        blocks = filter(None, (part.kernel_block for part in feature.parts))
        rows = [each for block in blocks for each in judged.get(block, ())]
        has_varied = any(each and not each.is_constant for each in rows)
        if feature.name in stated and not (is_sample and has_varied):
            found[feature.name] = stated[feature.name]
        elif rows and rows[0] and all(rows) and not has_varied:
            found[feature.name] = rows[0].evidence
    return found


def _constancy(layer: FirstLayer, rows: Array) -> list[Constancy | None]:
    # Other rows of the kernel show what a varying input leaves, where these are too few to.
    info = layer.readers[-1].tensors.get(layer.op.kernel)
    count, rows = len(rows), np.append(rows, np.arange(min(info.shape[layer.op.axis], 32) if info else 0))
    slot, squares = layer.slots.squares(layer.op.kernel), layer.squares(rows)
    moved, departures = _moved(layer, rows), _departures(layer, rows, squares)
    if slot and squares is not None and not slot.forgetful and not slot.initial:
        is_zero = np.asarray(~squares.any(axis=1))
        why_zero = f"{layer.state} shows that its weights never got a gradient, so it was always 0"
    else:
        is_zero = np.zeros(len(rows), bool) if moved is None else ~moved
        why_zero = "its weights learned nothing from the first checkpoint to the last, so it was always 0"

    def judge(i: int) -> Constancy | None:
        if is_zero[i]:
            return Constancy(True, why_zero)
        if departures is not None and departures[i] < _EXACT:
            return Constancy(True, "its weights were trained exactly as the biases were, as a constant's are")
        return None if departures is None and moved is None else Constancy(False)

    return [judge(i) for i in range(count)]


def _moved(layer: FirstLayer, rows: Array) -> Array | None:
    """Marks the rows that changed by more than weight decay, or returns None if the layer barely did."""
    if (ends := layer.first_and_last(rows)) is None or not np.isfinite(ends).all():
        return None
    before, after = ends
    # With few units, a trained row may keep its direction by chance, as a decaying one does.
    decay = find_shrinkage(before, after) if before.shape[1] > 3 else None
    change = squared_norms(after - before)
    if np.quantile(change, 0.75) <= _MOVED**2 * np.median(squared_norms(before)):
        return None
    # A row that a penalty holds at zero has met gradients all the same.
    return np.asarray(((decay.movement(before, after) if decay else change) > 0) | ~after.any(axis=1))


def _departures(layer: FirstLayer, rows: Array, squares: Array | None) -> Array | None:
    """Returns how far each row's training is from a multiple of the biases', as the sine of their angle."""
    if layer.normalizer is not None:
        return None
    pairs = [found] if (found := layer.momenta(rows)) else []
    if squares is not None and layer.bias_squares is not None:
        pairs.append((np.sqrt(squares)[None], np.sqrt(layer.bias_squares)[None]))
    elif not pairs and (found := layer.changes(rows)):
        pairs.append(found)
    # A bias that is added in a later step may be one value for all units.
    pairs = [
        (own, bias) for own, bias in pairs if own.shape[-1] == bias.shape[-1] and own.any() and bias.any()
    ]
    if not pairs:
        return None
    kernel, bias = (np.abs(np.concatenate(side)) for side in zip(*pairs, strict=True))
    kernel, bias = np.hstack(list(kernel)), bias.ravel()
    rest = kernel - np.outer(kernel @ bias / (bias @ bias), bias)
    sines = np.nan_to_num(np.sqrt(squared_norms(rest) / squared_norms(kernel)), nan=1.0)
    return sines if np.median(sines[kernel.any(axis=1)]) > _TELLING else None
