"""Finds the ONNX files that may hold the graph of other checkpoints: recordings, and exports."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from tb_featimp.checkpoints.checkpoint import Checkpoint, Series
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.grouping import SameWeights
from tb_featimp.checkpoints.onnx import messages, recordings
from tb_featimp.errors import UnreadableError
from tb_featimp.results.problems import Problem

_MOST_TRIED = 4  # Each is opened whenever the model is described.
_FORMATS_WITHOUT_GRAPH = ("pytorch", "safetensors")
_TOO_LARGE = (
    "This recording leaves the weights out, since they are large. Save a checkpoint in its folder or below."
)


def with_graphs(series: Sequence[Series], same_weights: SameWeights, problems: list[Problem]) -> list[Series]:
    """Gives each series its likely graphs, and drops those ONNX files that are then no model of their own."""
    onnx = [one for one in series if one.checkpoints[-1].format == "onnx"]
    recorded = [one.checkpoints[-1] for one in onnx if is_recording(one.checkpoints[-1])]
    exports = {one.checkpoints[-1]: one for one in onnx if one.checkpoints[-1] not in recorded}
    found, absorbed = [], set()
    for one in series:
        newest = one.checkpoints[-1]
        above = [] if newest in recorded else _recordings_above(newest, recorded)
        near = _exports_near(newest, exports)
        absorbed |= {each for each in above if _fits(each, newest)}
        absorbed |= {
            each
            for each in near
            if (len(exports[each].checkpoints), exports[each].signature) == (1, one.signature)
            if same_weights(each, newest)
        }
        if graphs := (*above[:1], *near):
            one = replace(one, checkpoints=tuple(replace(c, graphs=graphs) for c in one.checkpoints))
        found.append((newest, one))
    for recording in set(recorded) - absorbed:
        header, has_weights = _contents(recording)
        absorbed |= set() if has_weights else {recording}
        problems += [Problem(recording.path, _TOO_LARGE)] if header and header.is_too_large else []
    return [one for newest, one in found if newest not in absorbed]


def _recordings_above(checkpoint: Checkpoint, recorded: Iterable[Checkpoint]) -> list[Checkpoint]:
    """Lists first those that fit, and of those the nearest and newest."""
    above = (each for each in recorded if checkpoint.path.startswith(posixpath.join(_folder(each), "")))
    return sorted(above, key=lambda each: (not _fits(each, checkpoint), -len(_folder(each)), -each.modified))


def _exports_near(checkpoint: Checkpoint, exports: Iterable[Checkpoint]) -> list[Checkpoint]:
    if checkpoint.format not in _FORMATS_WITHOUT_GRAPH:
        return []
    near = (each for each in exports if _is_near(each, checkpoint))
    return sorted(near, key=lambda each: (_folder(each) != _folder(checkpoint), -each.modified))[:_MOST_TRIED]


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
    """Returns whether an export lies close enough to a checkpoint to be of its model.

    An export from another run's folder may be of another model with the same weights' names.
    """
    own, other = _folder(export), _folder(checkpoint)
    is_named_for_it = "onnx" in posixpath.basename(own).lower() or "export" in posixpath.basename(own).lower()
    home = posixpath.dirname(own) if is_named_for_it else own
    return own == other or home in (other, posixpath.dirname(other))


def _folder(checkpoint: Checkpoint) -> str:
    return posixpath.dirname(checkpoint.path)
