"""Scans checkpoints on an existing Dask cluster."""

from collections.abc import Callable, Iterator, Sequence

from tb_featimp.analysis.scan import scan_checkpoint
from tb_featimp.checkpoints.checkpoint import Checkpoint
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import FeatimpError
from tb_featimp.results.statistics import Block, Distribution


def scan_on_cluster(
    address: str,
    jobs: Sequence[tuple[Checkpoint, Sequence[Block]]],
    progress: Callable[[int], None] | None = None,
) -> Iterator[tuple[Checkpoint, dict[Block, Distribution] | FeatimpError]]:
    from distributed import Client

    with Client(address) as client:
        futures = [client.submit(_scan, *job) for job in jobs]
        for (checkpoint, _), future in zip(jobs, futures, strict=True):
            yield checkpoint, future.result()


def _scan(checkpoint: Checkpoint, blocks: Sequence[Block]) -> dict[Block, Distribution] | FeatimpError:
    try:
        with open_checkpoint(checkpoint) as reader:
            return scan_checkpoint(reader, blocks)
    except FeatimpError as error:
        return error
