"""Trains PyTorch models whose files record no structure, and measures the truth by shuffling in PyTorch."""

import json
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchmarks.fidelity import tables
from benchmarks.fidelity.tables import Table, Task

_CHECKPOINTS = 3
_HELD_ROWS, _SAVED_ROWS = 4000, 1000
_OPTIMIZERS: dict[str, tuple[str, dict[str, float]]] = {
    "adam": ("Adam", {"lr": 0.003}),
    "adam_l2": ("Adam", {"lr": 0.003, "weight_decay": 1e-4}),
    "adamw": ("AdamW", {"lr": 0.003}),
    "rmsprop": ("RMSprop", {"lr": 0.002}),
    "adagrad": ("Adagrad", {"lr": 0.05}),
    "sgd": ("SGD", {"lr": 0.02, "momentum": 0.9}),
}


@dataclass(frozen=True)
class TorchRecipe:
    optimizer: str
    task: Task
    hidden: tuple[int, ...]
    activation: str = "relu"
    ids: int = 0
    join: Literal["", "tables_first", "numbers_first", "shuffled"] = ""
    extra: Literal["", "norm_before", "norm_after", "layer_norm", "skip", "raw"] = ""

    @property
    def name(self) -> str:
        words = (self.optimizer, self.task, *self.hidden, self.activation, self.ids, self.join, self.extra)
        return "-".join(str(word) for word in ("torch", *words) if word)


TORCH_RECIPES = (
    TorchRecipe("adam", "regression", (64, 32)),
    TorchRecipe("adam", "binary", (32, 32, 16), "gelu"),
    TorchRecipe("adam", "classes", (48, 24), "tanh"),
    TorchRecipe("adam", "binary", (32, 16), "sigmoid"),
    TorchRecipe("adam", "binary", (64, 32), extra="raw"),
    TorchRecipe("adam", "binary", (64, 32), extra="norm_before"),
    TorchRecipe("adam", "regression", (64, 32), "tanh", extra="norm_before"),
    TorchRecipe("adamw", "classes", (64, 32), "silu", extra="norm_before"),
    TorchRecipe("adam_l2", "regression", (64, 32), "leaky_relu", extra="norm_after"),
    TorchRecipe("adamw", "binary", (64, 32), "gelu", extra="layer_norm"),
    TorchRecipe("sgd", "regression", (32, 16), "elu"),
    TorchRecipe("adam", "regression", (32, 32, 32), extra="skip"),
    TorchRecipe("adam", "binary", (48, 48), extra="skip"),
    TorchRecipe("adam", "regression", (64, 32), "relu", 5, "tables_first"),
    TorchRecipe("adam", "binary", (64, 32), "relu", 6, "tables_first", "norm_after"),
    TorchRecipe("adam_l2", "binary", (48, 24), "relu", 4, "tables_first", "norm_before"),
    TorchRecipe("adamw", "classes", (48, 24), "gelu", 4, "numbers_first"),
    TorchRecipe("adam_l2", "regression", (64,), "relu", 3, "numbers_first"),
    TorchRecipe("adam", "binary", (64, 32), "silu", 7, "shuffled"),
    TorchRecipe("adam", "regression", (32, 16), "tanh", 5, "shuffled"),
    TorchRecipe("sgd", "binary", (32, 16), "relu", 4, "numbers_first"),
    TorchRecipe("rmsprop", "classes", (64, 32), "relu", 5, "tables_first"),
    TorchRecipe("adagrad", "regression", (32, 16), "relu", 4, "numbers_first"),
)


