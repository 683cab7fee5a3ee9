"""Recognises what a store of format 1 held, which kept a digest of each layout but not the layout itself."""

import hashlib
import os
from collections.abc import Iterable, Sequence

import msgspec

from tb_featimp.service.indexing.outlines import Layout
from tb_featimp.service.options import DataOptions, Options
from tb_featimp.store.schema import FORMAT_1
from tb_featimp.summaries.ours import LoggedPart

_RELEASE = "0.1.0"


def layout_behind(setting: str, names: Sequence[str], now: Layout, blocks: Iterable[str]) -> Layout:
    """Returns the layout of the features that had these names, given the names of the scanned blocks.

    It tries today's layout, and the plain matrix whose columns have one kernel row each. The digest tells
    whether either is right; if neither is, a feature is taken for today's of the same name.
    """
    single_rows: dict[str, list[int]] = {}
    for name in blocks:
        rows, _, kernel = name.partition("@")
        start, _, stop = rows.partition(":")
        if stop.isdecimal() and int(stop) == int(start) + 1:
            single_rows.setdefault(kernel, []).append(int(start))
    guesses = [[parts for _, parts in now]]
    guesses += [
        [[LoggedPart("numeric", k, (i, i + 1))] for i in sorted(rows)] for k, rows in single_rows.items()
    ]
    for guess in (guess for guess in guesses if len(guess) == len(names)):
        layout = list(zip(names, guess, strict=True))
        features = ((name, [(p.kind, p.kernel, p.rows, p.table) for p in parts]) for name, parts in layout)
        if setting == FORMAT_1 + _digest(*features):
            return layout
    by_name = dict(now)
    return [(name, by_name.get(name, ())) for name in names]


def measurement_name(options: Options, data: DataOptions) -> str:
    """Returns what format 1 called a measurement of these files, if none has been touched since."""
    files = tuple(map(_state, (options.features, data.rows, data.train_rows)))
    rows = _digest(files, data.label, data.task, data.loss, data.groups, data.repeats)
    return _digest(_RELEASE, rows, options.dataset, options.vocabularies)


def _state(source: object) -> object:
    if not isinstance(source, str | os.PathLike):
        return None
    path = os.path.abspath(os.path.expanduser(source))
    try:
        status = os.stat(path)
    except OSError:
        return path
    return path, status.st_size, status.st_mtime_ns


def _digest(*values: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(values), digest_size=12).hexdigest()
