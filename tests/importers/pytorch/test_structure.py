"""A pickled `nn.Sequential` runs as in PyTorch. Any other model's structure is inferred, or left unknown."""

import random
from itertools import pairwise

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn, optim

import tb_featimp
from tb_featimp.data.evidence.layer import layer_at
from tb_featimp.data.evidence.moments import from_gradients
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.data.simulation.numeric import ASSUMED, ColumnMoments
from tb_featimp.errors import CannotRunError
from tb_featimp.importers.describe import describe
from tb_featimp.importers.mapping import starter
from tb_featimp.service.catalog import Root
from tb_featimp.service.options import DataOptions, Options
from tb_featimp.service.queries.data import what_if
from tb_featimp.service.workspace import Workspace
from tests.checkpoints.reading import open_only
from tests.torch_models import Tabular, checkpoint, described, held_back, trained

MODULES = [
    *(
        lambda _, kind=kind: kind()
        for kind in (nn.ReLU, nn.ReLU6, nn.SELU, nn.SiLU, nn.Mish, nn.Tanh, nn.GELU)
    ),
    *(
        lambda _, kind=kind: kind()
        for kind in (nn.Sigmoid, nn.Softplus, nn.Softsign, nn.Hardswish, nn.Dropout)
    ),
    *(lambda _, kind=kind: kind(0.3) for kind in (nn.ELU, nn.CELU, nn.LeakyReLU)),
    *(nn.PReLU, nn.LayerNorm, nn.RMSNorm, nn.Identity),
    lambda _: nn.Hardsigmoid(),
    lambda _: nn.GELU("tanh"),
    lambda width: nn.BatchNorm1d(width, eps=0.1),
    lambda width: nn.BatchNorm1d(width, affine=False),
    lambda width: nn.Sequential(nn.Linear(width, width, bias=False), nn.LeakyReLU()),
]


def mlp(*between, widths=(4, 32, 16)):
    """Each of `between` makes a module from the width."""
    hidden = ([nn.Linear(a, b), *(make(b) for make in between)] for a, b in pairwise(widths))
    return nn.Sequential(*(module for modules in hidden for module in modules), nn.Linear(widths[-1], 1))


def relu(_):
    return nn.ReLU()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = nn.Linear(4, 24), nn.Linear(24, 24), nn.Linear(24, 1)

    def forward(self, x):
        x = self.fc1(x).relu()
        return self.fc3(x + self.fc2(x).relu())


def assert_predicts(folder, model, **options):
    columns, expected = held_back(model)
    found = tb_featimp.predict(folder, columns, label="label", **options)
    np.testing.assert_allclose(found.outputs, expected, rtol=1e-3, atol=1e-3)
    return found


def rows_of(description):
    return {f.name: f.parts[0].rows for f in description.features if f.parts[0].table}


def test_a_pickled_sequential_of_any_standard_modules_gives_pytorchs_outputs(tmp_path):
    makers = random.Random(0).sample(MODULES, len(MODULES))
    for i in range(0, len(makers), 3):
        model, _ = trained(lambda i=i: mlp(*makers[i : i + 3], widths=(4, 6, 5)), steps=5)
        (tmp_path / str(i)).mkdir()
        assert described(tmp_path / str(i), model).assumed is None
        assert_predicts(tmp_path / str(i), model)


def test_a_hook_or_an_unknown_module_leaves_a_sequential_only_assumed(tmp_path):
    hooked = mlp(relu)
    hooked[0].register_forward_hook(print)
    for model in (hooked, mlp(lambda _: nn.Hardshrink())):
        assert described(tmp_path, model).assumed


