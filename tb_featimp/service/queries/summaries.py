"""Logged scalars, histograms, text, images and audio."""

import base64
import binascii
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import get_args

import msgspec
import numpy as np

from tb_featimp.arrays import finite_or_none
from tb_featimp.errors import UsageError
from tb_featimp.results.report import StepUnit, SummaryKind
from tb_featimp.service.axis import ForeignAxis, StepScale
from tb_featimp.service.model import Model
from tb_featimp.service.tags import TagMatcher
from tb_featimp.service.views.weights import SummaryPoint, SummarySeries, Tag
from tb_featimp.summaries.source import Summaries
from tb_featimp.summaries.track import Track
from tb_featimp.summaries.values import Datum, as_histogram

_LAYER_SUFFIX = re.compile(r" \(\d+ of \d+\)$")
_MEDIA_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "audio/wav",
}
_MOST_STEPS = 10_000  # A tag that has more is read at any of them, but the slider stops at this many.
_BlobKey = tuple[str, str, SummaryKind, int, int]


def shown_tracks(summaries: Summaries, run: str) -> Iterator[tuple[str, SummaryKind, Track]]:
    """Yields a run's tags of the kinds that people log, in the order of their first value."""
    for (tag, logged_kind), track in summaries.runs[run].tracks.items():
        yield from ((tag, kind, track) for kind in get_args(SummaryKind) if kind == logged_kind)


def model_tags(model: Model) -> tuple[Tag, ...]:
    matcher = TagMatcher(model.description)
    return tuple(
        Tag(run, name, kind, matcher.feature(tag) if name == tag else None, not axis.scale(tag, track).note)
        for run, axis in model.timeline.axes.items()
        for tag, kind, track in shown_tracks(model.summaries, run)
        for name in _names(tag, kind, track)
    )


def all_tags(summaries: Summaries, unit: StepUnit | None = None) -> tuple[Tag, ...]:
    return tuple(
        Tag(run, name, kind, None, not axis.scale(tag, track).note)
        for run in summaries.runs
        for axis in [_foreign_axis(summaries, run, unit)]
        for tag, kind, track in shown_tracks(summaries, run)
        for name in _names(tag, kind, track)
    )


def model_series(
    model: Model, run: str, name: str, kind: SummaryKind, step: float | None = None
) -> SummarySeries:
    """Returns a summary on the model's step axis."""
    tag, _, track = _resolve(model.summaries, run, name, kind)
    axis = model.timeline.axes.get(run)
    return _series(model.summaries, run, name, kind, axis.scale(tag, track) if axis else StepScale(), step)


def run_series(
    summaries: Summaries, run: str, name: str, kind: SummaryKind, unit: StepUnit | None, step: float | None
) -> SummarySeries:
    """Returns a summary in a unit, as far as its run alone tells how, or with none as it was logged."""
    tag, _, track = _resolve(summaries, run, name, kind)
    return _series(summaries, run, name, kind, _foreign_axis(summaries, run, unit).scale(tag, track), step)


def _foreign_axis(summaries: Summaries, run: str, unit: StepUnit | None) -> ForeignAxis:
    validation = summaries.runs.get(posixpath.join(posixpath.dirname(run), "validation"))
    return ForeignAxis(summaries.runs[run], unit, validation)


def _series(
    summaries: Summaries, run: str, name: str, kind: SummaryKind, scale: StepScale, step: float | None
) -> SummarySeries:
    tag, layer, track = _resolve(summaries, run, name, kind)
    if step is None:
        data, steps = summaries.read(run, tag, kind, layer), track.spread_steps(_MOST_STEPS)
    else:
        reached = bisect_right(track.steps, step, key=scale)
        steps = [track.steps[reached - 1]] if reached else []
        data = summaries.runs[run].read_steps(tag, kind, steps, layer)
    points = [_point(datum, scale(datum.step), (run, name, kind)) for datum in data]
    notes = [scale.note] if scale.note else []
    if layer is not None:
        notes.append(f"{crowded_note(tag, track)} They are told apart here by their order alone.")
    if kind == "histogram" and (blank := [point.step for point in points if point.histogram is None]):
        notes.append(
            f"The histogram is empty at {len(blank)} of {len(points)} steps, first at {blank[0]:g}. "
            "TensorFlow logs it so when the values hold a NaN or an infinity."
        )
        points = [point for point in points if point.histogram]
    restarts = tuple(scale(restart.step) for restart in track.restarts)
    return SummarySeries(tuple(points), restarts, tuple(notes), tuple(map(scale, steps)))


def crowded_note(tag: str, track: Track) -> str:
    return f"{track.layers} layers were logged under the one tag {tag}."


def blob(summaries: Summaries, key: str) -> tuple[bytes, str]:
    """Returns an image or a clip, and a media type under which a browser cannot run it."""
    try:
        run, name, kind, step, position = msgspec.json.decode(base64.urlsafe_b64decode(key), type=_BlobKey)
    except (msgspec.DecodeError, binascii.Error, ValueError) as error:
        raise UsageError("The key is not one that the summary route gave.") from error
    tag, layer, _ = _resolve(summaries, run, name, kind)
    for datum in summaries.runs[run].read_steps(tag, kind, [step], layer):
        if 0 <= position < len(datum.blobs):
            content = datum.blobs[position]()
            known = (media for magic, media in _MEDIA_TYPES.items() if content.startswith(magic))
            return content, next(known, "application/octet-stream")
    raise UsageError(f"{tag} no longer has a value at step {step}. Reload.")


def _names(tag: str, kind: SummaryKind, track: Track) -> list[str]:
    layers = track.layers if kind in ("histogram", "image") else 1
    return [tag] if layers == 1 else [f"{tag} ({n} of {layers})" for n in range(1, layers + 1)]


def _resolve(summaries: Summaries, run: str, name: str, kind: SummaryKind) -> tuple[str, int | None, Track]:
    """Returns the logged tag behind a name from `_names`, and which of its layers is meant."""
    tracks = summaries.runs[run].tracks if run in summaries.runs else {}
    if (name, kind) in tracks:
        return name, None, tracks[name, kind]
    tag = _LAYER_SUFFIX.sub("", name)
    if (track := tracks.get((tag, kind))) and name in (names := _names(tag, kind, track)):
        return tag, names.index(name), track
    raise UsageError(f"The run {run!r} has no {kind} summary {name!r}.")


def _point(datum: Datum, step: float, identity: tuple[str, str, SummaryKind]) -> SummaryPoint:
    kind = identity[2]
    if kind == "scalar":
        is_number = datum.value.size == 1 and datum.value.dtype.kind in "fiu"
        return SummaryPoint(
            step, datum.step, scalar=finite_or_none(datum.value.item()) if is_number else None
        )
    if kind == "histogram":
        return SummaryPoint(step, datum.step, histogram=as_histogram(datum.value))
    if kind == "text":
        return SummaryPoint(step, datum.step, html=_sanitised_markdown(datum))
    keys = (msgspec.json.encode((*identity, datum.step, position)) for position in range(len(datum.blobs)))
    return SummaryPoint(step, datum.step, blobs=tuple(base64.urlsafe_b64encode(key).decode() for key in keys))


def _sanitised_markdown(datum: Datum) -> str:
    from tensorboard.plugins.text.text_plugin import text_array_to_html

    texts = [
        t.decode(errors="replace") if isinstance(t, bytes) else str(t) for t in datum.value.ravel().tolist()
    ]
    return str(text_array_to_html(np.array(texts, object).reshape(datum.value.shape), enable_markdown=True))
