"""Files that PyTorch, Lightning and safetensors wrote are read as they read them."""

import contextlib
import copy
import pickle
import warnings
import zipfile

import joblib
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sklearn.preprocessing import StandardScaler
from torch import nn

from tb_featimp.checkpoints.discovery import OUR_FAULT, has_checkpoints
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tests.checkpoints.reading import find, only_problem, open_only, steps, streamed
from tests.fuzzing import mutations


def small():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 1)).eval()


def stepped(model):
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(5, 3)).sum().backward()
    optimizer.step()
    return optimizer


def save_old(value, path):
    torch.save(value, path, _use_new_zipfile_serialization=False)


def save_in_archive(model, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model_params.json", "{}")
        with archive.open("network.pt", "w") as file:
            torch.save(model.state_dict(), file)


def save_shards(model, path):
    items = list(model.state_dict().items())
    for i in range(2):
        save_file(dict(items[i::2]), path.with_name(f"model-0000{i + 1}-of-00002.safetensors"))


def save_without_checksums(model, path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(model.state_dict(), path)
    finally:
        torch.serialization.set_crc32_options(True)


def save_script(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.script(model).save(path)


def save_everything(model, path):
    optimizer = stepped(copy.deepcopy(model)).state_dict()
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.ones(1))
    torch.save(
        {"ema": small().double().state_dict(), "a": {"net": model.state_dict()}, "o": optimizer, "l": loss},
        path,
    )


WAYS = {
    "state.pth": lambda model, path: torch.save(model.state_dict(), path),
    "no_extension": lambda model, path: torch.save(dict(model.state_dict()), path),
    "whole.pkl": torch.save,
    "old.pth.tar": lambda model, path: save_old(model.state_dict(), path),
    "old_whole.model": save_old,
    "parallel.ckpt": lambda model, path: torch.save(nn.DataParallel(model).state_dict(), path),
    "compiled.bin": lambda model, path: torch.save(
        {f"_orig_mod.{k}": v for k, v in model.state_dict().items()}, path
    ),
    "everything.pt": save_everything,
    "dumped.pkl": lambda model, path: path.write_bytes(pickle.dumps(model)),
    "unchecked.pt": save_without_checksums,
    "archive.zip": save_in_archive,
    "script.pt": save_script,
    "exported.pt2": lambda model, path: torch.export.save(
        torch.export.export(model, (torch.ones(2, 3),)), path
    ),
    "model.safetensors": lambda model, path: save_file(model.state_dict(), path),
    "shards.safetensors": save_shards,
}


def assert_holds(reader, state):
    for key, tensor in state.items():
        expected = tensor.double().numpy()
        assert reader.tensors[key].dtype == str(tensor.dtype).removeprefix("torch.")
        np.testing.assert_array_equal(reader.read(key).astype(float), expected, strict=True)
        np.testing.assert_array_equal(streamed(reader, key, [1]).astype(float).ravel(), expected.ravel())


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_gives_the_state_dict(name, tmp_path):
    WAYS[name](small(), tmp_path / name)
    assert has_checkpoints(Folder(str(tmp_path)), 10)
    with open_only(tmp_path) as reader:
        assert_holds(reader, small().state_dict())


@pytest.mark.parametrize("save", [torch.save, save_old])
def test_views_shared_storages_and_narrow_types(save, tmp_path):
    whole = torch.arange(24.0).reshape(4, 6)
    views = {"a.weight": whole, "t": whole.T, "rows": whole[1:3], "cut": whole[:, 1::2], "one": whole[2, 3]}
    views |= {
        "wide": whole[0].expand(3, 6),
        "half": whole.half(),
        "brain": whole.bfloat16().T,
        "is": whole > 3,
    }
    save({**views, "sparse": whole.to_sparse()}, tmp_path / "m.pt")
    with open_only(tmp_path) as reader:
        assert_holds(reader, views)
        assert not reader.tensors["sparse"].numeric


def test_names_a_scaler_and_statistics_are_kept_beside_the_model(tmp_path):
    scaler, model = StandardScaler().fit([[1.0], [3.0]]), small()
    saved = {"columns": ["a", "b"], "scaler": scaler, "stats": {"mean": torch.ones(3)}}
    torch.save({**saved, "model": model.state_dict(), "opt": stepped(model).state_dict()}, tmp_path / "m.pt")
    with open_only(tmp_path) as reader:
        extras = reader.extras()
    assert extras.keys() == saved.keys()
    assert (extras["columns"], extras["stats"]["mean"].tolist()) == (["a", "b"], [1, 1, 1])
    assert extras["scaler"].attributes["mean_"].tolist() == [2]


def test_different_state_dicts_are_parts_of_one_model(tmp_path):
    torch.save(
        {"encoder": nn.Linear(3, 4).state_dict(), "head": nn.Linear(4, 1).state_dict()}, tmp_path / "m.pt"
    )
    with open_only(tmp_path) as reader:
        assert list(reader.tensors) == ["encoder.weight", "encoder.bias", "head.weight", "head.bias"]


def test_a_module_among_the_hyperparameters_is_no_second_model(tmp_path):
    outer = nn.ModuleDict({"net": small()})
    torch.save(
        {"state_dict": outer.state_dict(), "hyper_parameters": {"net": outer.net}}, tmp_path / "m.ckpt"
    )
    with open_only(tmp_path) as reader:
        assert list(reader.tensors) == list(outer.state_dict())


def test_steps_come_from_the_file_before_its_name(tmp_path):
    for number in (1, 2):
        state = nn.Linear(2, 2).state_dict()
        torch.save({"model": state, "epoch": number - 1}, tmp_path / f"a_{number}.pt")
        torch.save(
            {"model": state, "epoch": number, "global_step": torch.tensor(50 * number)},
            tmp_path / f"b_{number}.pt",
        )
        torch.save(state, tmp_path / f"c_{number}.pt")
    torch.save({"model": state, "epoch": 2, "global_step": 100, "more": 1}, tmp_path / "last.pt")
    assert steps(tmp_path) == {"a": [0, 1], "b": [50, 100], "c": [1, 2]}
    assert [series.step_unit for series in find(tmp_path).series] == ["epoch", "step", "epoch"]


def test_other_pickles_and_archives_are_passed_over(tmp_path):
    joblib.dump(StandardScaler(), tmp_path / "scaler.joblib", compress=3)
    (tmp_path / "columns.pkl").write_bytes(pickle.dumps(["torch", "lamp"]))
    (tmp_path / "broken.pkl").write_bytes(b"\x80\x04broken")
    (tmp_path / "broken.zip").write_bytes(b"PK\x03\x04broken")
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("rows.bin", "1,2")
    found = find(tmp_path)
    assert (found.series, found.problems) == ((), ())
    assert has_checkpoints(Folder(str(tmp_path)), 10) is False


@pytest.mark.parametrize(
    ("make", "held"),
    [
        (lambda: {"X": torch.ones(9, 3), "class_weights": torch.ones(2, 2)}, "X, class_weights"),
        (lambda: torch.ones(9, 3), "one tensor"),
        (lambda: stepped(small()).state_dict(), "an optimizer's state"),
        (nn.ReLU, "an object of the class ReLU"),
    ],
)
def test_a_file_with_no_network_is_named_as_such(make, held, tmp_path):
    torch.save(make(), tmp_path / "m.pt")
    assert f"holds no network, only {held}" in only_problem(tmp_path).message


@pytest.mark.parametrize(
    "name", ["state.pth", "old.pth.tar", "parallel.ckpt", "whole.pkl", "model.safetensors"]
)
def test_a_file_that_is_cut_short_says_so(name, tmp_path):
    WAYS[name](small(), tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    assert "cut short" in only_problem(tmp_path).message


def test_a_missing_shard_is_named(tmp_path):
    save_shards(small(), tmp_path / "x")
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    assert "one of 2 shards" in only_problem(tmp_path).message


def test_a_changed_value_fails_its_checksum(tmp_path):
    torch.save({"weight": torch.full((9, 9), 1.5)}, tmp_path / "m.pt")
    data = (tmp_path / "m.pt").read_bytes()
    (tmp_path / "m.pt").write_bytes(data.replace(np.float32(1.5).tobytes(), bytes(4), 1))
    with open_only(tmp_path) as reader, pytest.raises(UnreadableError, match="checksum"):
        streamed(reader, "weight", [4])


def test_a_small_file_cannot_describe_an_endless_model(tmp_path):
    module = nn.Linear(1, 1)
    for _ in range(40):
        module = nn.Sequential(module, module)
    torch.save(module, tmp_path / "m.pt")
    assert "too many" in only_problem(tmp_path).message
    torch.save({"weight": torch.ones(1, 1).expand(1 << 20, 1 << 10)}, tmp_path / "m.pt")
    with open_only(tmp_path) as reader, pytest.raises(UnreadableError, match="would unpack"):
        reader.read("weight")


@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    "name",
    ["everything.pt", "old.pth.tar", "old_whole.model", "dumped.pkl", "unchecked.pt", "model.safetensors"],
)
def test_fuzzed_files_are_read_or_refused(name, tmp_path):
    WAYS[name](small(), tmp_path / name)
    for what, damaged in mutations((tmp_path / name).read_bytes(), 60):
        (tmp_path / name).write_bytes(damaged)
        found = find(tmp_path)
        assert not [problem for problem in found.problems if OUR_FAULT in problem.message], what
        for series in found.series:
            with contextlib.suppress(UnreadableError), open_checkpoint(series.checkpoints[0]) as reader:
                reader.extras(), reader.record("torch_contents")
                for key in reader.tensors:
                    reader.read(key), streamed(reader, key)