@pytest.mark.parametrize(
    ("between", "layers"),
    [
        ((nn.BatchNorm1d, lambda _: nn.Tanh()), ["linear", "tanh"] * 2),
        ((nn.BatchNorm1d, lambda _: nn.SiLU()), ["linear", "silu"] * 2),
        ((relu, nn.BatchNorm1d), ["relu", None] * 2),
        ((nn.LayerNorm, relu), ["linear", "relu"] * 2),
        ((nn.PReLU,), ["leaky_relu"] * 2),
    ],
)
@pytest.mark.parametrize("is_numbered", [True, False])
def test_normalization_and_what_it_tells_are_inferred(between, layers, is_numbered, tmp_path):
    model, _ = trained(lambda: mlp(*between))
    state = model.state_dict()
    if not is_numbered:  # As in a class that makes all its linear layers first.
        keys = sorted(state, key=lambda key: not isinstance(model[int(key[0])], nn.Linear))
        state = {f"{'abcdefg'[int(key[0])]}{key[1:]}": state[key] for key in keys}
    assert [layer.activation for layer in described(tmp_path, state).assumed.layers] == [*layers, "linear"]
    assert "structure is inferred" in assert_predicts(tmp_path, model).notes[0]


def test_sorted_keys_do_not_upset_the_order(tmp_path):
    model, _ = trained(lambda: mlp(relu, lambda _: nn.Dropout(0.0), widths=(4, 16, 16, 16, 16, 16)))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    assert_predicts(tmp_path, model)


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda m: optim.Adam(m.parameters(), 0.005, weight_decay=0.01),
        lambda m: optim.SGD(m.parameters(), 0.01, momentum=0.9),
    ],
)
def test_the_optimizers_state_places_tables_of_one_width_in_any_order(optimizer, tmp_path):
    model, optimizer = trained(lambda: Tabular(("day", None, "city", "shop"), scales_numbers=True), optimizer)
    description = described(tmp_path, checkpoint(model, optimizer))
    assert rows_of(description) == {"day": (0, 5), "city": (9, 14), "shop": (14, 19)}
    ranking = tb_featimp.report(tmp_path).models[0].features
    assert {feature.name for feature in sorted(ranking, key=lambda f: -f.importance)[:2]} == {
        "input[0]",
        "city",
    }
    assert "high" not in {feature.trust for feature in ranking}


def test_a_long_tail_shows_in_the_optimizers_state(tmp_path):
    torch.manual_seed(0)
    numbers = torch.randn(4096, 4)
    numbers[:, :2] = numbers[:, :2].exp()
    numbers = (numbers - numbers.mean(0)) / numbers.std(0)
    label = (numbers.clamp(max=1).sum(1, keepdim=True) + 0.5 * torch.randn(4096, 1) > 0).float()
    model = mlp(relu)
    optimizer = optim.Adam(model.parameters(), 0.005)
    for batch in torch.randint(4096, (300, 128)):
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(numbers[batch]), label[batch]).backward()
        optimizer.step()
    description = described(tmp_path, checkpoint(model, optimizer))
    with open_only(tmp_path) as reader:
        layer = layer_at(description.network, 5, Slots(description, reader), [reader])
        found = from_gradients(layer, np.arange(4), [ColumnMoments(0, 1, ASSUMED)] * 4)
    assert [moments.is_skewed for moments in found] == [True, True, False, False]
    drawn = found[0].values(np.random.default_rng(0).normal(size=100_000))
    assert (drawn.mean(), drawn.std(), drawn.min()) == pytest.approx((0, 1, -0.9), abs=0.05)


def test_squared_gradients_alone_claim_no_more_than_they_show(tmp_path):
    make = lambda: Tabular(("day", None, "city", "shop"))  # noqa: E731
    found = described(tmp_path, checkpoint(*trained(make, lambda m: optim.RMSprop(m.parameters(), 0.005))))
    is_right = rows_of(found) == {"day": (0, 5), "city": (9, 14), "shop": (14, 19)}
    assert is_right or "each table's rows" not in found.source


def test_without_that_state_the_order_is_a_stated_guess_that_never_predicts(tmp_path):
    model, _ = trained(Tabular)
    assert rows_of(described(tmp_path, model.state_dict())) == {
        "shop": (0, 5),
        "city": (5, 10),
        "day": (10, 15),
    }
    (report,) = tb_featimp.report(tmp_path).models
    assert {feature.trust for feature in report.features} == {"low"}
    assert any("takes shop, city and day in that order" in note for note in report.notes)
    with pytest.raises(CannotRunError, match="order of its inputs"):
        assert_predicts(tmp_path, model)


