"""Looking into the history store, and pruning it."""

import os
from contextlib import closing
from dataclasses import dataclass

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.store.database import FORMAT_VERSION, Database
from tb_featimp.store.history import Holding, holdings, prune
from tb_featimp.store.location import store_path


@dataclass(frozen=True)
class StoreReport:
    path: str
    format_version: int
    bytes: int
    models: tuple[Holding, ...]
    forgotten: tuple[str, ...]


def tend_store(cache: str | None, *, prune_missing: bool, forget: str | None) -> StoreReport:
    path = store_path(cache)
    with closing(Database(path)) as database:
        under = Folder(forget).location.rstrip("/") + "/" if forget else None
        forgotten = tuple(
            holding.model
            for holding in holdings(database)
            if (under and holding.model.startswith(under)) or (prune_missing and _is_missing(holding.folder))
        )
        if prune_missing or forget:
            prune(database, forgotten)
        models = tuple(holdings(database))
        if database.warning:
            raise UnreadableError(f"{path}: {database.warning}")
    return StoreReport(str(path), FORMAT_VERSION, path.stat().st_size, models, forgotten)


def _is_missing(folder: str) -> bool:
    """A remote folder is never taken for missing: the network may merely be down."""
    return "://" not in folder and not os.path.isdir(folder)
