"""Finds the ONNX files that may hold the graph of checkpoints in another format."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from tb_featimp.checkpoints.checkpoint import Checkpoint, Series

_MOST_TRIED = 4  # Each is opened whenever the model is described.
_FORMATS_WITHOUT_GRAPH = ("pytorch", "safetensors")


def with_graphs(series: Sequence[Series]) -> list[Series]:
    """Gives each series of state dicts the exports near it, the nearest and newest first."""
    exports = [one.checkpoints[-1] for one in series if one.checkpoints[-1].format == "onnx"]
    found = []
    for one in series:
        newest = one.checkpoints[-1]
        near = [export for export in exports if _is_near(export, newest)]
        if near and newest.format in _FORMATS_WITHOUT_GRAPH:
            near.sort(key=lambda export: (_folder(export) != _folder(newest), -export.modified))
            graphs = tuple(near[:_MOST_TRIED])
            one = replace(one, checkpoints=tuple(replace(c, graphs=graphs) for c in one.checkpoints))
        found.append(one)
    return found


def _is_near(export: Checkpoint, checkpoint: Checkpoint) -> bool:
    """An export from another run's folder may be of another model with the same weights' names."""
    own, other = _folder(export), _folder(checkpoint)
    is_named_for_it = "onnx" in posixpath.basename(own).lower() or "export" in posixpath.basename(own).lower()
    home = posixpath.dirname(own) if is_named_for_it else own
    return own == other or home in (other, posixpath.dirname(other))


def _folder(checkpoint: Checkpoint) -> str:
    return posixpath.dirname(checkpoint.path)
