"""Shorthands for going through the product's own discovery and readers."""

from itertools import pairwise

import numpy as np

from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.files.folder import Folder


def as_path(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return str(path)


def find(logdir):
    return Finder(Folder(str(logdir))).find()


def steps(logdir):
    return {
        series.name: [checkpoint.step for checkpoint in series.checkpoints] for series in find(logdir).series
    }


def only_checkpoint(logdir):
    found = find(logdir)
    assert found.problems == (), found.problems
    (series,) = found.series
    (checkpoint,) = series.checkpoints
    return checkpoint


def open_only(logdir, **options):
    return open_checkpoint(only_checkpoint(logdir), **options)


def only_problem(logdir):
    (problem,) = find(logdir).problems
    return problem


def streamed(reader, key, cuts=()):
    """The tensor as a matrix, streamed in separate ranges from last to first and then verified."""
    info, chunks, receipts = reader.tensors[key], {}, []
    edges = [0, *sorted(cuts), info.rows]
    for start, stop in reversed(list(pairwise(edges))):
        receipts += reader.stream(key, start, stop, lambda first, chunk: chunks.update({first: chunk.copy()}))
    reader.verify(key, receipts)
    return (
        np.concatenate([chunks[first] for first in sorted(chunks)])
        if chunks
        else np.empty((info.rows, info.width))
    )


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert (
        actual.tolist() == expected.tolist()
        if actual.dtype == object
        else actual.tobytes() == expected.tobytes()
    )
