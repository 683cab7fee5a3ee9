"""The part of a recording that says which checkpoints it fits.

A recording is an ONNX file whose weights are inputs of its graph, with two entries of ours in its metadata.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec

from tb_featimp.checkpoints.damage import parsing
from tb_featimp.checkpoints.fingerprints import digest
from tb_featimp.checkpoints.onnx.keys import Shapes, match_keys
from tb_featimp.errors import UnreadableError
from tb_featimp.phrases import listed

T = TypeVar("T")

VERSION = 1
HEADER_KEY = "tb_featimp.recording"
FILE_NAME = re.compile(r"(.*/)?recording\.[0-9a-f]{8}\.onnx", re.DOTALL)


class RecordedWeight(msgspec.Struct, frozen=True, omit_defaults=True):
    shape: tuple[int, ...]
    dtype: str
    aliases: tuple[str, ...] = ()
    """What other kinds of file call it, and the other keys of a weight that is tied."""


class Header(msgspec.Struct, frozen=True):
    version: int
    weights: dict[str, RecordedWeight]
    """All of the model's, whether or not the graph uses them, under their keys in a checkpoint."""
    is_too_large: bool = False
    """True where the weights' values were left out for their size."""


class _RecordingVersion(msgspec.Struct):
    version: int


def file_name(header: Header) -> str:
    """Names a recording by its weights, so that recording a model again replaces it and no other."""
    return f"recording.{digest(sorted((name, w.shape) for name, w in header.weights.items()))[:8]}.onnx"


def entry_of(model: Any, key: str, kind: type[T], path: str) -> T | None:
    """Decodes an entry of a ModelProto's metadata."""
    value = next((entry.value for entry in model.metadata_props if entry.key == key), None)
    with parsing(path, msgspec.DecodeError, RecursionError):
        return None if value is None else msgspec.json.decode(value, type=kind)


def header_of(model: Any, path: str) -> Header | None:
    """Returns None for an ONNX file that is no recording."""
    versioned = entry_of(model, HEADER_KEY, _RecordingVersion, path)
    if versioned and versioned.version > VERSION:
        raise UnreadableError(
            f"{path} is a recording of version {versioned.version}, and this release reads up to {VERSION}. "
            "Upgrade tb-featimp."
        )
    return entry_of(model, HEADER_KEY, Header, path)


def fitted_keys(header: Header, shapes: Shapes, own: Collection[str]) -> dict[str, str]:
    """Returns the checkpoint's key for each recorded weight. `own` are its keys apart from any optimizer's.

    Raises `UnreadableError` unless it has every weight, and no matrix besides.
    """
    shapes = {key: shapes[key] for key in own}
    keys = match_keys({name: weight.shape for name, weight in header.weights.items()}, shapes)
    spare = {key: shape for key, shape in shapes.items() if key not in set(keys.values())}
    for name, weight in header.weights.items():
        alike = [key for key in _called(weight.aliases, spare) if spare[key] == weight.shape]
        if name not in keys and len(alike) == 1:
            keys[name] = alike[0]
        for key in alike:
            del spare[key]
    floats = [name for name, weight in header.weights.items() if "float" in weight.dtype]
    if lacking := [name for name in floats if name not in keys]:
        raise UnreadableError(f"the checkpoint lacks {listed(lacking, limit=3)}, or has it in another shape")
    if extra := [key for key, shape in spare.items() if len(shape) > 1]:
        raise UnreadableError(f"the recorded model lacks {listed(extra, limit=3)}")
    return keys


def _called(aliases: Collection[str], keys: Mapping[str, object]) -> list[str]:
    endings = tuple(f"{mark}{alias}" for alias in aliases for mark in "./")
    return [key for key in keys if f"/{key}".removesuffix(":0").endswith(endings)] if endings else []
