"""One run's event files, indexed once and then followed as they grow."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError
from tensorboard.compat.proto import config_pb2, event_pb2, meta_graph_pb2

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.results.problems import Problem
from tb_featimp.summaries.records import Record, locate_records, read_record
from tb_featimp.summaries.track import Place, Track
from tb_featimp.summaries.values import KINDS_BY_FIELD, KINDS_BY_PLUGIN, Datum, Kind, decode_value

_LARGE_RECORD = 1 << 16
_WALL_TIME, _STEP, _GRAPH, _META_GRAPH = 0x09, 0x10, 0x22, 0x4A  # Keys of an Event's fields on the wire.


@dataclass
class _Index:
    files: list[FileInfo] = field(default_factory=list)
    read_to: dict[str, int] = field(default_factory=dict)
    tracks: dict[tuple[str, Kind], Track] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    graphs: list[tuple[int, Record]] = field(default_factory=list)
    damage: dict[str, str] = field(default_factory=dict)
    last_wall_time: float = 0.0


class Run:
    """Nothing is read until it is asked for, so a logdir of a thousand runs costs nothing up front."""

    def __init__(self, folder: Folder) -> None:
        self.files: tuple[FileInfo, ...] = ()
        """Oldest first. Replace it, and the next question reads what was added."""
        self._folder = folder
        self._index = _Index()
        self._lock = threading.RLock()

    @property
    def tracks(self) -> dict[tuple[str, Kind], Track]:
        with self._lock:
            return dict(self._current().tracks)

    @property
    def last_wall_time(self) -> float:
        return self._current().last_wall_time

    @property
    def problems(self) -> list[Problem]:
        """Damage found so far."""
        return [Problem(path, message) for path, message in self._index.damage.copy().items()]

    def read(self, tag: str, kind: Kind, limit: int, layer: int | None = None) -> list[Datum]:
        with self._lock:
            index = self._current()
            places = index.tracks[tag, kind].places(limit, layer)
        data = []
        for number, group in groupby(places, key=lambda place: place.file):
            with self._folder.open(index.files[number].path) as file:
                data += [_datum(file, place, kind) for place in group]
        return data

    def keras_configs(self) -> Iterator[bytes]:
        return self._newest_strings("keras_config")

    def graphs(self) -> Iterator[bytes]:
        """Serialized GraphDefs, newest first."""
        index = self._current()
        for number, record in reversed(index.graphs):
            with self._folder.open(index.files[number].path) as file:
                event = _parse(event_pb2.Event, read_record(file, record))
            yield event.graph_def or _graph_in(event.meta_graph_def)
        for trace in self._newest_strings("traced_graph"):
            for function in _parse(config_pb2.RunMetadata, trace).function_graphs:
                yield function.pre_optimization_graph.SerializeToString()

    def _newest_strings(self, wanted: Kind) -> Iterator[bytes]:
        for tag, kind in self.tracks:
            if kind == wanted:
                strings = self.read(tag, kind, 1)[0].value.ravel()
                yield from (text for text in strings if isinstance(text, bytes))

    def _current(self) -> _Index:
        with self._lock:
            files, known = self.files, self._index.files
            if not _only_grew(known, files):
                self._index, known = _Index(), []
            for number, info in enumerate(files):
                if number >= len(known) or info.size != known[number].size:
                    self._follow(number, info)
            self._index.files = list(files)
            return self._index

    def _follow(self, number: int, info: FileInfo) -> None:
        index = self._index
        index.damage.pop(info.path, None)
        try:
            with self._folder.open(info.path) as file:
                for record in locate_records(file, index.read_to.get(info.path, 0), info.size):
                    if record.length > _LARGE_RECORD and _holds_graph(file, record):
                        index.graphs.append((number, record))
                    else:
                        self._note(_parse(event_pb2.Event, read_record(file, record)), number, record)
                    index.read_to[info.path] = record.end
        except UnreadableError as error:
            index.damage[info.path] = (
                f"{error} The summaries before it are shown; copy the file again for the rest."
            )

    def _note(self, event: Any, number: int, record: Record) -> None:
        index = self._index
        index.last_wall_time = event.wall_time
        if event.WhichOneof("what") in ("graph_def", "meta_graph_def"):
            index.graphs.append((number, record))
        for position, value in enumerate(event.summary.value):
            plugin = value.metadata.plugin_data
            kind = KINDS_BY_FIELD.get(value.WhichOneof("value")) or KINDS_BY_PLUGIN.get(plugin.plugin_name)
            # TensorFlow 1 names the plugin on a tag's first value alone.
            if kind is None and (plugin.plugin_name or (kind := index.kinds.get(value.tag)) is None):
                continue
            index.kinds[value.tag] = kind
            if (value.tag, kind) not in index.tracks:
                index.tracks[value.tag, kind] = Track(plugin.content)
            index.tracks[value.tag, kind].add(event.step, event.wall_time, number, record, position)


def _only_grew(before: Sequence[FileInfo], now: Sequence[FileInfo]) -> bool:
    pairs = zip(before, now, strict=False)
    return len(now) >= len(before) and all(
        old.path == new.path and old.size <= new.size for old, new in pairs
    )


def _holds_graph(file: BinaryIO, record: Record) -> bool:
    """Told from the first bytes, since a graph with a table inside may take hundreds of megabytes."""
    file.seek(record.offset)
    head = file.read(24).ljust(24, b"\0")
    at = 9 if head[0] == _WALL_TIME else 0
    if head[at] == _STEP:
        at = next((i for i in range(at + 1, at + 11) if head[i] < 0x80), at) + 1
    return head[at] in (_GRAPH, _META_GRAPH)


def _datum(file: BinaryIO, place: Place, kind: Kind) -> Datum:
    event = _parse(event_pb2.Event, read_record(file, place.record))
    value = decode_value(event.summary.value[place.position], kind)
    media = value.ravel() if kind in ("image", "audio") and value.dtype == object else ()
    return Datum(place.step, value, tuple(partial(bytes, encoded) for encoded in media))


def _graph_in(meta_graph: bytes) -> bytes:
    return bytes(_parse(meta_graph_pb2.MetaGraphDef, meta_graph).graph_def.SerializeToString())


def _parse(message_type: Any, payload: bytes) -> Any:
    try:
        return message_type.FromString(payload)
    except DecodeError as error:
        raise UnreadableError(f"A record is not a valid {message_type.__name__}.") from error
