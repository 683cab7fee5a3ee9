"""Has a cluster do the scanning, so that indexing finds it done."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.results.statistics import Block
from tb_featimp.service.entries import CheckpointError, reading
from tb_featimp.service.indexing.topics import DISTRIBUTIONS, scan_key
from tb_featimp.service.indexing.weights import by_name
from tb_featimp.service.model import Model
from tb_featimp.service.views.replies import Progress
from tb_featimp.service.workspace import Workspace
from tb_featimp.store import results


def scan_ahead(
    workspace: Workspace, names: Iterable[str], scheduler: str, on_progress: Callable[[Progress], None]
) -> None:
    from tb_featimp.service.cluster import scan_on_cluster

    jobs: list[tuple[Checkpoint, list[Block]]] = []
    for name in names:
        with suppress(UnreadableError):  # Its checkpoints are among the workspace's problems.
            jobs += workspace.using(name, _unscanned)
    if not jobs:
        return
    on_progress(Progress(0, len(jobs), "Scanning on the cluster"))
    for done, (checkpoint, outcome) in enumerate(scan_on_cluster(scheduler, jobs), 1):
        if isinstance(outcome, FeatimpError):
            workspace.reject(CheckpointError(checkpoint, outcome))
        else:
            workspace.database.write(results.insertion(scan_key(checkpoint.fingerprint), by_name(outcome)))
        on_progress(Progress(done, len(jobs), f"Scanned {checkpoint.path} on the cluster"))


def _unscanned(model: Model) -> list[tuple[Checkpoint, list[Block]]]:
    jobs = []
    for entry in reversed(model.entries):
        if entry.checkpoint:
            stored = model.results.read(entry, DISTRIBUTIONS, scan_key(entry.fingerprint))
            with reading(entry.checkpoint) as reader:
                if missing := model.indexer.weights.unscanned(reader, stored):
                    jobs.append((entry.checkpoint, missing))
    return jobs
