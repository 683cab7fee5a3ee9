"""Finds a vocabulary file that a graph or config names, within the folders that we may read."""

import re
from collections.abc import Sequence

from tb_featimp import limits
from tb_featimp.files.folder import Folder


def find_asset(path: str, places: Sequence[tuple[Folder, str]]) -> bytes | None:
    """Returns the content of a file that a model names, or None.

    The path is from the machine that trained, so the longest end of it found under a place wins.
    """
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".")][-limits.MAX_FOLDER_DEPTH :]
    for start in range(len(parts)):
        for folder, prefix in places:
            candidate = prefix + "/".join(parts[start:])
            if folder.stat(candidate):
                return folder.read_bytes(candidate, limits.MAX_CONFIG_BYTES)
    return None


def folders_above(path: str) -> list[str]:
    """Returns the prefixes of a path's folders, nearest first: "a/b/c" gives "a/b/", "a/" and ""."""
    return [path[: slash.end()] for slash in re.finditer("^|/", path)][::-1]
