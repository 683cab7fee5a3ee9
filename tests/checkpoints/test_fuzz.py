"""A damaged file gives the right answer or a named error. Without a checksum, any answer will do."""

from collections import Counter
from typing import get_args

import h5py
import numpy as np
import pytest

from tb_featimp import limits
from tb_featimp.checkpoints.discovery import OUR_FAULT
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import RecordName
from tb_featimp.errors import UnreadableError
from tests.checkpoints.reading import find, streamed
from tests.checkpoints.saving import save_slices, small_model
from tests.checkpoints.tables import read_table, write_table
from tests.fuzzing import mutations

pytestmark = pytest.mark.timeout(0)  # The length of a run is the caller's choice.


def save_tensorflow(folder, version):
    values = np.random.default_rng(0).normal(size=(6, 4)).astype("float32")
    parts = [("w", "6 4 -:0,1", values[:, :1]), ("w", "6 4 -:1,3", values[:, 1:]), ("b", "", values[0])]
    others = [("global_step", "", np.int64(7)), ("words", "", ["red", "blue"]), ("h", "", np.float16([1, 2]))]
    save_slices(folder / "model.ckpt", [parts + others], version)


def save_compressed_index(folder):
    save_tensorflow(folder, 2)
    write_table(folder / "model.ckpt.index", read_table(folder / "model.ckpt.index"), snappy=True)


def save_shards(folder):
    small_model().save_weights(folder / "model.weights.json", max_shard_size=50 / 2**30)


def contents(logdir):
    """All that can be read, or None after a named error."""
    found = find(logdir)
    assert not [problem for problem in found.problems if OUR_FAULT in problem.message]
    if not found.series:
        return None
    checkpoint = found.series[0].checkpoints[0]
    result = {"step": checkpoint.step}
    try:
        with open_checkpoint(checkpoint) as reader:
            for key, info in reader.tensors.items():
                result[key] = info, repr(reader.read(key).tolist())
                if info.numeric and info.size:
                    result[key] += (
                        streamed(reader, key).tobytes(),
                        reader.gather(key, np.array([0])).tobytes(),
                    )
            return result | {name: reader.record(name) for name in get_args(RecordName)}
    except UnreadableError:
        return None


def tally(logdir, attempts):
    right, outcomes = contents(logdir), Counter()
    assert right
    for what in attempts:
        try:
            result = contents(logdir)
        except Exception as error:
            raise AssertionError(what) from error
        outcomes["refused" if result is None else "right" if result == right else "different"] += 1
    print(dict(outcomes))
    assert outcomes["refused"]
    return outcomes


def damage_file(path, runs):
    for what, damaged in mutations(path.read_bytes(), runs):
        path.write_bytes(damaged)
        yield what


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (lambda folder: save_tensorflow(folder, 2), "model.ckpt.index"),
        (save_compressed_index, "model.ckpt.index"),
        (lambda folder: save_tensorflow(folder, 2), "model.ckpt.data-00000-of-00001"),
        (lambda folder: save_tensorflow(folder, 1), "model.ckpt"),
        (lambda folder: small_model().save(folder / "model.keras"), "model.keras"),
    ],
    ids=["index", "compressed index", "data", "v1", "keras"],
)
def test_fuzzed_files_with_checksums_never_give_a_wrong_answer(tmp_path, save, name):
    save(tmp_path)
    assert tally(tmp_path, damage_file(tmp_path / name, 100))["different"] == 0


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (lambda folder: small_model().save_weights(folder / "model.weights.h5"), "model.weights.h5"),
        (lambda folder: small_model().save(folder / "model.h5"), "model.h5"),
        (save_shards, "model.weights.json"),
    ],
    ids=["weights", "legacy", "shards"],
)
def test_fuzzed_files_without_checksums_raise_only_named_errors(tmp_path, monkeypatch, save, name):
    monkeypatch.setattr(limits, "MAX_HELPER_SECONDS", 5)
    save(tmp_path)
    tally(tmp_path, damage_file(tmp_path / name, 100))


@pytest.mark.parametrize(("version", "name"), [(2, "model.ckpt.index"), (1, "model.ckpt")])
def test_fuzzed_entries_under_valid_checksums_raise_only_named_errors(tmp_path, version, name):
    save_tensorflow(tmp_path, version)
    entries = read_table(tmp_path / name)

    def damage_entries():
        joined = b"\xfe\xfe".join(entries.values())
        for what, damaged in mutations(joined, 200):
            write_table(tmp_path / name, dict(zip(entries, damaged.split(b"\xfe\xfe"), strict=False)))
            yield what

    tally(tmp_path, damage_entries())


@pytest.mark.slow
def test_fuzzed_files_for_libhdf5_raise_only_named_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELPER_SECONDS", 5)
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        file.create_dataset("layers/dense/vars/0", data=np.ones((4, 3)), compression="gzip")
        file["layers/dense/vars"].attrs["name"] = "dense"
    tally(tmp_path, damage_file(tmp_path / "model.weights.h5", 20))
