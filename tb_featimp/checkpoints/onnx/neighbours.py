"""Finds the ONNX files that may hold the graph of other checkpoints: recordings, and exports."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.errors import UnreadableError
from tb_featimp.results.problems import Problem

_MOST_TRIED = 4  # Each is opened whenever the model is described.
_FORMATS_WITHOUT_GRAPH = ("pytorch", "safetensors")
_TOO_LARGE = (
    "This recording leaves the weights out, since they are large. Save a checkpoint in its folder or below."
)


def with_graphs(series: Sequence[Series], problems: list[Problem]) -> list[Series]:
    """Gives each series its likely graphs. A recording stays a model only while no checkpoint fits it."""
    recorded = [one.checkpoints[-1] for one in series if is_recording(one.checkpoints[-1])]
    others = [one for one in series if one.checkpoints[-1] not in recorded]
    exports = [one.checkpoints[-1] for one in others if one.checkpoints[-1].format == "onnx"]
    found, fitted = [], set()
    for one in others:
        newest = one.checkpoints[-1]
        above = [each for each in recorded if newest.path.startswith(posixpath.join(_folder(each), ""))]
        fitting = {each for each in above if _fits(each, newest)}
        above.sort(key=lambda each: (each not in fitting, -len(_folder(each)), -each.modified))
        near = [
            each for each in exports if newest.format in _FORMATS_WITHOUT_GRAPH and _is_near(each, newest)
        ]
        near.sort(key=lambda each: (_folder(each) != _folder(newest), -each.modified))
        if graphs := (*above[:1], *near[:_MOST_TRIED]):
            one = replace(one, checkpoints=tuple(replace(c, graphs=graphs) for c in one.checkpoints))
        found.append(one)
        fitted |= fitting
    for one in series:
        if (recording := one.checkpoints[-1]) in recorded and recording not in fitted:
            header, has_weights = _contents(recording)
            found += [one] if has_weights else []
            problems += [Problem(recording.path, _TOO_LARGE)] if header and header.is_too_large else []
    return sorted(found, key=lambda one: one.name)


def is_recording(checkpoint: Checkpoint) -> bool:
    return checkpoint.format == "onnx" and bool(recordings.FILE_NAME.fullmatch(checkpoint.path))


@lru_cache(256)
def _contents(recording: Checkpoint) -> tuple[recordings.Header | None, bool]:
    """Returns a recording's header, and whether it holds weights."""
    try:
        with open_checkpoint(recording) as reader:
            model = messages.parse(messages.Model, reader.record("onnx_model") or b"", recording.path)
            return recordings.header_of(model, recording.path), bool(reader.tensors)
    except UnreadableError:  # It has just been rewritten, so it is looked at again.
        return None, False


@lru_cache(4096)
def _fits(recording: Checkpoint, checkpoint: Checkpoint) -> bool:
    header = _contents(recording)[0]
    try:
        with open_checkpoint(checkpoint) as reader:
            shapes = {key: info.shape for key, info in reader.tensors.items()}
            return bool(header and recordings.fitted_keys(header, shapes, list(reader.structural_keys())))
    except UnreadableError:
        return False


def _is_near(export: Checkpoint, checkpoint: Checkpoint) -> bool:
    """An export from another run's folder may be of another model with the same weights' names."""
    own, other = _folder(export), _folder(checkpoint)
    is_named_for_it = "onnx" in posixpath.basename(own).lower() or "export" in posixpath.basename(own).lower()
    home = posixpath.dirname(own) if is_named_for_it else own
    return own == other or home in (other, posixpath.dirname(other))


def _folder(checkpoint: Checkpoint) -> str:
    return posixpath.dirname(checkpoint.path)
