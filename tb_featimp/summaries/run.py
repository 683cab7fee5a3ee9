"""One run's event files, indexed once and then followed as they grow."""

import posixpath
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import BinaryIO

from tensorboard.compat.proto import config_pb2, event_pb2, meta_graph_pb2

from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.results.problems import Problem
from tb_featimp.summaries.index import EventIndex, IndexCache, parse
from tb_featimp.summaries.records import read_record
from tb_featimp.summaries.track import Track, ValueAddress
from tb_featimp.summaries.values import Datum, SeriesKind, decode_value


class Run:
    """Reads nothing until it is asked, so a logdir of a thousand runs costs nothing up front."""

    def __init__(self, folder: Folder, cache: IndexCache | None = None) -> None:
        self.files: tuple[FileInfo, ...] = ()
        """Oldest first. Replace it, and the next question reads what was added."""
        self._folder = folder
        self._index = EventIndex(folder, cache)
        self._lock = threading.RLock()

    @property
    def locations(self) -> list[str]:
        """Lists the absolute paths of its files."""
        return [posixpath.join(self._folder.location, info.path) for info in self.files]

    @property
    def tracks(self) -> dict[tuple[str, SeriesKind], Track]:
        with self._lock:
            return dict(self._current().tracks)

    @property
    def last_wall_time(self) -> float:
        return self._current().last_wall_time

    @property
    def problems(self) -> list[Problem]:
        """Lists the damage found so far."""
        return [Problem(path, message) for path, message in self._index.damage.copy().items()]

    def read(self, tag: str, kind: SeriesKind, limit: int, layer: int | None = None) -> list[Datum]:
        with self._lock:
            steps = self._current().tracks[tag, kind].spread_steps(limit)
        return self.read_steps(tag, kind, steps, layer)

    def read_steps(self, tag: str, kind: SeriesKind, steps: Iterable[int], layer: int | None) -> list[Datum]:
        with self._lock:
            index = self._current()
            addresses = index.tracks[tag, kind].addresses(steps, layer)
        data = []
        for number, group in groupby(addresses, key=lambda address: address.file):
            with self._folder.open(index.files[number].path) as file:
                data += [_datum(file, address, kind) for address in group]
        return data

    def count_structures(self) -> int:
        """Counts the graphs and configs that were logged, each of which may describe a model anew."""
        logged = (
            track for (_, kind), track in self.tracks.items() if kind in ("keras_config", "traced_graph")
        )
        return len(self._current().graphs) + sum(len(track.steps) for track in logged)

    def keras_configs(self) -> Iterator[bytes]:
        return self._newest_strings("keras_config")

    def graphs(self) -> Iterator[bytes]:
        """Yields serialized GraphDefs, newest first."""
        index = self._current()
        for number, record in reversed(index.graphs):
            with self._folder.open(index.files[number].path) as file:
                event = parse(event_pb2.Event, read_record(file, record))
            yield event.graph_def or _graph_in(event.meta_graph_def)
        for trace in self._newest_strings("traced_graph"):
            for function in parse(config_pb2.RunMetadata, trace).function_graphs:
                yield function.pre_optimization_graph.SerializeToString()

    def _newest_strings(self, wanted: SeriesKind) -> Iterator[bytes]:
        for tag, kind in self.tracks:
            if kind == wanted:
                strings = self.read(tag, kind, 1)[0].value.ravel()
                yield from (text for text in strings if isinstance(text, bytes))

    def _current(self) -> EventIndex:
        with self._lock:
            self._index = self._index.following(self.files)
            return self._index


def _datum(file: BinaryIO, address: ValueAddress, kind: SeriesKind) -> Datum:
    event = parse(event_pb2.Event, read_record(file, address.record))
    value = decode_value(event.summary.value[address.position], kind)
    media = value.ravel() if kind in ("image", "audio") and value.dtype == object else ()
    return Datum(address.step, value, tuple(partial(bytes, encoded) for encoded in media))


def _graph_in(meta_graph: bytes) -> bytes:
    return bytes(parse(meta_graph_pb2.MetaGraphDef, meta_graph).graph_def.SerializeToString())
