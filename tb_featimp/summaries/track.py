"""Where one tag's values lie in a run's event files."""

from array import array
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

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
class Place:
    step: int
    file: int
    record: Record
    position: int
    """Of the value, in the event's summary."""


class Track:
    """Kept in step order: after a restart the newer values replace those that they overtake."""

    def __init__(self, plugin_content: bytes) -> None:
        self.plugin_content = plugin_content
        self.restarts: list[Restart] = []
        self.steps = array("q")
        # Four numbers per value, packed: a long run has millions.
        self._places = array("q")

    def add(self, step: int, wall_time: float, file: int, record: Record, position: int) -> None:
        if self.steps and (step < self.steps[-1] or (step == self.steps[-1] and file != self._places[-4])):
            if step < self.steps[-1]:
                self.restarts.append(Restart(step, self.steps[-1], wall_time))
            kept = bisect_left(self.steps, step)
            del self.steps[kept:], self._places[4 * kept :]
        self.steps.append(step)
        self._places.extend((file, record.offset, record.length, position))

    @property
    def layers(self) -> int:
        """How many values each step holds: Keras may log several layers under one tag."""
        per_step = Counter(self.steps[:1000]).values()
        return Counter(per_step).most_common(1)[0][0]

    def places(self, limit: int, layer: int | None = None) -> list[Place]:
        """At most `limit` steps, evenly spread, with the newest. Of each, one layer or the last value."""
        by_step: dict[int, int] = {}
        first_of_step = 0
        for i, step in enumerate(self.steps):
            if step != self.steps[first_of_step]:
                first_of_step = i
            if layer is None or i - first_of_step == layer:
                by_step[step] = i
        chosen = list(by_step.values())
        if len(chosen) > limit:
            last = len(chosen) - 1
            chosen = [chosen[last - k * last // max(limit - 1, 1)] for k in reversed(range(limit))]
        return [self._place(i) for i in chosen]

    def _place(self, i: int) -> Place:
        file, offset, length, position = self._places[4 * i : 4 * i + 4]
        return Place(self.steps[i], file, Record(offset, length), position)
