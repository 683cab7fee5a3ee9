"""Small PyTorch models, a table to train them on, and ways to see them as the product does."""

import numpy as np
import torch
from torch import nn

from tb_featimp.importers.describe import describe
from tests.checkpoints.reading import open_only

torch.set_num_threads(1)
SIZES = {"shop": 12, "city": 30, "day": 7}
NUMBERS = 4


def rows(count=2048, seed=0):
    """Returns ids, numbers and a label, which depends most on the first number and on the city."""
    random = torch.Generator().manual_seed(seed)
    ids = torch.stack([torch.randint(size, (count,), generator=random) for size in SIZES.values()], 1)
    numbers = torch.randn(count, NUMBERS, generator=random)
    label = (
        2 * numbers[:, 0]
        + numbers[:, 1].abs()
        + 1.5 * (ids[:, 1] % 3 - 1)
        + (ids[:, 0] % 2)
        + (ids[:, 2] > 3)
    )
    return ids, numbers, label[:, None]


class Tabular(nn.Module):
    """`order` lists the tables as they are joined, with None for the numbers."""

    def __init__(self, order=(*SIZES, None), activation=torch.relu, scales_numbers=False):
        super().__init__()
        self.order, self.apply_activation = order, activation
        self.embeddings = nn.ModuleDict(
            {name: nn.Embedding(size, 5) for name, size in SIZES.items() if name in order}
        )
        self.out = nn.Linear(16, 1)
        self.fc1, self.fc2 = nn.Linear(5 * len(self.embeddings) + NUMBERS, 32), nn.Linear(32, 16)
        self.bn = nn.BatchNorm1d(NUMBERS) if scales_numbers else nn.Identity()

    def forward(self, ids, numbers):
        columns = dict(zip(SIZES, ids.T, strict=True))
        x = torch.cat([self.embeddings[n](columns[n]) if n else self.bn(numbers) for n in self.order], 1)
        return self.out(self.apply_activation(self.fc2(self.apply_activation(self.fc1(x)))))


def trained(make, optimizer=lambda model: torch.optim.Adam(model.parameters(), 0.005), steps=200):
    """Returns the model and its optimizer. A model that is not `Tabular` gets the numbers alone."""
    torch.manual_seed(0)
    model, (ids, numbers, label) = make(), rows()
    optimizer = optimizer(model)
    for batch in torch.randint(len(label), (steps, 64)):
        optimizer.zero_grad()
        nn.functional.mse_loss(call(model, ids[batch], numbers[batch]), label[batch]).backward()
        optimizer.step()
    return model.eval(), optimizer


def call(model, ids, numbers):
    return model(ids, numbers) if isinstance(model, Tabular) else model(numbers)


def checkpoint(model, optimizer):
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict()}


def described(folder, saved):
    torch.save(saved, folder / "model.pt")
    with open_only(folder) as reader:
        return describe(reader)


def held_back(model):
    """Returns columns with a `label`, and the model's own outputs for them."""
    ids, numbers, label = rows(600, seed=1)
    columns = {name: ids[:, i].numpy() for i, name in enumerate(SIZES) if name in getattr(model, "order", ())}
    columns |= {f"x{i}": numbers[:, i].numpy() for i in range(NUMBERS)}
    with torch.no_grad():
        return {**columns, "label": label[:, 0].numpy()}, np.squeeze(call(model, ids, numbers).numpy())
