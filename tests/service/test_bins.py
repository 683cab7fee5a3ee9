"""Counting a block's values again between given edges."""

import threading

import numpy as np
import torch

from tb_featimp.results.statistics import Block
from tb_featimp.service import jobs
from tb_featimp.service.catalog import Root
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.options import Options
from tb_featimp.service.queries.bins import finer_histograms
from tb_featimp.service.workspace import Workspace

EDGES = tuple(np.linspace(-0.3, 0.3, 61).tolist())
TRAINED = 300


def _save(path):
    """Returns the tensors of a model whose table is too large to be kept whole, and is partly trained."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Embedding(40_000, 4), torch.nn.Linear(4, 50), torch.nn.ReLU(), torch.nn.Linear(50, 1)
    )
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.arange(TRAINED)).square().sum().backward()
    optimizer.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, path)
    return {key: tensor.double().numpy() for key, tensor in model.state_dict().items()}


def test_counts_match_numpy_wherever_the_values_are_at_hand(tmp_path, store_folder):
    saved = {step: _save(tmp_path / f"epoch_{step}.pt") for step in (1, 2)}
    with Workspace([Root(str(tmp_path))], Options()) as workspace:
        (name,) = workspace.names
        workspace.indexed(name, Goal())
        (tmp_path / "epoch_1.pt").unlink()
        workspace.refresh()
        model = workspace.indexed(name, Goal())
        kernel = model.description.features[0].parts[0].kernel_block
        for block, trained, rows, steps in [
            (Block("0.weight"), False, slice(None), [2]),
            (Block("0.weight"), True, slice(TRAINED), [2]),
            (kernel, False, slice(None), [1, 2]),
        ]:
            found = finer_histograms(model, block, trained, EDGES, None)
            assert [each.step for each in found] == steps
            for each in found:
                values, edges = saved[each.step][block.variable][rows], np.array(each.histogram.edges)
                assert set(EDGES) < set(edges)
                assert np.diff([(values < edge).sum() for edge in [*edges[:-1], np.inf]]).tolist() == list(
                    each.histogram.counts
                )
        assert [each.step for each in finer_histograms(model, kernel, False, EDGES, 1)] == [1]


def test_a_job_that_nobody_waits_for_stops_and_starts_anew_when_asked():
    def work():
        may_go_on.wait()
        jobs.stop_if_unwanted()
        return "counted"

    pool, may_go_on = jobs.Jobs(workers=1, capacity=4), threading.Event()
    job = pool.ensure("key", "same", work)
    job.asked_at -= 60
    may_go_on.set()
    job.done.wait()
    assert (job.value, job.error) == (None, None)

    job = pool.ensure("key", "same", work)
    job.done.wait()
    assert job.value == "counted"
