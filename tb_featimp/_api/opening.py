"""Opens a logdir with the arguments that all public functions share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from tb_featimp.errors import UsageError
from tb_featimp.results.measurement import RowForm
from tb_featimp.service.options import DataOptions, Options

if TYPE_CHECKING:
    from tb_featimp.service.workspace import Workspace

Path: TypeAlias = str | os.PathLike[str]


def open_logdir(
    logdir: Path,
    features: Path | None,
    preprocessor: Path | Sequence[Path] | None,
    dataset: str | None,
    vocabularies: Path | None,
    data: DataOptions | None = None,
) -> "Workspace":
    from tb_featimp.service.catalog import Root
    from tb_featimp.service.workspace import Workspace

    paths = [None if path is None else os.fspath(path) for path in (features, vocabularies)]
    named = [preprocessor] if isinstance(preprocessor, str | os.PathLike) else preprocessor or ()
    options = Options(
        paths[0], dataset, paths[1], data=data, preprocessors=tuple(os.fspath(path) for path in named)
    )
    return Workspace([Root(os.fspath(logdir))], options)


def rows_of(data: object, label: str | None, form: RowForm | None) -> DataOptions | None:
    """Returns the options of a function whose rows are optional."""
    if data is None and (label or form):
        raise UsageError(f"{'label' if label else 'rows'} needs data to apply to. Give the rows as `data`.")
    return None if data is None else DataOptions(data, label, form=form)


def check_count(name: str, value: int | None) -> None:
    if value is not None and value < 0:
        raise UsageError(f"{name} must be 0 or more, not {value}.")
