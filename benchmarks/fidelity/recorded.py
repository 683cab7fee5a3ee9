"""Prints how well models that no file describes are ranked after one call of `record`, before training."""

import math
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr
from torch import nn

import tb_featimp
from benchmarks.fidelity import tables
from benchmarks.harness import print_table

_SEEDS = (100, 101)
_TARGET = 0.98
_NUMBERS, _IDS, _WIDTH = 8, 4, 8
_RECORDED_ROWS, _HELD_ROWS, _STEPS = 1000, 4000, 300


class Fields(nn.Module):  # type: ignore[misc]
    """Gives each column a vector, and leaves it to `mix` to make one of them all."""

    def __init__(self, sizes: list[int], mix: Callable[["Fields", Any], Any]) -> None:
        super().__init__()
        self.tables, self.mix = nn.ModuleList(nn.Embedding(size, _WIDTH) for size in sizes), mix
        self.scales = nn.Parameter(0.3 * torch.randn(_NUMBERS, _WIDTH))
        flat = (_NUMBERS + _IDS) * _WIDTH
        self.attention = nn.MultiheadAttention(_WIDTH, 2, batch_first=True)
        self.cross, self.deep = (
            nn.Linear(flat, flat),
            nn.Sequential(nn.Linear(flat, 32), nn.GELU(), nn.Linear(32, 1)),
        )

    def forward(self, ids: Any, numbers: Any) -> Any:
        words = torch.stack([0.3 * table(ids[:, i]) for i, table in enumerate(self.tables)], 1)
        return self.mix(self, torch.cat([words, numbers[..., None] * self.scales], 1)).ravel()


def _deepfm(model: Fields, x: Any) -> Any:
    return model.deep(x.flatten(1)) + 0.05 * (x.sum(1) ** 2 - (x**2).sum(1)).sum(1, keepdim=True)


_MIXES: dict[str, Callable[[Fields, Any], Any]] = {
    "DeepFM": _deepfm,
    "cross network": lambda m, x: m.deep(x.flatten(1) * m.cross(x.flatten(1)) + x.flatten(1)),
    "self-attention": lambda m, x: m.deep((x + m.attention(x, x, x)[0]).flatten(1)),
    "two towers": lambda m, x: (
        (x[:, :_IDS].sum(1) * x[:, _IDS:].tanh().sum(1)).sum(1) + m.deep(x.flatten(1))[:, 0]
    ),
}


def examine(kind: str, task: tables.Task, seed: int) -> tuple[float, list[float]]:
    """Returns the Spearman correlation with shuffling held-back rows in PyTorch, and each score's ratio."""
    torch.manual_seed(seed)
    table = tables.synthetic(np.random.default_rng([seed, len(kind), len(task)]), task, _NUMBERS, _IDS, 0)
    ids = torch.tensor(np.column_stack([values[:, 0] for values in table.ids.values()]))
    numbers = torch.tensor(
        np.column_stack([tables.standardised(values) for values in table.numbers.values()])
    )
    label, names = torch.tensor(table.label).float().ravel(), [*table.ids, *table.numbers]
    model = Fields(list(table.sizes.values()), _MIXES[kind])
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    loss = nn.MSELoss() if task == "regression" else nn.BCEWithLogitsLoss()
    with tempfile.TemporaryDirectory() as logdir:
        tb_featimp.record(
            logdir, model, (ids[:_RECORDED_ROWS], numbers[:_RECORDED_ROWS]), feature_names=names
        )
        for rows in torch.randint(len(label) - _HELD_ROWS, (_STEPS, 128)):
            optimizer.zero_grad()
            loss(model(ids[rows], numbers[rows]), label[rows]).backward()
            optimizer.step()
        torch.save(model.state_dict(), f"{logdir}/model.pt")
        scores = {f.name: f.importance or 0 for f in tb_featimp.report(logdir).models[0].features}
    shifts = _shifts(model.eval().requires_grad_(False), ids[-_HELD_ROWS:], numbers[-_HELD_ROWS:])
    found = [scores[name] for name in names]
    return float(spearmanr(found, shifts).statistic), np.divide(found, shifts).tolist()


def _shifts(model: Fields, *inputs: Any) -> list[float]:
    base, shifts = model(*inputs), []
    for which, matrix in enumerate(inputs):
        for column in range(matrix.shape[1]):
            shuffled = [each.clone() for each in inputs]
            shuffled[which][:, column] = matrix[torch.randperm(len(matrix)), column]
            shifts.append(math.sqrt((model(*shuffled) - base).square().mean()))
    return shifts


def main() -> None:
    torch.set_num_threads(1)
    tasks: tuple[tables.Task, ...] = ("regression", "binary")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TB_FEATIMP_CACHE"] = cache
        outcomes = {kind: [examine(kind, task, seed) for task in tasks for seed in _SEEDS] for kind in _MIXES}
    outcomes["all"] = [each for own in outcomes.values() for each in own]
    rows = []
    for kind, own in outcomes.items():
        correlations, ratios = [each[0] for each in own], np.concatenate([each[1] for each in own])
        close = np.mean(np.abs(np.log(ratios)) < math.log(1.25))
        rows.append(
            [kind, len(own), f"{np.mean(correlations):.3f} ({min(correlations):.2f})", f"{close:.0%}"]
        )
    print_table(
        f"Recorded models (target {_TARGET})", ["", "models", "Spearman (worst)", "within 1.25×"], rows
    )


if __name__ == "__main__":
    main()
