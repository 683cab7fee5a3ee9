"""Where the history store lives."""

import os
from pathlib import Path

ENVIRONMENT_VARIABLE = "TB_FEATIMP_CACHE"


def store_path(folder: str | None = None) -> Path:
    """Returns the store's file. It is in the data folder and not a cache: history cannot be recomputed."""
    folder = folder or os.environ.get(ENVIRONMENT_VARIABLE)
    if not folder:
        from platformdirs import user_data_dir

        folder = user_data_dir("tb-featimp", appauthor=False)
    return Path(folder).expanduser() / "history.sqlite3"
