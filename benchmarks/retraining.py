"""Retrains models, healthy and with a planted fault, and counts what `compare` says of them.

A healthy retraining has another seed and another nine tenths of the rows. Each model is ranked from its
checkpoint alone, ranked with a recording, and measured on held-back rows.
"""

import itertools
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import tb_featimp
from benchmarks.fidelity import tables
from benchmarks.fidelity.tables import Table, Task
from benchmarks.harness import print_table
from demo import flights
from tb_featimp import Measurement, Report
from tb_featimp._api.comparing import compare
from tb_featimp.arrays import Array

_SEEDS = 5
_STEPS, _BATCH, _WIDTH = 800, 128, 4
_FIRST_SEED = 200  # The rule was chosen on those from 0 and from 100, so these are new to it.
_Spoil = Callable[[Array, Array, np.random.Generator], Array]
_FAULTS: dict[str, tuple[int, _Spoil]] = {
    "the top number is shuffled": (0, lambda column, _, random: random.permutation(column)),
    "the third number is shuffled": (2, lambda column, _, random: random.permutation(column)),
    "the top number is 80% missing": (
        0,
        lambda column, _, random: column * (random.random(len(column)) < 0.2),
    ),
    "the top number changes sign": (0, lambda column, *_: -column),
    "the last number leaks the label": (
        -1,
        lambda _, label, random: tables.standardised(label) + random.normal(0, 1, len(label)),
    ),
}
"""Which of the untied numbers each spoils, by importance, and how."""


class Perceptron(nn.Module):  # type: ignore[misc]
    def __init__(self, table: Table, outputs: int) -> None:
        super().__init__()
        self.tables = nn.ModuleDict({name: nn.Embedding(size, _WIDTH) for name, size in table.sizes.items()})
        for each in self.tables.values():
            nn.init.normal_(each.weight, std=0.05)
        width = _WIDTH * len(table.ids) + len(table.numbers)
        self.layers = nn.Sequential(
            nn.Linear(width, 48), nn.ReLU(), nn.Linear(48, 24), nn.ReLU(), nn.Linear(24, outputs)
        )

    def forward(self, rows: Any) -> Any:
        vectors = [table(rows[:, i].long()) for i, table in enumerate(self.tables.values())]
        return self.layers(torch.cat([*vectors, rows[:, len(vectors) :]], 1))


def _flights() -> Table:
    rows = flights.load()[0]
    words = (*flights.WORDS, "month", "ticket_id")
    ids = {name: np.unique(rows[name], return_inverse=True)[1][:, None] for name in words}
    numbers = {name: values[:, None] for name, values in rows.items() if name not in (*ids, flights.LABEL)}
    return Table(numbers, ids, {name: values.max() + 1 for name, values in ids.items()}, rows[flights.LABEL])


def cases() -> Iterator[tuple[Task, Table]]:
    yield "binary", _flights()
    yield "regression", tables.real("diabetes")
    yield "binary", tables.real("breast_cancer")
    tasks: tuple[Task, ...] = ("regression", "binary", "classes")
    sizes = ((5, 0), (8, 4), (36, 4))
    for seed, (task, (numbers, ids)) in enumerate(itertools.product(tasks, sizes), _FIRST_SEED):
        yield task, tables.synthetic(np.random.default_rng(seed), task, numbers, ids, 0)


def train(table: Table, task: Task, seed: int, folder: Path) -> None:
    """Writes a checkpoint under `bare`, the same with a recording under `recorded`, and `rows.npz`."""
    torch.manual_seed(_FIRST_SEED + seed)
    names = [*table.ids, *table.numbers]
    columns = [*table.ids.values(), *map(tables.standardised, table.numbers.values())]
    rows = torch.tensor(np.column_stack(columns)).float()
    label = torch.tensor(table.label) if task == "classes" else torch.tensor(table.label).float()[:, None]
    order = np.random.default_rng(0).permutation(len(rows))
    held, rest = np.split(order, [min(2000, len(rows) // 4)])
    chosen = torch.tensor(rest)[torch.randperm(len(rest))[: len(rest) * 9 // 10]]
    model = Perceptron(table, tables.CLASSES if task == "classes" else 1)
    loss = {"regression": nn.MSELoss, "binary": nn.BCEWithLogitsLoss, "classes": nn.CrossEntropyLoss}[task]()
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for batch in chosen[torch.randint(len(chosen), (min(_STEPS, len(chosen) // 2), _BATCH))]:
        optimizer.zero_grad()
        loss(model(rows[batch]), label[batch]).backward()
        optimizer.step()
    for kind in ("bare", "recorded"):
        (folder / kind).mkdir(parents=True)
        saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(saved, folder / kind / "model.pt")
    tb_featimp.record(folder / "recorded", model, rows[chosen[:1000]], feature_names=names)
    np.savez(folder / "rows.npz", **dict(zip(names, rows[held].numpy().T, strict=True)))


def ranked(table: Table, task: Task, seed: int, parent: Path) -> dict[str, Report | Measurement]:
    folder = Path(tempfile.mkdtemp(dir=parent))
    train(table, task, seed, folder)
    return {
        "checkpoint alone": tb_featimp.report(folder / "bare"),
        "recorded": tb_featimp.report(folder / "recorded"),
        "measured": tb_featimp.measure_importance(folder / "recorded", folder / "rows.npz"),
    }


def trials(table: Table, task: Task, parent: Path) -> Iterator[tuple[str, str, bool]]:
    """Yields what was done, how it was ranked, and whether the comparison told of a change."""
    healthy = [ranked(table, task, seed, parent) for seed in range(_SEEDS)]
    for before, after in itertools.combinations(healthy, 2):
        for way in before:
            found = compare(before[way], after[way])
            yield "healthy", way, bool(found.rose or found.fell or found.flipped)
            bare = compare(before[way], after[way], noise=0)
            yield "healthy, by sampling error alone", way, bool(bare.rose or bare.fell)
    measurement = healthy[0]["measured"]
    assert isinstance(measurement, Measurement)
    numbers = [f.name for f in measurement.features if f.name in table.numbers and not f.correlated_with]
    for fault, (position, spoil) in _FAULTS.items() if len(numbers) > 2 else ():
        name, random = numbers[position], np.random.default_rng(0)
        column = spoil(tables.standardised(table.numbers[name][:, 0]), table.label, random)
        spoilt = replace(table, numbers=table.numbers | {name: column[:, None]})
        names = {name, f"input[{list(table.numbers).index(name)}]"}
        for way, later in ranked(spoilt, task, _SEEDS, parent).items():
            for earlier in healthy:
                found = compare(earlier[way], later)
                yield fault, way, bool(names.intersection(found.rose + found.fell + found.flipped))


def main() -> None:
    torch.set_num_threads(1)
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TB_FEATIMP_CACHE"] = f"{folder}/store"
        for task, table in cases():
            for done, way, is_told in trials(table, task, Path(folder)):
                outcomes[done][way].append(is_told)
    rows = [
        [done, *(f"{sum(told)} of {len(told)}" for told in own.values())] for done, own in outcomes.items()
    ]
    print_table("Comparisons that told of a change", ["retraining", *outcomes["healthy"]], rows)


if __name__ == "__main__":
    main()
