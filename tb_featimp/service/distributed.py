"""Has a cluster do the scanning, so that indexing finds it done."""

from collections.abc import Callable
from contextlib import suppress

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.results.statistics import Block
from tb_featimp.service.indexer import CheckpointError
from tb_featimp.service.ledger import Ledger
from tb_featimp.service.views import Progress
from tb_featimp.service.workspace import Workspace


def scan_ahead(workspace: Workspace, scheduler: str, on_progress: Callable[[Progress], None]) -> None:
    from tb_featimp.service.cluster import scan_on_cluster

    jobs: list[tuple[Checkpoint, list[Block]]] = []
    for name in workspace.names:
        with suppress(UnreadableError):  # Its checkpoints are among the workspace's problems.
            jobs += workspace.using(name, lambda model: model.indexer.unscanned())
    if not jobs:
        return
    on_progress(Progress(0, len(jobs), "Scanning on the cluster"))
    for done, (checkpoint, outcome) in enumerate(scan_on_cluster(scheduler, jobs), 1):
        if isinstance(outcome, FeatimpError):
            workspace.reject(CheckpointError(checkpoint, outcome))
        else:
            Ledger(workspace.database).store_scan(checkpoint.fingerprint, outcome)
        on_progress(Progress(done, len(jobs), f"Scanned {checkpoint.path} on the cluster"))
