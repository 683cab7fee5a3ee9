"""A folder that remembers what was asked of it, so that whatever was made from its files can be redone."""

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import FileInfo, Folder
from tb_featimp.files.source import Source


class TrackedFolder(Folder):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.opened: set[str] = set()
        self._found: dict[str, FileInfo | None] = {}

    def stat(self, path: str) -> FileInfo | None:
        info = super().stat(path)
        self._found.setdefault(path, info)
        return info

    def source(self, path: str) -> Source:
        self.opened.add(path)
        return super().source(path)

    def has_changed(self) -> bool:
        """Says whether any file that was looked for has come, gone or been written since."""
        try:
            return any(Folder.stat(self, path) != info for path, info in self._found.copy().items())
        except UnreadableError:
            return False  # The network is down, and the next look asks again.
