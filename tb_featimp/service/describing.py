"""Describes a series of checkpoints from its own files, its runs and the user's files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.importers.describe import describe
from tb_featimp.network.description import Description
from tb_featimp.service.entries import reading
from tb_featimp.service.indexing.outlines import Described
from tb_featimp.service.user_files import UserFiles
from tb_featimp.summaries.run import Run


def describe_series(
    newest: Checkpoint, series: Sequence[Checkpoint], runs: Sequence[Run], files: UserFiles
) -> Described:
    """Returns the description with its digests. Whatever is put into it here becomes part of every key."""
    with reading(newest, files.vocabularies) as reader:
        description = describe(
            reader,
            logged_graphs=partial(_logged, runs, Run.graphs),
            logged_configs=lambda: chain(_logged(runs, Run.keras_configs), _saved_config(series)),
            mapping=files.mapping(),
            dataset=files.options.dataset,
        )
        return Described.of(_confirmed_by_data(_named_by_data(description, files), reader, files))


def _confirmed_by_data(description: Description, reader: Reader, files: UserFiles) -> Description:
    if files.options.data and description.assumed:
        from tb_featimp.attribution.measurement.confirmation import confirm

        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            return confirm(description, reader, files.rows(), files.data.label, files.data.task)
    return description


def _named_by_data(description: Description, files: UserFiles) -> Description:
    if files.options.data:
        from tb_featimp.data.binding.columns import name_columns

        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            return name_columns(description, files.rows(), files.data.label)
    return description


def _logged(runs: Sequence[Run], records: Callable[[Run], Iterator[bytes]]) -> Iterator[bytes]:
    for run in reversed(runs):
        with suppress(UnreadableError):  # The run lists its own damage.
            yield from records(run)


def _saved_config(series: Sequence[Checkpoint]) -> Iterator[bytes]:
    """Yields the config of a whole model, where the series mixes those with files of weights alone."""
    for checkpoint in [c for c in series if c.format != series[-1].format][-1:]:
        with reading(checkpoint) as reader:
            yield from filter(None, [reader.record("keras_config")])
