"""Small PyTorch models of ids and numbers, and what the product makes of their graphs."""

import warnings

import numpy as np
import torch
from torch import nn

from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.importers.describe import describe
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner
from tb_featimp.runtime.weights import CheckpointWeights
from tests.checkpoints.reading import find

SIZES = (5, 7)


def batch(count, seed=0):
    random = torch.Generator().manual_seed(seed)
    ids = torch.stack([torch.randint(size, (count,), generator=random) for size in SIZES], 1)
    return ids, torch.randn(count, 3, generator=random)


class Tabular(nn.Module):
    """Joins the numbers and then the tables, in reverse, and leaves the rest to `tail`."""

    def __init__(self, tail=None, **members):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, 4) for size in SIZES)
        self.first, self.norm, self.last = nn.Linear(11, 12), nn.BatchNorm1d(12), nn.Linear(12, 1)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)
        nn.init.normal_(self.norm.weight)
        nn.init.normal_(self.norm.bias)
        self.more, self.tail = nn.ModuleDict(members), tail or (lambda self, x: x.relu())
        self.eval()

    def forward(self, ids, numbers):
        words = [table(ids[:, i]) for i, table in enumerate(self.tables)]
        return self.last(self.tail(self, self.norm(self.first(torch.cat([numbers, *words[::-1]], 1)))))


def attending():
    def tail(self, x):
        tokens = x.view(-1, 3, 4)
        return self.more["attention"](tokens, tokens, tokens)[0].flatten(1)

    return Tabular(tail, attention=nn.MultiheadAttention(4, 2, batch_first=True))


def export(model, path, *, dynamo=False, rows=None, **options):
    """With `rows`, the graph takes only batches of that size."""
    names = ["ids", "numbers"]
    if rows is None and dynamo:
        options["dynamic_shapes"] = [{0: torch.export.Dim("batch")}] * 2
    elif rows is None:
        options["dynamic_axes"] = {name: {0: "batch"} for name in names}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model, batch(rows or 4), path, input_names=names, dynamo=dynamo, verbose=False, **options
        )


def traced(logdir, inputs=None, ending="", **options):
    """Returns the description of the model whose path ends so, and its raw outputs for some matrices."""
    (checkpoint,) = (
        s.checkpoints[-1] for s in find(logdir).series if s.checkpoints[-1].path.endswith(ending)
    )
    with open_checkpoint(checkpoint) as reader:
        description = describe(reader, **options)
        if inputs is None:
            return description
        network = description.network
        assert network, description.notes
        columns = [column[:, None] for matrix in inputs for column in np.asarray(matrix).T]
        runner = Runner(network, CheckpointWeights(reader, network.constants))
        return description, runner.outputs(Rows(dict(zip(network.inputs.values(), columns, strict=True))))


def assert_equals_pytorch(logdir, model, **options):
    description, outputs = traced(logdir, batch(9, seed=1), **options)
    np.testing.assert_allclose(outputs, model(*batch(9, seed=1)).detach().reshape(9, -1), atol=2e-5)
    return description


def layout(description):
    return {f.name: [(p.kind, p.table, p.kernel, p.rows) for p in f.parts] for f in description.features}


LAYOUT = {
    **{f"numbers[{i}]": [("numeric", None, "first.weight", (i, i + 1))] for i in range(3)},
    "ids[1]": [("embedding", "tables.1.weight", "first.weight", (3, 7))],
    "ids[0]": [("embedding", "tables.0.weight", "first.weight", (7, 11))],
}

functional = nn.functional
TAILS = {
    "activations": lambda _, x: (
        (functional.gelu(x) + functional.gelu(x, approximate="tanh") + functional.silu(x) + functional.elu(x))
        * (functional.leaky_relu(x, 0.3) + functional.softplus(x) + functional.selu(x) + functional.relu6(x))
        * 0.125
    ),
    "gate": lambda _, x: (1 - x.sigmoid()) * x.tanh() / 2 + x.clamp(min=-0.5) ** 2,
    "pieces": lambda _, x: torch.cat([*x.split([5, 7], 1)[::-1]], 1) * torch.cat(x.chunk(3, 1)[::-1], -1),
    "fields": lambda _, x: torch.stack(x.view(x.size(0), 3, 4).unbind(1), 2).transpose(1, 2).flatten(1),
    "pairs": lambda _, x: ((t := x.view(-1, 3, 4)) @ t.permute(0, 2, 1)).softmax(-1).bmm(t).reshape(-1, 12),
    "sums": lambda _, x: x.sum(1, keepdim=True) * x[:, 2:9:3].mean(-1).unsqueeze(1) + x * (x > 0).float(),
    "layer norm": lambda _, x: functional.layer_norm(x, [12]),
}
"""Each is a `Tabular.tail` that needs no ONNX Runtime."""
