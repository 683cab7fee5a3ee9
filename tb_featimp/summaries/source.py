"""The one interface to a logdir's summaries."""

from collections.abc import Iterable, Mapping

from tb_featimp.summaries.provider import Provider
from tb_featimp.summaries.run import Run
from tb_featimp.summaries.values import Datum, SeriesKind

# As many as a chart has room for; TensorBoard's own limits are of the same order.
_MOST_POINTS: dict[SeriesKind, int] = {"scalar": 1000, "histogram": 200, "importance": 1000, "text": 100}
_MOST_MEDIA_POINTS = 10  # Images and audio are large, and are read one step at a time when they are shown.


class Summaries:
    """Reads through TensorBoard's data provider where there is one, else from the files.

    The files always say which tags exist, because a provider keeps one kind per tag, hides restarts, and
    drops all but one of the layers that share a tag. Those series are read from the files too.
    """

    def __init__(self, runs: Mapping[str, Run], provider: Provider | None = None) -> None:
        self.runs, self._provider = runs, provider

    def runs_with_importance(self, among: Iterable[str]) -> set[str]:
        """Returns those of the runs that our training callback wrote to."""
        if self._provider:
            return self._provider.runs_with("importance").intersection(among)
        return {name for name in among if any(kind == "importance" for _, kind in self.runs[name].tracks)}

    def read(self, run: str, tag: str, kind: SeriesKind, layer: int | None = None) -> list[Datum]:
        """Returns a series in step order, thinned evenly if it is long."""
        tracks, limit = self.runs[run].tracks, _MOST_POINTS.get(kind, _MOST_MEDIA_POINTS)
        track = tracks[tag, kind]
        has_tag_to_itself = layer is None and sum(name == tag for name, _ in tracks) == 1
        if self._provider and has_tag_to_itself and not track.restarts:
            data = list({datum.step: datum for datum in self._provider.read(run, tag, kind, limit)}.values())
            # Else the provider is still loading, or keeps too small a sample.
            if data and data[-1].step == track.steps[-1] and len(data) >= len(track.spread_steps(limit)):
                return data
        return self.runs[run].read(tag, kind, limit, layer)
