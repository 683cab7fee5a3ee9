"""Each tensor's role, and the ties of an optimizer's state, against what PyTorch itself knows."""

import pytest
import torch
from torch import nn, optim

from tests.checkpoints.reading import open_only
from tests.torch_models import Tabular, checkpoint, described, trained


def stack():
    layers = nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 1)
    return nn.Sequential(*layers)


def ties(folder, model, optimizer, saved=None):
    """Returns the weights that have slots, having checked that each slot holds that weight's own state."""
    variables, parameters = (
        described(folder, saved or checkpoint(model, optimizer)).variables,
        dict(model.named_parameters()),
    )
    slots = {key: variable.slot for key, variable in variables.items() if variable.slot}
    with open_only(folder) as reader:
        for key, slot in slots.items():
            expected = optimizer.state[parameters[slot.weight]][key.rpartition("/")[2]]
            assert reader.read(key).tolist() == expected.tolist(), key
    assert all(variable.explanation.endswith(".") for variable in variables.values())
    return slots


@pytest.mark.parametrize(
    ("name", "settings", "kinds", "penalty"),
    [
        ("Adam", {"weight_decay": 0.5, "amsgrad": True}, {"momentum", "mean_square", "other"}, 0.5),
        ("AdamW", {}, {"momentum", "mean_square"}, 0),
        ("NAdam", {}, {"momentum", "mean_square", "other"}, 0),
        ("RMSprop", {"momentum": 0.9}, {"mean_square", "other"}, 0),
        ("Adagrad", {}, {"sum_square"}, 0),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1}, {"momentum"}, 0.1),
    ],
)
def test_each_optimizer_is_named_and_tied(name, settings, kinds, penalty, tmp_path):
    model, optimizer = trained(stack, lambda m: getattr(optim, name)(m.parameters(), 0.01, **settings), 2)
    slots = ties(tmp_path, model, optimizer).values()
    assert {slot.weight for slot in slots} == dict(model.named_parameters()).keys()
    assert {(slot.optimizer, slot.kind, slot.penalty) for slot in slots} == {
        (name, k, penalty) for k in kinds
    }


def by_decay(model):
    return [
        {"params": [p for p in model.parameters() if (p.dim() > 1) == decays]} for decays in (True, False)
    ]


def without(model, layer, listed=False):
    model[layer].requires_grad_(False)
    return [p for p in model.parameters() if listed or p.requires_grad]


@pytest.mark.parametrize(
    ("groups", "layers"),
    [
        (by_decay, "01345"),
        (lambda m: [{"params": m[5].parameters()}, {"params": m[:5].parameters()}], "01345"),
        (lambda m: without(m, 3, listed=True), "0145"),
        (lambda m: without(m, 0), "345"),
        (lambda m: without(m, 3), "05"),  # Nothing tells which of two like layers was left out.
        (lambda m: list(m.parameters())[::-1], "05"),
        (lambda m: list(m.named_parameters())[::-1], "01345"),
    ],
)
def test_groups_and_frozen_parameters_are_tied_only_where_certain(groups, layers, tmp_path):
    model, optimizer = trained(stack, lambda m: optim.Adam(groups(m)), 2)
    assert {slot.weight[0] for slot in ties(tmp_path, model, optimizer).values()} == set(layers)


def test_a_pickled_optimizer_holds_its_parameters(tmp_path):
    model, optimizer = trained(stack, lambda m: optim.Adam(list(m.parameters())[::-1]), 2)
    assert len(ties(tmp_path, model, optimizer, {"model": model, "optimizer": optimizer})) == 20


def test_every_variable_gets_its_role_and_a_sentence(tmp_path):
    model, optimizer = trained(lambda: Tabular(scales_numbers=True))
    model.register_buffer("x_mean", torch.zeros(4))
    model.again = model.fc2
    saved = {**checkpoint(model, optimizer), "ema": Tabular().state_dict(), "loss": torch.tensor(0.5)}
    variables = described(tmp_path, saved).variables
    assert {key for key, v in variables.items() if v.role == "weight"} == dict(
        model.named_parameters()
    ).keys()
    sentences = {
        "embeddings.city.weight": "The embedding table of city.",
        "fc1.weight": "The first layer's kernel.",
        "out.bias": "The output layer's bias.",
        "bn.weight": "The learnt scale of bn.",
        "bn.running_mean": "The running mean of the inputs to bn, used once training is over.",
        "again.weight": "Another name for fc2.weight.",
        "optimizer/state/1/exp_avg_sq": "Adam's second moment for the embedding table of city: a running "
        "average of this weight's squared gradients, which sets the size of its updates. It is kept for "
        "training, is not used to predict, and is no measure of importance.",
        "extra/loss": "A tensor that the training script saved beside the model.",
    }
    assert {key: variables[key].explanation for key in sentences} == sentences


def test_a_table_is_told_from_a_kernel_without_a_bias_by_its_values(tmp_path):
    model = nn.ModuleDict({"P": nn.Embedding(20, 8), "Q": nn.Linear(8, 20, bias=False)})
    variables = described(tmp_path, model.state_dict()).variables
    assert (variables["P.weight"].explanation, variables["Q.weight"].axis) == ("The embedding table of P.", 1)
