"""The graph that SummaryWriter.add_graph logs gives PyTorch's own outputs, or a reason why not."""

import lightning
import pytest
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard._pytorch_graph import graph

import tb_featimp
from tb_featimp.errors import CannotRunError
from tests.fuzzing import mutations
from tests.torch_graphs import LAYOUT, TAILS, Tabular, assert_equals_pytorch, batch, layout, traced


def logged(folder, model, rows=4):
    """Saves the model, and returns what hands its graph to `describe`."""
    torch.save(model.state_dict(), folder / "model.pt")
    return {"logged_graphs": lambda: [graph(model, batch(rows))[0].SerializeToString()]}


@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize("tail", TAILS)
def test_outputs_and_layout(tmp_path, tail, rows):
    torch.manual_seed(0)
    model = Tabular(TAILS[tail])
    description = assert_equals_pytorch(tmp_path, model, **logged(tmp_path, model, rows))
    assert not description.network.opaque
    assert layout(description) == LAYOUT
    assert description.cannot_run is None


def test_modules_with_weights_and_options(tmp_path):
    layers = nn.Sequential(nn.PReLU(12), nn.Dropout(), nn.LayerNorm(12), nn.ReLU(inplace=True))
    model = Tabular(lambda self, x: self.more["layers"](x), layers=layers)
    assert_equals_pytorch(tmp_path, model, **logged(tmp_path, model))


def _overwrite(_, x):
    x[:, 0] *= 2
    return x


@pytest.mark.parametrize(
    ("tail", "reason"), [(_overwrite, "in place"), (lambda _, x: x.sort(1)[0], "aten::sort")]
)
def test_what_the_log_cannot_tell_is_named(tmp_path, tail, reason):
    description = traced(tmp_path, **logged(tmp_path, Tabular(tail)))
    assert "add_graph" not in description.source
    assert any(reason in note for note in description.notes)


def test_a_constant_that_printing_has_rounded_stops_predictions(tmp_path):
    model = Tabular(lambda _, x: x * 0.00124)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, batch(4))
    assert all(f.importance for f in tb_featimp.report(tmp_path).models[0].features)
    with pytest.raises(CannotRunError, match="four decimals"):
        tb_featimp.predict(tmp_path, {name: [0] for name in "abcde"})


def test_the_graph_of_a_model_of_other_sizes_is_not_used(tmp_path):
    options, other = logged(tmp_path, Tabular()), Tabular()
    other.first, other.norm, other.last = nn.Linear(11, 6), nn.BatchNorm1d(6), nn.Linear(6, 1)
    torch.save(other.state_dict(), tmp_path / "model.pt")
    assert "add_graph" not in traced(tmp_path, **options).source


def test_lightning_logs_a_graph_that_fits_its_checkpoint(tmp_path):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.example_input_array = Tabular(TAILS["gate"]).train(), batch(2)

        def forward(self, ids, numbers):
            return self.net(ids, numbers)

        def training_step(self, rows, _):
            return self(*rows).square().mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    model, logger = Module(), TensorBoardLogger(tmp_path, log_graph=True)
    trainer = lightning.Trainer(
        logger=logger, max_epochs=1, enable_progress_bar=False, enable_model_summary=False
    )
    trainer.fit(model, torch.utils.data.DataLoader([batch(8)], batch_size=None))
    ids, numbers = batch(3)
    rows = dict(zip("abcde", [*ids.T.tolist(), *numbers.T.tolist()], strict=True))
    outputs = torch.tensor(tb_featimp.predict(tmp_path, rows).outputs).ravel()
    assert outputs.tolist() == pytest.approx(model.eval()(ids, numbers).ravel().tolist(), abs=1e-5)


def test_fuzzed_graphs_give_no_bug(tmp_path):
    model = Tabular(lambda self, x: sum(tail(self, x) for tail in TAILS.values()))
    (serialized,) = logged(tmp_path, model)["logged_graphs"]()
    for what, damaged in mutations(serialized, 60):
        notes = traced(tmp_path, logged_graphs=lambda damaged=damaged: [damaged]).notes
        assert not [note for note in notes if "This is a bug" in note], what
