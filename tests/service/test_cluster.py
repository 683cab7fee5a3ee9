import os
import signal
import socket
import sys

import numpy as np
import pytest

from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.diagnostics.scan import scan_checkpoint, tasks
from tb_featimp.errors import UnreadableError, UsageError
from tb_featimp.files.folder import Folder
from tb_featimp.results.statistics import Block
from tb_featimp.service import cluster
from tb_featimp.service.cluster import scan_on_cluster

BLOCKS = [Block("table"), Block("table", (10, 30_000)), Block("table", (5, 9)), Block("bias")]


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """Three checkpoints, each with a table that is split over many tasks."""
    import tensorflow as tf

    monkeypatch.setattr(tasks, "SPAN_VALUES", 20_000)
    monkeypatch.setattr(cluster, "_BATCH_VALUES", 20_000)
    monkeypatch.setattr(cluster, "_BATCHES_AHEAD", 50)
    for step in 1, 2, 3:
        table = np.random.default_rng(step).normal(size=(100_000, 8)).astype("f4")
        tf.raw_ops.SaveV2(
            prefix=f"{tmp_path}/model.ckpt-{step}",
            tensor_names=["bias", "table"],
            shape_and_slices=["", ""],
            tensors=[table[0], table],
        )
    (series,) = Finder(Folder(str(tmp_path))).find().series
    return [(checkpoint, BLOCKS) for checkpoint in series.checkpoints]


@pytest.fixture
def workers():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as running:
        yield running


def locally(checkpoint, blocks):
    with open_checkpoint(checkpoint) as reader:
        return checkpoint, scan_checkpoint(reader, blocks)


@pytest.mark.slow
def test_results_equal_the_local_ones_though_a_worker_is_killed_midway(jobs, workers):
    victim, done = workers.workers[0].pid, []

    def progress(count):
        done.append(count)
        if len(done) == 5:
            os.kill(victim, signal.SIGKILL)

    assert list(scan_on_cluster(workers.scheduler_address, jobs, progress)) == [locally(*job) for job in jobs]
    assert sum(done) == 3 * 4 * (800_000 + 8)
    assert workers.workers[0].pid != victim


@pytest.mark.slow
def test_a_damaged_or_deleted_checkpoint_is_named_and_the_rest_are_scanned(jobs, workers, tmp_path):
    with open(tmp_path / "model.ckpt-1.data-00000-of-00001", "r+b") as file:
        file.seek(2_000_000)
        file.write(b"\1\2\3\4")
    (tmp_path / "model.ckpt-2.index").unlink()
    damaged, deleted, good = scan_on_cluster(workers.scheduler_address, jobs)
    assert isinstance(damaged[1], UnreadableError)
    assert "checksum" in str(damaged[1])
    assert isinstance(deleted[1], UnreadableError)
    assert good == locally(*jobs[2])


@pytest.mark.slow
def test_a_cluster_without_workers_is_given_up_on(jobs, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 1)
    idle = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with idle, pytest.raises(UsageError, match="with workers"):
        list(scan_on_cluster(idle.scheduler_address, jobs))


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(UsageError, match=f"No Dask scheduler answers at {address}"):
            list(scan_on_cluster(address, []))


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"tb-featimp\[dask\]"):
        list(scan_on_cluster("unused", []))
