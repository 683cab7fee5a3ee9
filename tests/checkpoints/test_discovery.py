"""Odd folders, bad files among good ones, and files that change while we look."""

import os
import pickle
import shutil

import numpy as np
import pytest

from tb_featimp.checkpoints import fingerprints
from tb_featimp.checkpoints.discovery import Finder, has_checkpoints
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.tensorflow.v1 import V1Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tests.checkpoints.reading import (
    as_path,
    assert_same,
    find,
    only_checkpoint,
    only_problem,
    open_only,
    steps,
    streamed,
)
from tests.checkpoints.saving import save_bundle, save_slices, save_v1, small_model, weights

DATA = ".data-00000-of-00001"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
SAVERS = {
    "bundle": lambda stem, seed: save_bundle(stem, weights(seed)),
    "v1": lambda stem, seed: save_v1(stem, weights(seed)),
    "keras": lambda stem, seed: small_model(seed).save(f"{stem}.keras"),
    "hdf5": lambda stem, seed: small_model(seed).save_weights(f"{stem}.weights.h5"),
}
each_format = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)


@pytest.mark.parametrize(
    "named", ["{outside}", "../outside/model-9", "C:\\\\logs\\\\model-2", "model-2-?????-of-00001", None]
)
def test_the_files_in_this_folder_are_read_whatever_the_state_file_says(tmp_path, named):
    save_bundle(tmp_path / "outside/model-9", weights())
    for step in (1, 2):
        save_bundle(tmp_path / f"my lögs/model-{step}", weights(step))
    if named:
        path = named.format(outside=tmp_path / "outside/model-9")
        (tmp_path / "my lögs/checkpoint").write_text(f'model_checkpoint_path: "{path}"\n')
    assert steps(tmp_path / "my lögs") == {"model": [1, 2]}


def test_a_checkpoint_saved_with_a_folder_as_its_prefix(tmp_path):
    save_bundle(tmp_path / "run/x", weights())
    for suffix in (".index", DATA):
        (tmp_path / f"run/x{suffix}").rename(tmp_path / "run" / suffix)
    assert steps(tmp_path) == {"run": [None]}
    with open_only(tmp_path / "run") as reader:
        assert_same(reader.read("dense/kernel"), weights()["dense/kernel"])


@pytest.mark.parametrize(
    ("format_name", "suffix"),
    [("bundle", ".index"), ("bundle", DATA), ("v1", ""), ("keras", ".keras"), ("hdf5", ".weights.h5")],
)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short|mark that ends"),
        (lambda _: b"", "empty"),
        (lambda _: LFS_POINTER, "git lfs pull"),
    ],
    ids=["truncated", "empty", "pointer"],
)
def test_a_bad_file_is_named_with_its_cause_and_the_rest_shows(tmp_path, format_name, suffix, spoil, cause):
    for step in (1, 2):
        SAVERS[format_name](tmp_path / f"model.ckpt-{step}", step)
    bad = tmp_path / f"model.ckpt-2{suffix}"
    bad.write_bytes(spoil(bad.read_bytes()))
    problem = only_problem(tmp_path)
    assert problem.path.startswith("model.ckpt-2")
    assert bad.name in problem.message
    assert any(words in problem.message for words in cause.split("|"))
    assert steps(tmp_path) == {"model.ckpt": [1]}


@pytest.mark.parametrize("suffix", [".index", DATA])
def test_half_of_a_bundle_names_the_missing_half(tmp_path, suffix):
    save_bundle(tmp_path / "model", weights())
    (tmp_path / f"model{suffix}").unlink()
    assert only_problem(tmp_path).message.startswith(f"model{suffix} is missing")


def test_a_missing_v1_shard_is_named(tmp_path):
    save_slices(tmp_path / "model.ckpt", [[("a", "", 1.0)], [("b", "", 2.0)]], version=1)
    (tmp_path / "model.ckpt-00000-of-00002").unlink()
    assert "1 of the 2 shards" in only_problem(tmp_path).message


def test_a_saved_model_without_variables_is_named(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"graph")
    assert "no variables/ folder" in only_problem(tmp_path).message


def test_leftovers_of_a_save_are_named_once_and_are_no_models(tmp_path):
    save_bundle(tmp_path / "model-1", weights())
    save_bundle(tmp_path / "model-2_temp/part-00000-of-00001", weights())
    save_bundle(tmp_path / "model-3_temp_0a1b2c/part-00000-of-00001", weights())
    (tmp_path / f"model-4{DATA}.tempstate123").write_bytes(b"half")
    assert steps(tmp_path) == {"model": [1]}
    paths = [problem.path for problem in find(tmp_path).problems]
    assert paths == ["model-2_temp", "model-3_temp_0a1b2c", f"model-4{DATA}.tempstate123"]


