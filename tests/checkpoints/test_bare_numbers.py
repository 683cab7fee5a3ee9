"""A number in a file's name is an epoch only where something bears that out."""

import pytest
import torch

import tb_featimp


def train(seed, data_seed=0, epochs=1, batches=4):
    """Yields the model and its optimizer after each epoch."""
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    torch.manual_seed(data_seed)
    for _ in range(epochs):
        for x in torch.randn(batches, 16, 8):
            optimizer.zero_grad()
            (model(x) - x[:, :1]).square().mean().backward()
            optimizer.step()
        yield model, optimizer


def save(path, trained, with_state=False):
    model, optimizer = trained
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state if with_state else state["model"], path)


def read(logdir):
    """Returns each model's steps with their unit, and whether a note doubts them."""
    return {
        m.name: (m.steps and (m.step_unit, *m.steps), any("“epoch” before" in note for note in m.notes))
        for m in tb_featimp.report(logdir).models
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlp_32", {"mlp": ((), True)}),
        ("mlp_epoch_32", {"mlp_epoch": (("epoch", 32), False)}),
        ("mlp_032", {"mlp": (("epoch", 32), False)}),
        ("mlp_32_0.25", {"mlp": (("epoch", 32), False)}),
    ],
)
def test_a_lone_file_has_an_epoch_only_if_its_name_marks_one(tmp_path, name, expected):
    save(tmp_path / f"{name}.pt", next(train(0)))
    assert read(tmp_path) == expected


@pytest.mark.parametrize(("logged", "expected"), [(3, (("epoch", 3), False)), (9, ((), True))])
def test_summaries_that_end_at_the_number_show_it_to_be_the_epoch(tmp_path, logged, expected):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        for epoch in range(1, logged + 1):
            writer.add_scalar("loss", 1 / epoch, epoch)
    save(tmp_path / "model_3.pt", next(train(0)))
    assert read(tmp_path) == {"model": expected}


@pytest.mark.parametrize(("seeds", "with_state"), [((1, 2, 3), False), ((0, 0, 0), True)])
def test_an_ensembles_members_are_models_of_their_own(tmp_path, seeds, with_state):
    for number, seed in enumerate(seeds, 1):
        save(tmp_path / f"model_{number}.pt", next(train(seed, data_seed=number)), with_state)
    assert read(tmp_path) == {f"model_{number}": ((), False) for number in (1, 2, 3)}


@pytest.mark.parametrize(
    ("numbers", "with_state", "unit", "is_doubted"),
    [((0, 1, 2), True, "epoch", False), ((4, 8, 12), True, "step", False), ((1, 2, 3), False, "epoch", True)],
)
def test_the_saves_of_one_training_stay_a_series(tmp_path, numbers, with_state, unit, is_doubted):
    for number, trained in zip(numbers, train(0, epochs=3), strict=True):
        save(tmp_path / f"model_{number}.pt", trained, with_state)
    assert read(tmp_path) == {"model": ((unit, *numbers), is_doubted)}


def test_a_file_that_replaces_the_one_before_keeps_its_history(tmp_path):
    for number, trained in enumerate(train(0, epochs=3), 1):
        (tmp_path / f"model_{number - 1}.pt").unlink(missing_ok=True)
        save(tmp_path / f"model_{number}.pt", trained)
        found = read(tmp_path)
    assert found == {"model": (("epoch", 1, 2, 3), True)}


@pytest.mark.parametrize(("counts", "names"), [((40, 40), ["model_1", "model_2"]), ((40, 80), ["model"])])
def test_a_keras_optimizers_count_tells_members_from_epochs(tmp_path, counts, names):
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.optimizer.build(model.trainable_variables)
    for number, count in enumerate(counts, 1):
        model.optimizer.iterations.assign(count)
        model.set_weights([values + 0.1 for values in model.get_weights()])
        model.save(tmp_path / f"model_{number}.keras")
    found = read(tmp_path)
    assert sorted(found) == names
    assert not any(is_doubted for _, is_doubted in found.values())
