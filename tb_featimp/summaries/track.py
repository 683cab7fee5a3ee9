"""Where one tag's values lie in a run's event files."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tb_featimp.summaries.records import Record


@dataclass(frozen=True)
class Restart:
    """Training went back to an earlier step."""

    step: int
    """The first step logged afterwards."""
    reached: int
    """The last step logged before."""
    wall_time: float


@dataclass(frozen=True)
class ValueAddress:
    """Where one logged value lies."""

    step: int
    file: int
    record: Record
    position: int
    """Of the value, in the event's summary."""


@dataclass(frozen=True)
class PackedTrack:
    """A track as it is cached."""

    plugin_content: bytes
    restarts: list[Restart]
    columns: bytes
    """Steps and the four numbers of the addresses, each as differences, which compress to next to nothing."""


class Track:
    """Keeps a tag's values in step order: after a restart newer values replace those they overtake."""

    def __init__(self, plugin_content: bytes) -> None:
        self.plugin_content = plugin_content
        self.restarts: list[Restart] = []
        self.steps = array("q")
        # Four numbers per value, packed: a long run has millions.
        self._addresses = array("q")

    def packed(self) -> PackedTrack:
        columns = np.vstack([self.steps, np.reshape(self._addresses, (-1, 4)).T])
        return PackedTrack(
            self.plugin_content, self.restarts, np.diff(columns, prepend=0).astype("<i8").tobytes()
        )

    @classmethod
    def unpacked(cls, packed: PackedTrack) -> "Track":
        track, columns = (
            cls(packed.plugin_content),
            np.frombuffer(packed.columns, "<i8").reshape(5, -1).cumsum(1),
        )
        track.restarts = packed.restarts
        track.steps.frombytes(columns[0].tobytes())
        track._addresses.frombytes(columns[1:].T.tobytes())
        return track

    def add(self, step: int, wall_time: float, file: int, record: Record, position: int) -> None:
        if self.steps and (step < self.steps[-1] or (step == self.steps[-1] and file != self._addresses[-4])):
            if step < self.steps[-1]:
                self.restarts.append(Restart(step, self.steps[-1], wall_time))
            kept = bisect_left(self.steps, step)
            del self.steps[kept:], self._addresses[4 * kept :]
        self.steps.append(step)
        self._addresses.extend((file, record.offset, record.length, position))

    @property
    def layers(self) -> int:
        """Counts the values that each step holds: Keras may log several layers under one tag."""
        per_step = Counter(self.steps[:1000]).values()
        return Counter(per_step).most_common(1)[0][0]

    def spread_steps(self, limit: int) -> list[int]:
        """Returns the distinct steps, or `limit` of them that are spread evenly up to the newest."""
        steps = list(dict.fromkeys(self.steps))
        if len(steps) <= limit:
            return steps
        last = len(steps) - 1
        return [steps[last - k * last // max(limit - 1, 1)] for k in reversed(range(limit))]

    def addresses(self, steps: Iterable[int], layer: int | None = None) -> list[ValueAddress]:
        """Returns one layer, or else the last, of each of these steps that has it."""
        spans = (range(bisect_left(self.steps, step), bisect_right(self.steps, step)) for step in steps)
        chosen = slice(-1, None) if layer is None else slice(layer, layer + 1)
        return [self._address(i) for span in spans for i in span[chosen]]

    def _address(self, i: int) -> ValueAddress:
        file, offset, length, position = self._addresses[4 * i : 4 * i + 4]
        return ValueAddress(self.steps[i], file, Record(offset, length), position)
