"""Where each tag's values lie in a run's event files. The index is cached, so a file is read only once."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

import msgspec
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import event_pb2

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.summaries.records import Record, locate_records, read_record
from tb_featimp.summaries.track import PackedTrack, Track
from tb_featimp.summaries.values import KINDS_BY_FIELD, KINDS_BY_PLUGIN, SeriesKind

_CACHE_VERSION = 1
_LARGE_RECORD = 1 << 16  # Below this, parsing a record is cheaper than a look at whether it is a graph.
_WALL_TIME, _STEP, _GRAPH, _META_GRAPH = 0x09, 0x10, 0x22, 0x4A  # Keys of an Event's fields on the wire.
_MARK_BYTES = 64  # Take in a record's checksum and, if it is a small one, its wall time.
# Caching a whole index takes about as long as reading a hundredth of it, and never less than reading 64 kB.
_UNCACHED_SHARE, _UNCACHED_BYTES = 0.01, 1 << 16


class IndexCache(Protocol):
    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class _Indexed:
    """How much of one file is in the index."""

    info: FileInfo
    end: int
    mark: bytes
    """The bytes before `end`, which tell a file that grew from another in its place."""


@dataclass(frozen=True)
class _Packed:
    files: list[_Indexed]
    tracks: list[tuple[str, SeriesKind, PackedTrack]]
    kinds: dict[str, SeriesKind]
    graphs: list[tuple[int, Record]]
    last_wall_time: float


class EventIndex:
    """Follows a run's files as they grow. It is for one thread at a time."""

    def __init__(self, folder: Folder, cache: IndexCache | None) -> None:
        self.files: Sequence[FileInfo] = ()
        self.tracks: dict[tuple[str, SeriesKind], Track] = {}
        self.graphs: list[tuple[int, Record]] = []
        self.damage: dict[str, str] = {}
        self.last_wall_time = 0.0
        self._folder, self._cache = folder, cache
        self._indexed: list[_Indexed] = []
        self._kinds: dict[str, SeriesKind] = {}
        self._cached_bytes = 0

    def following(self, files: Sequence[FileInfo]) -> "EventIndex":
        """Returns this index with what the files gained, or a new one if they did more than grow."""
        if files == self.files:
            return self
        if not self._indexed:
            self._load(files)
        index = self if self._only_grew(files) else EventIndex(self._folder, self._cache)
        for number, info in enumerate(files):
            if number == len(index._indexed):
                index._indexed.append(_Indexed(info, 0, b""))
            if index._indexed[number].end < info.size:
                index._follow(number, info)
        index.files = files
        index._save()
        return index

    def _only_grew(self, files: Sequence[FileInfo]) -> bool:
        if [each.info.path for each in self._indexed] != [info.path for info in files[: len(self._indexed)]]:
            return False
        changed = [(old, new) for old, new in zip(self._indexed, files, strict=False) if old.info != new]
        try:
            return all(
                old.end <= new.size and self._mark(new.path, old.end) == old.mark for old, new in changed
            )
        except UnreadableError:
            return False

    def _mark(self, path: str, end: int) -> bytes:
        with self._folder.open(path) as file:
            return _mark_in(file, end)

    def _cache_name(self, files: Sequence[FileInfo]) -> str:
        return f"events {_CACHE_VERSION} {posixpath.join(self._folder.location, files[0].path)}"

    def _load(self, files: Sequence[FileInfo]) -> None:
        is_worth_asking = sum(info.size for info in files) > _UNCACHED_BYTES
        if self._cache and is_worth_asking and (content := self._cache.get(self._cache_name(files))):
            packed = msgspec.msgpack.decode(content, type=_Packed)
            self._indexed, self._kinds, self.graphs = packed.files, packed.kinds, packed.graphs
            self.tracks = {(tag, kind): Track.unpacked(track) for tag, kind, track in packed.tracks}
            self.last_wall_time, self._cached_bytes = packed.last_wall_time, sum(f.end for f in packed.files)

    def _save(self) -> None:
        read = sum(each.end for each in self._indexed)
        if self._cache and read - self._cached_bytes > max(_UNCACHED_SHARE * read, _UNCACHED_BYTES):
            tracks = [(tag, kind, track.packed()) for (tag, kind), track in self.tracks.items()]
            packed = _Packed(self._indexed, tracks, self._kinds, self.graphs, self.last_wall_time)
            self._cache.put(self._cache_name(self.files), msgspec.msgpack.encode(packed))
            self._cached_bytes = read

    def _follow(self, number: int, info: FileInfo) -> None:
        self.damage.pop(info.path, None)
        end, mark = self._indexed[number].end, b""
        try:
            with self._folder.open(info.path) as file:
                try:
                    for record in locate_records(file, end, info.size):
                        if record.length > _LARGE_RECORD and _holds_graph(file, record):
                            self.graphs.append((number, record))
                        else:
                            self._note(parse(event_pb2.Event, read_record(file, record)), number, record)
                        end = record.end
                finally:
                    mark = _mark_in(file, end)
        except UnreadableError as error:
            self.damage[info.path] = (
                f"{error} The summaries before it are shown; copy the file again for the rest."
            )
        self._indexed[number] = _Indexed(info, end, mark)

    def _note(self, event: Any, number: int, record: Record) -> None:
        self.last_wall_time = event.wall_time
        if event.WhichOneof("what") in ("graph_def", "meta_graph_def"):
            self.graphs.append((number, record))
        for position, value in enumerate(event.summary.value):
            plugin = value.metadata.plugin_data
            kind = KINDS_BY_FIELD.get(value.WhichOneof("value")) or KINDS_BY_PLUGIN.get(plugin.plugin_name)
            # TensorFlow 1 names the plugin on a tag's first value alone.
            if kind is None and (plugin.plugin_name or (kind := self._kinds.get(value.tag)) is None):
                continue
            self._kinds[value.tag] = kind
            if (value.tag, kind) not in self.tracks:
                self.tracks[value.tag, kind] = Track(plugin.content)
            self.tracks[value.tag, kind].add(event.step, event.wall_time, number, record, position)


def _mark_in(file: BinaryIO, end: int) -> bytes:
    start = max(end - _MARK_BYTES, 0)
    file.seek(start)
    return file.read(end - start)


def _holds_graph(file: BinaryIO, record: Record) -> bool:
    """Tells from the first bytes, since a graph with a table inside may take hundreds of megabytes."""
    file.seek(record.offset)
    head = file.read(24).ljust(24, b"\0")
    at = 9 if head[0] == _WALL_TIME else 0
    if head[at] == _STEP:
        at = next((i for i in range(at + 1, at + 11) if head[i] < 0x80), at) + 1
    return head[at] in (_GRAPH, _META_GRAPH)


def parse(message_type: Any, payload: bytes) -> Any:
    try:
        return message_type.FromString(payload)
    except DecodeError as error:
        raise UnreadableError(f"A record is not a valid {message_type.__name__}.") from error
