"""The summary that training writes: one string tensor per step, holding versioned JSON."""

import os
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import msgspec

from tb_featimp.arrays import Array
from tb_featimp.errors import UnreadableError
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.report import PartKind, StepUnit
from tb_featimp.results.statistics import Block, Distribution
from tb_featimp.summaries import PLUGIN_NAME

VERSION = 1
"""Rises only when an older reader would misread the payload; readers skip fields that they do not know."""


@dataclass(frozen=True)
class LoggedPart:
    kind: PartKind
    kernel: str | None = None
    rows: tuple[int, int] | None = None
    table: str | None = None
    categories: int | None = None
    axis: int = 0


@dataclass(frozen=True)
class Logged:
    """`parts`, `shapes` and `weights` are empty where the model's layout was unknown."""

    measurement: Measurement
    step_unit: StepUnit
    """Epochs count from 0 in event files, as Keras's own do."""
    parts: Mapping[str, tuple[LoggedPart, ...]]
    shapes: Mapping[str, tuple[int, ...]]
    weights: Mapping[Block, Distribution]


class _Versioned(msgspec.Struct):
    version: int


class _Payload(_Versioned):
    step_unit: StepUnit
    measurement: Measurement
    parts: dict[str, tuple[LoggedPart, ...]]
    shapes: dict[str, tuple[int, ...]]
    weights: list[tuple[Block, Distribution]]


def decode(plugin_content: bytes, value: Array) -> Logged:
    try:
        # TensorBoard keeps only the first step's metadata, so each step repeats its version.
        _check_version(plugin_content)
        _check_version(value.item())
        payload = msgspec.json.decode(value.item(), type=_Payload)
    except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
        raise UnreadableError(f"A feature importance summary is damaged: {error}.") from error
    return Logged(
        payload.measurement, payload.step_unit, payload.parts, payload.shapes, dict(payload.weights)
    )


def write(log_dir: str, step: int, logged: Logged) -> None:
    """Writes into a run of its own, since TensorBoard follows only a folder's newest event file."""
    from fsspec.core import url_to_fs
    from tensorboard.compat.proto import event_pb2, summary_pb2, types_pb2
    from tensorboard.summary.writer.record_writer import RecordWriter

    event = event_pb2.Event(wall_time=time.time(), step=step)
    value = event.summary.value.add(tag=PLUGIN_NAME)
    value.metadata.data_class = summary_pb2.DATA_CLASS_TENSOR
    value.metadata.plugin_data.plugin_name = PLUGIN_NAME
    value.metadata.plugin_data.content = msgspec.json.encode(_Versioned(VERSION))
    value.tensor.dtype = types_pb2.DT_STRING
    value.tensor.string_val.append(_encode(logged))

    files, folder = url_to_fs(log_dir)
    folder = f"{folder}/{PLUGIN_NAME}"
    files.makedirs(folder, exist_ok=True)
    can_append = "file" in files.protocol
    path = f"{folder}/{_name_for_process(os.getpid()) if can_append else _new_name()}"
    is_new = not (can_append and files.exists(path))
    opening = [event_pb2.Event(wall_time=event.wall_time, file_version="brain.Event:2")] * is_new
    with files.open(path, "wb" if is_new else "ab") as file:
        for record in (*opening, event):
            RecordWriter(file).write(record.SerializeToString())


def _encode(logged: Logged) -> bytes:
    layout = dict(logged.parts), dict(logged.shapes), list(logged.weights.items())
    return msgspec.json.encode(_Payload(VERSION, logged.step_unit, logged.measurement, *layout))


def _check_version(content: bytes) -> None:
    version = msgspec.json.decode(content, type=_Versioned).version
    if version > VERSION:
        raise UnreadableError(
            f"A feature importance summary has format version {version}, but this release reads up to "
            f"version {VERSION}. Upgrade it: pip install -U tb-featimp"
        )


def _new_name() -> str:
    return f"events.out.tfevents.{time.time():.6f}.{socket.gethostname()}.{os.getpid()}"


@cache
def _name_for_process(_pid: int) -> str:
    return _new_name()
