"""Summaries from PyTorch's writer and from Lightning share the checkpoints' axis and attach to features."""

import lightning
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter

from tests.tensorboard_process import tensorboard
from tests.torch_models import Tabular, checkpoint, rows, trained

BATCHES = 40


class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Tabular()

    def training_step(self, batch, _):
        loss = nn.functional.mse_loss(self.net(*batch[:2]), batch[2])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 0.01)


def write_own_loop(folder, by_step):
    with SummaryWriter(folder) as writer:
        for epoch in range(3):
            steps = BATCHES * (epoch + 1)
            model, optimizer = trained(Tabular, steps=steps)
            writer.add_scalar("per_batch", 1.0, steps)
            writer.add_scalar("validation", 1.0, epoch)
            writer.add_histogram("module.embeddings.city.weight", model.embeddings.city.weight, epoch)
            counts = {"epoch": epoch} | ({"global_step": steps} if by_step else {})
            torch.save(checkpoint(model, optimizer) | counts, folder / f"epoch{epoch + 1}.pt")


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("runs")
    write_own_loop(logdir / "epochs", by_step=False)
    write_own_loop(logdir / "steps", by_step=True)
    saving = lightning.pytorch.callbacks.ModelCheckpoint(save_top_k=-1, save_last=True)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    trainer = lightning.Trainer(
        default_root_dir=logdir, max_epochs=2, log_every_n_steps=16, callbacks=[saving], **quiet
    )
    trainer.fit(Lit(), DataLoader(TensorDataset(*rows()), 64))
    with tensorboard("--logdir", logdir, hide=("tensorflow", "torch")) as board:
        yield board


def model_in(board, run):
    (name,) = (model["id"] for model in board.get("overview")["models"] if model["name"].startswith(run))
    return name


@pytest.mark.parametrize(
    ("run", "checkpoints", "tags"),
    [
        ("epochs", [0, 1, 2], {"per_batch": [0, 1, 2], "validation": [0, 1, 2]}),
        ("steps", [40, 80, 120], {"per_batch": [40, 80, 120], "validation": [40, 80, 120]}),
        ("lightning_logs/version_0", [32, 64], {"loss": [15, 31, 47, 63]}),
    ],
)
def test_tags_by_epoch_and_by_batch_lie_on_the_checkpoints_axis(board, run, checkpoints, tags):
    model = model_in(board, run)
    assert [each["step"] for each in board.get("model", model=model)["points"]] == checkpoints
    for tag, steps in tags.items():
        series = board.get("summary", model=model, run=run, tag=tag, kind="scalar")
        assert [point["step"] for point in series["points"]] == pytest.approx(steps)


def test_a_histogram_attaches_to_its_feature(board):
    (tag,) = (
        tag
        for tag in board.get("tags", model=model_in(board, "epochs"))
        if tag["kind"] == "histogram" and tag["run"] == "epochs"
    )
    assert tag["feature"] == "city"
