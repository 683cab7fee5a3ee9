"""Reads the saved JSON of `report` or `measure`, of this release or an earlier one, as a side to compare."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tb_featimp.diagnostics.comparison.changes import Ranked
from tb_featimp.errors import UsageError
from tb_featimp.results.comparison import ComparedSide
from tb_featimp.results.importance import Direction, Finding, Method, Score, Trust
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.report import StepUnit
from tb_featimp.service.queries.sides import MEASURED, measured_scores


@dataclass(frozen=True)
class _Scored:
    """What is needed of a `FeatureReport` or a `GroupReport`, so that their other keys are free to grow."""

    name: str
    importance: float | None
    error: float | None
    basis: str
    trust: Trust
    per_output: tuple[float | None, ...] | None = None
    members: tuple[str, ...] = ()
    direction: Direction | None = None
    directions: tuple[Direction | None, ...] | None = None


@dataclass(frozen=True)
class _Model:
    """The same of a `ModelReport`."""

    name: str
    checkpoint: str
    steps: tuple[int, ...]
    step_unit: StepUnit
    method: Method
    trust: Trust
    outputs: tuple[str, ...]
    findings: tuple[Finding, ...]
    features: tuple[_Scored, ...]
    groups: tuple[_Scored, ...] = ()
    step: int | None = None


def is_saved(path: str) -> bool:
    """Says whether the path names a saved result. Keras's `.weights.json` is a checkpoint."""
    name = path.lower()
    return name.endswith(".json") and not name.endswith(".weights.json") and not os.path.isdir(path)


def read_saved(path: str) -> dict[str, Ranked]:
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(
            f"{path} cannot be read: {error.strerror}. A saved result is a local file."
        ) from error
    return decode_saved(content, path)


def decode_saved(content: bytes, name: str) -> dict[str, Ranked]:
    """Returns the rankings by their model's name, the most recently written first."""
    try:
        saved = json.loads(content)  # Unlike msgspec, it takes the UTF-16 that PowerShell redirects into.
        if not isinstance(saved, dict) or "models" not in saved:
            return {"": _measured(msgspec.convert(saved, Measurement), name)}
        models = msgspec.convert(saved["models"], tuple[_Model, ...])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(
            f"{name} is not the JSON that `tb-featimp report` or `tb-featimp measure` prints: {error}."
        ) from error
    if not models:
        raise UsageError(f"{name} is a report of no model. Save it again from a logdir with checkpoints.")
    return {model.name: _estimated(model, name) for model in models}


def _estimated(model: _Model, name: str) -> Ranked:
    step = next(reversed(model.steps), None) if model.step is None else model.step
    side = ComparedSide(name, model.checkpoint, step, model.step_unit, model.method, model.trust, ())
    scores = [
        Score(
            *(each.name, each.importance, None, each.error, each.basis, each.trust),
            *(each.per_output, each.members, each.direction, each.directions),
        )
        for each in model.features + model.groups
    ]
    return Ranked(side, scores, model.outputs, model.findings)


def _measured(found: Measurement, name: str) -> Ranked:
    side = ComparedSide(name, found.checkpoint, found.step, "step", MEASURED, "high", ())
    return Ranked(side, measured_scores(found))
