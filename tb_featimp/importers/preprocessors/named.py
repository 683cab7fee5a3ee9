"""Reads a preprocessor that the user names."""

import os
from collections.abc import Callable
from dataclasses import replace

from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.files.folder import Folder
from tb_featimp.importers.preprocessors.contents import Saved
from tb_featimp.importers.preprocessors.files import read_saved
from tb_featimp.phrases import listed


def read_named(name: str, logdir: Folder, on_open: Callable[[str], None]) -> tuple[Saved, ...]:
    """Returns what `FILE` holds, or with `FILE#KEY` that entry of it, or else raises `UsageError`."""
    path, key = name, ""
    if "#" in name and not _locate(name, logdir):
        path, _, key = name.rpartition("#")
    if not (place := _locate(path, logdir)):
        raise UsageError(f"The preprocessor {path} does not exist. Check the path.")
    on_open(os.path.join(place[0].location, place[1]))
    try:
        held = [saved for saved in read_saved(*place) if not saved.is_header]
    except UnreadableError as error:
        raise UsageError(f"The preprocessor {path} cannot be read. {error}") from error
    chosen = [saved for saved in held if not key or f"{saved.key}/".startswith(f"{key}/")]
    if usable := tuple(replace(saved, path=path) for saved in chosen if not saved.fault):
        return usable
    if chosen:
        raise UsageError(f"The preprocessor {name} cannot be used, because {chosen[0].fault}.")
    if held:
        raise UsageError(f"{path} has no entry {key!r}. It has {listed([saved.key for saved in held])}.")
    raise UsageError(
        f"{path} holds no fitted scikit-learn scaler, encoder, Pipeline or ColumnTransformer, and no list of "
        "column names. Save one with joblib.dump."
    )


def _locate(path: str, logdir: Folder) -> tuple[Folder, str] | None:
    """Looks from the working folder first, and then from the logdir."""
    local = os.path.realpath(os.path.expanduser(path))
    if os.path.isfile(local):
        return Folder(os.path.dirname(local)), os.path.basename(local)
    return (Folder(logdir.location), path) if logdir.stat(path) else None