def test_other_peoples_files_are_passed_over_in_silence(tmp_path):
    for name in ["items.index", "torch.ckpt", "train-00000-of-00002", "checkpoint", "notes", "._model.keras"]:
        (tmp_path / name).write_bytes(b"PK something else entirely" * 5)
    found = find(tmp_path)
    assert (found.series, found.problems) == ((), ())


def test_a_fault_in_one_reader_hides_no_other_checkpoint(tmp_path, monkeypatch):
    for name in ("bundle", "v1"):
        SAVERS[name](tmp_path / f"{name}.ckpt", 1)
    monkeypatch.setattr(V1Reader, "_load", lambda _: 1 / 0)
    assert "ZeroDivisionError" in only_problem(tmp_path).message
    assert steps(tmp_path) == {"bundle.ckpt": [None]}


def test_a_missing_logdir_is_a_problem_not_an_error(tmp_path):
    assert "does not exist" in only_problem(tmp_path / "typo").message


@each_format
def test_a_deleted_checkpoint_stays_readable_while_open_and_is_named_after(tmp_path, save):
    save(tmp_path / "model.ckpt-1", 1)
    checkpoint = pickle.loads(pickle.dumps(only_checkpoint(tmp_path)))
    with open_checkpoint(checkpoint) as reader:
        shutil.rmtree(tmp_path)
        assert all(np.isfinite(streamed(reader, key)).all() for key in reader.tensors)
    with pytest.raises(UnreadableError, match="is gone"):
        open_checkpoint(checkpoint)


@each_format
def test_a_fingerprint_survives_a_copy_and_a_touch(tmp_path, save):
    (tmp_path / "a").mkdir()
    save(tmp_path / "a/model.ckpt", 1)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for path in (tmp_path / "b").iterdir():
        os.utime(path, (5, 5))
    assert only_checkpoint(tmp_path / "a").fingerprint == only_checkpoint(tmp_path / "b").fingerprint


@each_format
def test_a_rewrite_in_place_is_noticed_even_at_the_same_size_and_time(tmp_path, save):
    finder, found = Finder(Folder(str(tmp_path))), []
    for seed in (1, 2):
        save(tmp_path / "best.ckpt", seed)
        for path in tmp_path.iterdir():
            os.utime(path, (5, 5))
        found.append(finder.find().series[0].checkpoints[0])
    assert found[0].fingerprint != found[1].fingerprint
    with pytest.raises(UnreadableError, match="rewritten"):
        open_checkpoint(found[0])


def test_a_rewrite_of_a_large_file_without_checksums_is_noticed_also_in_mid_read(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "READ_WHOLE_BYTES", 0)
    path = tmp_path / "best.weights.h5"
    small_model(1).save_weights(path)
    os.utime(path, (5, 5))
    before = only_checkpoint(tmp_path)
    with open_checkpoint(before) as reader:
        small_model(2).save_weights(path)
        for use in (streamed, type(reader).read, lambda reader, key: reader.gather(key, np.array([0]))):
            with pytest.raises(UnreadableError, match="rewritten"):
                use(reader, "layers/dense/vars/0")
    assert only_checkpoint(tmp_path).fingerprint != before.fingerprint


def test_a_graph_that_arrives_after_the_index_changes_the_fingerprint(tmp_path):
    save_bundle(tmp_path / "model", weights())
    before = only_checkpoint(tmp_path)
    (tmp_path / "model.meta").write_bytes(b"graph")
    assert only_checkpoint(tmp_path).fingerprint != before.fingerprint


def test_a_refresh_opens_only_what_changed(tmp_path, monkeypatch):
    for name, save in SAVERS.items():
        save(tmp_path / f"{name}.ckpt-1", 1)
    (tmp_path / "bad.keras").write_bytes(b"bad")
    finder, opened, source = Finder(Folder(str(tmp_path))), [], Folder.source
    first = finder.find()
    monkeypatch.setattr(Folder, "source", lambda folder, path: opened.append(path) or source(folder, path))
    assert (finder.find(), opened) == (first, [])
    save_bundle(tmp_path / "bundle.ckpt-2", weights(2))
    assert len(finder.find().series[0].checkpoints) == 2
    assert opened == ["bundle.ckpt-2.index", f"bundle.ckpt-2{DATA}"]


def test_the_quick_look_goes_by_names_and_gives_up_in_time(tmp_path):
    folder = Folder(str(tmp_path))
    with open(as_path(tmp_path / "train/events.out.tfevents.1"), "w"):
        assert has_checkpoints(folder, 10) is False
    with open(as_path(tmp_path / "a/b/model.keras"), "w"):
        assert has_checkpoints(folder, 10) is True
    assert has_checkpoints(folder, 0) is None
    assert has_checkpoints(Folder(str(tmp_path / "typo")), 10) is False