def test_an_assumed_structure_predicts_only_once_labelled_rows_confirm_it(tmp_path):
    model, optimizer = trained(lambda: Tabular(activation=torch.tanh))
    described(tmp_path, checkpoint(model, optimizer))
    columns, _ = held_back(model)
    with pytest.raises(CannotRunError, match="only assumed"):
        tb_featimp.predict(tmp_path, {name: values for name, values in columns.items() if name != "label"})
    with pytest.raises(CannotRunError, match="do not confirm"):
        tb_featimp.predict(tmp_path, {**columns, "label": columns["label"][::-1]}, label="label")
    assert "with tanh it fits" in assert_predicts(tmp_path, model).notes[0]
    with Workspace([Root(str(tmp_path))], Options(data=DataOptions(columns, "label"))) as workspace:
        assert "with tanh it fits" in workspace.ask(None, what_if, 0, {}, None, None).warnings[-1]


def test_a_skip_connection_is_noticed_by_momentum_or_by_labelled_rows(tmp_path):
    model, optimizer = trained(Residual)
    description = described(tmp_path, checkpoint(model, optimizer))
    assert (description.network, len(description.features)) == (None, 4)
    assert "momentum shows a skip" in description.notes[-1]
    described(tmp_path, model.state_dict())
    with pytest.raises(CannotRunError, match="skip connections"):
        assert_predicts(tmp_path, model)


def block():
    return nn.ModuleDict({"a": nn.Linear(8, 16), "b": nn.Linear(16, 8)})


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (lambda: nn.ModuleList([block(), block()]), "as a residual block does"),
        (lambda: nn.ModuleDict({"gate": nn.Linear(8, 8)}), "suggests a branch"),
        (lambda: nn.MultiheadAttention(8, 2), "in_proj_weight belongs to no"),
        (lambda: nn.Linear(8, 3), "branches"),
        (lambda: nn.Conv1d(1, 1, 3), "belongs to no plain dense layer"),
    ],
)
def test_no_chain_is_forced(middle, reason, tmp_path):
    model = nn.ModuleDict({"first": nn.Linear(4, 8), "middle": middle(), "last": nn.Linear(8, 1)})
    description = described(tmp_path, model.state_dict())
    assert description.network is None
    assert reason in description.notes[-1]


def test_a_bare_matrix_names_no_columns_since_it_could_be_applied_either_way(tmp_path):
    model = nn.Linear(8, 1)
    model.mixing = nn.Parameter(torch.ones(8, 3))
    assert described(tmp_path, model.state_dict()).features == ()


def test_a_whole_module_tells_its_activation_and_epsilon(tmp_path):
    model = nn.ModuleDict(
        {"a": nn.Linear(4, 8), "norm": nn.LayerNorm(8, 0.5), "f": nn.ELU(0.3), "b": nn.Linear(8, 1)}
    )
    norm = described(tmp_path, model).assumed.layers[1]
    assert (norm.activation, norm.slope, norm.epsilon) == ("elu", "0.3", 0.5)


def test_a_mapping_confirms_the_layers_with_one_line_or_states_them_all(tmp_path):
    model, _ = trained(lambda: Tabular((None, "day", "city", "shop"), nn.functional.leaky_relu, True))
    (logs := tmp_path / "logs").mkdir()
    described(logs, model.state_dict())
    features = (
        "features: [x0, x1, x2, x3"
        + "".join(f", {{name: {n}, table: embeddings.{n}.weight}}" for n in model.order[1:])
        + "]"
    )
    with open_only(logs) as reader:
        layers = starter(describe(reader)).partition("# layers:")[2].replace("\n# ", "\n")
    layers = layers.replace("unknown", "leaky_relu", 2).replace("unknown", "linear")
    for i, rest in enumerate(("activation: leaky_relu", f"layers:{layers}")):
        (tmp_path / f"{i}.yaml").write_text(f"{features}\n{rest}")
        assert assert_predicts(logs, model, features=tmp_path / f"{i}.yaml").notes == ()
