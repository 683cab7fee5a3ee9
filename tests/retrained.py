"""A logdir of several small models: one training, a healthy repeat of it, and some that differ from it."""

import torch
from torch import nn

import tb_featimp

NAMES = ["income", "debt", "age", "tenure", "noise"]
STEPS = (1, 100, 300)
torch.set_num_threads(1)


def rows(seed, count=2000):
    """Income raises the label and debt lowers it, each by far more than noise does."""
    x = torch.randn(count, len(NAMES), generator=torch.Generator().manual_seed(seed))
    return x, (3 * x[:, 0] - 2 * x[:, 1] + x[:, 2].abs() + 0.5 * x[:, 3])[:, None]


def train(folder, seed, x, label, names=NAMES):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(len(names), 16), nn.ReLU(), nn.Linear(16, label.shape[1]))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    folder.mkdir(parents=True)
    for step, batch in enumerate(torch.randint(len(x), (STEPS[-1], 64)), 1):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x[batch]), label[batch]).backward()
        optimizer.step()
        if step in STEPS:
            saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            torch.save(saved, folder / f"step-{step}.pt")
    tb_featimp.record(folder, model, x[:1000], feature_names=names)
    return model


def write(logdir):
    train(logdir / "again", 1, *rows(1))

    # Income is joined to the wrong rows, debt changes sign, and tenure gives way to another column.
    x, label = rows(2)
    spoilt = torch.stack([x[:, 0].roll(1), -x[:, 1], *x.T[2:]], 1)
    train(logdir / "broken", 2, spoilt, label, [name.replace("tenure", "region") for name in NAMES])

    x, label = rows(3)
    train(logdir / "two_outputs", 3, x, torch.cat([label, -label], 1))

    # Tables alone show no network to run, so a stand-in ranks them.
    (logdir / "tables").mkdir()
    tables = nn.ModuleDict({name: nn.Embedding(20, 4) for name in ("income", "debt")})
    torch.save(tables.state_dict(), logdir / "tables" / "model.pt")

    train(logdir / "base", 0, *rows(0))
    return logdir
