"""Ways to rank features from a checkpoint. Each is a module with a `METHOD` and an `estimate` function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tb_featimp.arrays import finite_or_none
from tb_featimp.attribution.methods import (
    garson,
    mean_abs_weight,
    movement,
    olden,
    simulation,
    spread,
    weight_norm,
)
from tb_featimp.attribution.methods.base import Estimate, Estimates, Subject
from tb_featimp.data.evidence.slots import BARELY_TRAINED_UPDATES, count_updates
from tb_featimp.errors import UsageError
from tb_featimp.network.description import Doubt
from tb_featimp.phrases import listed
from tb_featimp.results.importance import (
    Method,
    Ranking,
    Score,
    Trust,
    least_trust,
    overall_trust,
)
from tb_featimp.threads import one_blas_thread

__all__ = ["METHODS", "VERSION", "Subject", "rank"]

VERSION = 4
"""Raise it when any method's figures change, so that stored ones are computed again."""

_MODULES = (simulation, weight_norm, mean_abs_weight, spread, garson, olden, movement)
_ESTIMATORS: Mapping[str, Callable[[Subject], Estimates]] = {m.METHOD.name: m.estimate for m in _MODULES}
METHODS: Mapping[str, Method] = {module.METHOD.name: module.METHOD for module in _MODULES}
"""The default comes first."""

_NOT_FINITE = "the weights hold NaN or infinite values"


def rank(method: str, subject: Subject) -> Ranking:
    if method not in METHODS:
        raise UsageError(f"There is no method {method!r}. Choose one of: {', '.join(METHODS)}.")
    with np.errstate(all="ignore"), one_blas_thread():
        found = _ESTIMATORS[method](subject)
    doubts = [*_barely_trained(subject), *(subject.description.doubts if subject.description.network else ())]
    caps = [doubt.trust for doubt in doubts]
    total = sum(abs(each.value) for each in found.features if each.value and math.isfinite(each.value))
    scores = tuple(
        _score(feature.name, each, total, least_trust(each.trust, *caps))
        for feature, each in zip(subject.description.features, found.features, strict=True)
    )
    notes = [doubt.reason for doubt in doubts]
    if broken := sum(score.basis == _NOT_FINITE for score in scores):
        notes.append(
            f"{broken} of {len(scores)} features have no score because {_NOT_FINITE}. "
            "Try an earlier checkpoint."
        )
    groups = tuple(
        replace(
            _score(listed(members, str, limit=4), each, 0, least_trust(each.trust, *caps)), members=members
        )
        for members, each in found.groups.items()
    )
    notes += found.notes
    return Ranking(
        method,
        scores,
        overall_trust(score.trust for score in scores),
        tuple(notes),
        found.outputs,
        found.stand_in,
        groups,
        found.is_provisional,
    )


def _score(feature: str, found: Estimate, total: float, trust: Trust) -> Score:
    if found.value is None or not math.isfinite(found.value):
        return Score(feature, None, None, None, found.basis if found.value is None else _NOT_FINITE, "low")
    value = float(found.value)
    error = None if found.error is None else finite_or_none(found.error)
    per_output = None if found.per_output is None else tuple(map(finite_or_none, found.per_output))
    score = Score(
        feature, value, abs(value) / total if total else None, error, found.basis, trust, per_output
    )
    if len(found.directions) == 1:
        return replace(score, direction=found.directions[0])
    return replace(score, directions=found.directions) if per_output and any(found.directions) else score


def _barely_trained(subject: Subject) -> list[Doubt]:
    updates = count_updates(subject.description, subject.reader)
    if updates is None or updates >= BARELY_TRAINED_UPDATES:
        return []
    reason = (
        f"The model is barely trained ({updates} {'step' if updates == 1 else 'steps'}), "
        "so this ranking mostly reflects its random initial weights."
    )
    return [Doubt("low", reason)]