def train(recipe: TorchRecipe, seed: int, folder: Path) -> None:
    """Writes checkpoints under `full`, the same without the optimizer under `bare`, and `truth.json`."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    random = np.random.default_rng([seed, zlib.crc32(recipe.name.encode())])
    table = tables.synthetic(random, recipe.task, 12 - recipe.ids, recipe.ids, 0)
    numbers = [v if recipe.extra == "raw" else tables.standardised(v) for v in table.numbers.values()]
    columns = [torch.tensor(values[:, 0]) for values in table.ids.values()] + [*map(torch.tensor, numbers)]
    model, forward = _build(recipe, table, random)
    name, settings = _OPTIMIZERS[recipe.optimizer]
    optimizer = getattr(torch.optim, name)(model.parameters(), **settings)
    label = (
        torch.tensor(table.label) if recipe.task == "classes" else torch.tensor(table.label).float()[:, None]
    )
    losses = {
        "regression": "mse_loss",
        "binary": "binary_cross_entropy_with_logits",
        "classes": "cross_entropy",
    }
    size, steps = int(random.choice([64, 128, 256])), int(random.choice([200, 400, 700]))
    for epoch in range(1, _CHECKPOINTS + 1):
        for batch in torch.randint(tables.ROWS - _HELD_ROWS, (steps, size)):
            optimizer.zero_grad()
            outputs = forward([column[batch] for column in columns])
            getattr(torch.nn.functional, losses[recipe.task])(outputs, label[batch]).backward()
            optimizer.step()
        full = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        for kind, saved in (("full", full), ("bare", model.state_dict())):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            torch.save(saved, folder / kind / f"epoch-{epoch}.pt")
    model.eval().requires_grad_(False)
    held = [column[-_HELD_ROWS:] for column in columns]
    names = [f"tables[{i}]" for i in range(recipe.ids)] + [f"input[{i}]" for i in range(len(numbers))]
    shifts = {}
    for i, name in enumerate(names):
        shuffled = [*held[:i], held[i][torch.randperm(_HELD_ROWS)], *held[i + 1 :]]
        shifts[name] = math.sqrt((forward(shuffled) - forward(held)).square().mean())
    rows = {name: column[:_SAVED_ROWS].numpy().ravel() for name, column in zip(names, held, strict=True)}
    rows["label"] = table.label[-_HELD_ROWS:][:_SAVED_ROWS].astype(np.float32)
    np.savez(folder / "rows.npz", **rows)
    np.save(folder / "outputs.npy", forward(held)[:_SAVED_ROWS].numpy())
    (folder / "truth.json").write_text(json.dumps({"shifts": shifts, "starts": model.starts}))


def _build(recipe: TorchRecipe, table: Table, random: np.random.Generator) -> tuple[Any, Any]:
    """Returns a module that only holds the layers, and the function that joins them."""
    import torch
    from torch import nn

    is_even = random.random() < 0.5
    widths = [4 if is_even else min(12, (size + 1) // 2) for size in table.sizes.values()]
    model = nn.Module()
    model.tables = nn.ModuleList(map(nn.Embedding, table.sizes.values(), widths))
    sizes = [sum(widths) + len(table.numbers), *recipe.hidden]
    model.layers = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
    norm = {"norm_before": nn.BatchNorm1d, "norm_after": nn.BatchNorm1d, "layer_norm": nn.LayerNorm}
    model.norms = nn.ModuleList(map(norm.get(recipe.extra, nn.Identity), recipe.hidden))
    model.head = nn.Linear(sizes[-1], tables.CLASSES if recipe.task == "classes" else 1)
    order = random.permutation(recipe.ids).tolist() if recipe.join == "shuffled" else [*range(recipe.ids)]
    numbers_at = {"tables_first": recipe.ids, "shuffled": recipe.ids // 2}.get(recipe.join, 0)
    order[numbers_at:numbers_at] = range(recipe.ids, recipe.ids + len(table.numbers))
    widths += [1] * len(table.numbers)
    model.starts = [sum(widths[j] for j in order[: order.index(i)]) for i in range(recipe.ids)]
    activation = getattr(nn.functional, recipe.activation)

    def forward(columns: list[Any]) -> Any:
        x = torch.cat([model.tables[i](columns[i]) if i < recipe.ids else columns[i] for i in order], 1)
        for depth, (layer, norm) in enumerate(zip(model.layers, model.norms, strict=True)):
            y = norm(activation(layer(x))) if recipe.extra == "norm_after" else activation(norm(layer(x)))
            x = x + y if recipe.extra == "skip" and depth else y
        return model.head(x)

    return model, forward
