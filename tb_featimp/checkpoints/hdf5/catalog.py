"""The contents of an HDF5 file, however they were found."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tb_featimp.errors import UnreadableError
from tb_featimp.files.source import Source

Attributes: TypeAlias = dict[str, str | list[str]]

_KERAS_GROUPS = frozenset({"vars", "layers", "model_weights", "_layer_checkpoint_dependencies"})
_KERAS_ATTRIBUTES = frozenset({"layer_names", "layer_names0", "model_config"})
_WEIGHT = re.compile(r"(?:^|[/\\])vars/|^model_weights/")
_GLANCE_BYTES = 1 << 20  # At each end, so that a large data file is never read through.


@dataclass(frozen=True)
class Dataset:
    shape: tuple[int, ...]
    dtype: str
    """A NumPy name, "bfloat16", "string" or "opaque"."""
    big_endian: bool
    data: Source
    """Its values, row after row."""


@dataclass(frozen=True)
class Hdf5Contents:
    datasets: Mapping[str, Dataset]
    attributes: Callable[[], Mapping[str, Attributes]]
    """Each group's text attributes; the root's path is ""."""
    strings: Callable[[str], list[bytes]]
    """The values of a dataset of strings."""


def looks_like_keras(members: Collection[str], attributes: Collection[str]) -> bool:
    """Judges by the root group alone, so that a large data file is never walked."""
    groups = {member.partition("\\")[0] for member in members}  # Keras 2 joined paths so on Windows.
    return bool(groups & _KERAS_GROUPS or _KERAS_ATTRIBUTES.intersection(attributes))


def holds_keras_weights(keys: Iterable[str], attributes: Collection[str]) -> bool:
    return any(map(_WEIGHT.search, keys)) or not _KERAS_ATTRIBUTES.isdisjoint(attributes)


def mentions_keras(source: Source) -> bool:
    """Returns whether either end of a file holds a name that Keras writes.

    For files that we cannot parse, this spares a process for each one that holds only data.
    """
    length = min(source.size, _GLANCE_BYTES)
    ends = source.read(0, length) + source.read(source.size - length, length)
    return any(name.encode() in ends for name in _KERAS_GROUPS | _KERAS_ATTRIBUTES)


def points_outside(name: str, key: str) -> UnreadableError:
    return UnreadableError(
        f"{key} in {name} refers to another file, which is never followed. Save the model again with Keras."
    )
