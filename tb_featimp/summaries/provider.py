"""Summaries as TensorBoard's data provider holds them."""

from functools import partial
from typing import Any

import numpy as np

from tb_featimp.summaries.values import PLUGINS, Datum, SeriesKind


class Provider:
    """Works over either of TensorBoard's loaders."""

    def __init__(self, data_provider: Any) -> None:
        from tensorboard.context import RequestContext

        self._provider, self._context = data_provider, RequestContext()

    def runs_with(self, kind: SeriesKind) -> set[str]:
        return set(self._provider.list_tensors(self._context, experiment_id="", plugin_name=PLUGINS[kind]))

    def read(self, run: str, tag: str, kind: SeriesKind, limit: int) -> list[Datum]:
        from tensorboard.data.provider import RunTagFilter

        def points(reader: Any) -> Any:
            found = reader(
                self._context,
                experiment_id="",
                plugin_name=PLUGINS[kind],
                downsample=limit,
                run_tag_filter=RunTagFilter(runs=[run], tags=[tag]),
            )
            return found.get(run, {}).get(tag, [])

        if kind == "scalar":
            return [Datum(p.step, np.array(p.value)) for p in points(self._provider.read_scalars)]
        if kind in ("image", "audio"):
            return [self._media(p, kind) for p in points(self._provider.read_blob_sequences)]
        return [Datum(p.step, np.asarray(p.numpy)) for p in points(self._provider.read_tensors)]

    def _media(self, point: Any, kind: SeriesKind) -> Datum:
        references = point.values[2:] if kind == "image" else point.values  # Width and height come first.
        blobs = (partial(self._provider.read_blob, self._context, blob_key=r.blob_key) for r in references)
        return Datum(point.step, np.empty(0), tuple(blobs))
