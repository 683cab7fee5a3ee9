"""Whether the tab has anything to show. TensorBoard waits for the answer on every page load."""

import time
from collections.abc import Sequence
from contextlib import suppress

from tb_featimp.checkpoints.discovery import has_checkpoints
from tb_featimp.errors import FeatimpError
from tb_featimp.files.folder import Folder
from tb_featimp.service.catalog import Root
from tb_featimp.service.jobs import Jobs

_PATIENCE_SECONDS = 0.02  # TensorBoard's list of tabs waits for this on every page load.
_SEARCH_SECONDS = 60  # Bounds the cost of a logdir that is somebody's whole home folder.


class Activity:
    """Searches in the background, starting with TensorBoard. Once a checkpoint is seen, the tab stays."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._roots, self._searches, self._found = roots, Jobs(workers=1, capacity=1), False
        self.has_checkpoints()

    def has_checkpoints(self) -> bool:
        if not self._found:
            self._searches.ensure("search", time.monotonic(), self._search).done.wait(_PATIENCE_SECONDS)
        return self._found

    def _search(self) -> None:
        for root in self._roots:
            # A folder too large to search in time gets the benefit of the doubt.
            with suppress(FeatimpError):  # The logdir may not exist yet.
                self._found = (
                    self._found or has_checkpoints(Folder(root.location), _SEARCH_SECONDS) is not False
                )
