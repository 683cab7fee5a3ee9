"""Opens a logdir with the arguments that all public functions share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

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
