"""Ordinary PyTorch training code. Only the optional mapping file at the end is for the plugin."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from demo.flights import LABEL, Rows

EPOCHS = 12
_BATCH = 256
_WIDTHS = {"carrier": 4, "dest": 8, "month": 3, "ticket_id": 4, "origin": 2, "weekday": 3}
_NUMBERS = ("hour", "dep_delay", "distance", "air_time", "lucky_number")


class FlightModel(nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: dict[str, int]) -> None:
        super().__init__()
        self.embeddings = nn.ModuleDict(
            {name: nn.Embedding(sizes[name], width) for name, width in _WIDTHS.items()}
        )
        for table in self.embeddings.values():
            nn.init.normal_(table.weight, std=0.05)
        width = sum(_WIDTHS.values()) + len(_NUMBERS)
        self.layers = nn.Sequential(
            nn.Linear(width, 48), nn.ReLU(), nn.Dropout(0.1), nn.Linear(48, 24), nn.ReLU(), nn.Linear(24, 1)
        )

    def forward(self, ids: Any, numbers: Any) -> Any:
        vectors = [table(ids[:, i]) for i, table in enumerate(self.embeddings.values())]
        return self.layers(torch.cat([*vectors, numbers], 1))[:, 0]


def train(rows: Rows, held_back: Rows, logdir: Path, on_epoch: Callable[[], object]) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # More only slow a model this small.
    words = {name: np.unique(np.append(rows[name], held_back[name])) for name in _WIDTHS}

    def tensors(part: Rows) -> tuple[Any, ...]:
        ids = [np.searchsorted(words[name], part[name]) for name in _WIDTHS]
        numbers = [(part[name] - rows[name].mean()) / rows[name].std() for name in _NUMBERS]
        return *(torch.tensor(np.stack(columns, 1)) for columns in (ids, numbers)), torch.tensor(
            part[LABEL]
        ).float()

    model = FlightModel({name: len(known) for name, known in words.items()})
    optimizer, loss_of = torch.optim.Adam(model.parameters()), nn.BCEWithLogitsLoss()
    (ids, numbers, label), (*held_inputs, held_label) = tensors(rows), tensors(held_back)
    (logdir / "checkpoints").mkdir(parents=True)
    with SummaryWriter(logdir) as writer:
        for epoch in range(1, EPOCHS + 1):
            model.train()
            batches = torch.randperm(len(label)).split(_BATCH)
            for step, batch in enumerate(batches, (epoch - 1) * len(batches) + 1):
                optimizer.zero_grad()
                loss = loss_of(model(ids[batch], numbers[batch]), label[batch])
                loss.backward()
                optimizer.step()
                if step % 20 == 0:
                    writer.add_scalar("loss/train", loss.item(), step)
            writer.add_scalar(
                "loss/validation", loss_of(model.eval()(*held_inputs), held_label).item(), epoch
            )
            for name, weight in model.named_parameters():
                writer.add_histogram(name, weight, epoch)
            saved = {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(saved, logdir / "checkpoints" / f"epoch-{epoch:02d}.pt")
            on_epoch()
    features: list[dict[str, Any]] = [
        {"name": name, "table": f"embeddings.{name}.weight", "vocabulary": list(map(str, known))}
        for name, known in words.items()
    ]
    features += [
        {"name": n, "mean": float(rows[n].mean()), "variance": float(rows[n].var())} for n in _NUMBERS
    ]
    (logdir.parent / "features.json").write_text(json.dumps({"activation": "relu", "features": features}))
