"""Looking into the history store, and pruning it."""

from contextlib import closing
from dataclasses import dataclass

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.service.history.moves import is_gone_for_good
from tb_featimp.store.database import Database
from tb_featimp.store.history import StoredModel, all_trainings, holdings, prune, remembered
from tb_featimp.store.location import store_path
from tb_featimp.store.schema import FORMAT_VERSION


@dataclass(frozen=True)
class StoreReport:
    path: str
    format_version: int
    bytes: int
    models: tuple[StoredModel, ...]
    forgotten: tuple[str, ...]


def tend_store(cache: str | None, *, prune_missing: bool, forget: str | None) -> StoreReport:
    path = store_path(cache)
    with closing(Database(path)) as database:
        under = Folder(forget).location.rstrip("/") + "/" if forget else None
        trainings, before = all_trainings(database), holdings(database)
        unwanted = [each for each in trainings if under and each.location.startswith(under)]
        others = (each for each in trainings if prune_missing and each not in unwanted)
        missing = [each for each in others if is_gone_for_good(each, remembered(database, each))]
        if prune_missing or forget:
            prune(database, missing, unwanted)
        models = tuple(holdings(database)) if prune_missing or forget else tuple(before)
        forgotten = tuple(sorted({each.model for each in before} - {each.model for each in models}))
        if database.warning:
            raise UnreadableError(f"{path}: {database.warning}")
    return StoreReport(str(path), FORMAT_VERSION, path.stat().st_size, models, forgotten)
