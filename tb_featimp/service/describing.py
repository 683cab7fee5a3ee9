"""Describes a series of checkpoints from its own files, its runs and the user's files."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.preparation import NearbyFiles, UserRows
from tb_featimp.data.preparation.labels import with_encoded_classes
from tb_featimp.data.preparation.mapped import prepare_mapped
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.importers.describe import describe
from tb_featimp.importers.preprocessors.contents import saved_in
from tb_featimp.importers.roles import explain_renamed
from tb_featimp.network.description import Description
from tb_featimp.service.catalog import Found
from tb_featimp.service.entries import reading
from tb_featimp.service.indexing.outlines import Described
from tb_featimp.service.options import NO_PREPROCESSOR
from tb_featimp.service.user_files import UserFiles
from tb_featimp.summaries.run import Run


def describe_series(
    newest: Checkpoint, series: Sequence[Checkpoint], runs: Sequence[Run], found: Found, files: UserFiles
) -> Described:
    """Returns the description with its digests. Whatever is put into it here becomes part of every key."""
    with reading(newest, files.vocabularies) as reader:
        described = partial(
            describe,
            reader,
            logged_graphs=partial(_logged, runs, Run.graphs),
            logged_configs=lambda: chain(_logged(runs, Run.keras_configs), _saved_config(series)),
            dataset=files.options.dataset,
        )
        beside, mapping = _beside(newest, reader, found, files), files.mapping()
        description = prepare_mapped(described, mapping, reader, beside, _rows(files))
        description = _held_against_data(with_encoded_classes(description, beside), reader, files)
        return Described.of(explain_renamed(description))


def _held_against_data(description: Description, reader: Reader, files: UserFiles) -> Description:
    if files.options.data:
        from tb_featimp.attribution.classes import with_labelled_classes
        from tb_featimp.attribution.measurement.confirmation import confirm

        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            description = confirm(description, reader, files.rows(), files.data.label, files.data.task)
            return with_labelled_classes(description, reader, files.rows(), files.data.label)
    return description


def _beside(checkpoint: Checkpoint, reader: Reader, found: Found, files: UserFiles) -> NearbyFiles:
    stated = files.preprocessors(checkpoint.folder)
    if NO_PREPROCESSOR in files.options.preprocessors:
        return NearbyFiles(stated=stated)
    own = saved_in(dict(reader.extras()), checkpoint.path)
    return NearbyFiles(
        (*own, *found.saved), posixpath.dirname(checkpoint.path), found.model_folders, stated, own
    )


def _rows(files: UserFiles) -> UserRows | None:
    if files.options.data:
        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            return UserRows(files.rows(), files.data.label, files.data.form)
    return None


def _logged(runs: Sequence[Run], records: Callable[[Run], Iterator[bytes]]) -> Iterator[bytes]:
    for run in reversed(runs):
        with suppress(UnreadableError):  # The run lists its own damage.
            yield from records(run)


def _saved_config(series: Sequence[Checkpoint]) -> Iterator[bytes]:
    """Yields the config of a whole model, where the series mixes those with files of weights alone."""
    for checkpoint in [c for c in series if c.format != series[-1].format][-1:]:
        with reading(checkpoint) as reader:
            yield from filter(None, [reader.record("keras_config")])
