"""Our readers and h5py agree on files that Keras wrote."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import ml_dtypes
import numpy as np
import pytest
from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

from tb_featimp import limits
from tb_featimp.checkpoints import checksums
from tb_featimp.checkpoints.hdf5 import helper
from tb_featimp.checkpoints.keras import archive
from tb_featimp.errors import UnreadableError
from tests.checkpoints.reading import assert_same, find, only_problem, open_only, streamed
from tests.checkpoints.saving import small_model

KERNEL = "layers/dense/vars/0"
KERAS_2_FILES = [
    p for p in Path(__file__).parents[1].glob("fixtures/keras2/**/*") if p.suffix in (".h5", ".keras")
]


@pytest.fixture(scope="module")
def model():
    model = small_model()
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def assert_matches_h5py(reader, path):
    source = zipfile.Path(path, "model.weights.h5").open("rb") if zipfile.is_zipfile(path) else path
    with h5py.File(source) as file:
        keys = []
        file.visit(keys.append)
        datasets = {key: file[key] for key in keys if isinstance(file[key], h5py.Dataset)}
        assert reader.tensors.keys() == datasets.keys()
        for key, dataset in datasets.items():
            values = np.array(
                dataset[()], object if dataset.dtype.kind in "OS" else dataset.dtype.newbyteorder("=")
            )
            assert_same(reader.read(key), values)
            if reader.tensors[key].numeric and values.size:
                assert_same(streamed(reader, key, [1]).reshape(values.shape), values)
        attributes = json.loads(reader.record("hdf5_attributes"))
        assert attributes.keys() == {"", *keys} - datasets.keys()
        for group, found in attributes.items():
            assert found == {name: as_text(value) for name, value in file[group or "/"].attrs.items()}


def as_text(value):
    if isinstance(value, np.ndarray):
        return [as_text(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def test_an_archive(tmp_path, model):
    model.save(tmp_path / "model.keras")
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, tmp_path / "model.keras")
        assert_same(reader.read(KERNEL), model.get_weights()[0])
        assert json.loads(reader.record("keras_config"))["config"]["name"] == "small"


def test_weights_alone_take_a_config_only_from_json_of_the_same_name(tmp_path, model):
    model.save_weights(tmp_path / "model.weights.h5")
    (tmp_path / "config.json").write_text(model.to_json())
    for text, expected in [('{"rate": 0.1}', None), (model.to_json(), model.to_json().encode())]:
        (tmp_path / "model.json").write_text(text)
        with open_only(tmp_path) as reader:
            assert_matches_h5py(reader, tmp_path / "model.weights.h5")
            assert reader.record("keras_config") == expected


@pytest.mark.parametrize("name", ["model.h5", "model.hdf5", "model.keras"])
def test_a_legacy_file_under_any_extension(tmp_path, model, name):
    model.save(tmp_path / "model.h5")
    (tmp_path / "model.h5").rename(tmp_path / name)
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, tmp_path / name)
        assert json.loads(reader.record("keras_config"))["class_name"] == "Sequential"
        assert json.loads(reader.record("keras_training"))["loss"] == "mse"


def test_legacy_weights_alone(tmp_path, model):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        save_weights_to_hdf5_group(file, model)
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, tmp_path / "weights.h5")
        assert reader.record("keras_config") is None


@pytest.mark.parametrize("path", KERAS_2_FILES, ids=lambda path: path.name)
def test_files_from_keras_2(tmp_path, path):
    shutil.copy(path, tmp_path)
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, path)


@pytest.mark.parametrize(("name", "zipped"), [("model.keras", True), ("model", False)])
def test_a_vocabulary_comes_from_the_models_own_assets_only(tmp_path, name, zipped):
    lookup = keras.layers.StringLookup(output_mode="one_hot")
    lookup.set_vocabulary(["red", "blue"])
    model = keras.Sequential([keras.Input((1,), dtype="string"), lookup, keras.layers.Dense(1)])
    model.save(tmp_path / name, zipped=zipped)
    (tmp_path / "vocabulary.txt").write_text("another layer's")
    with open_only(tmp_path) as reader:
        assert json.loads(reader.record("keras_config"))["class_name"] == "Sequential"
        assert reader.asset("assets/layers/string_lookup/vocabulary.txt").split() == [
            b"[UNK]",
            b"red",
            b"blue",
        ]
        assert reader.asset("assets/layers/other/vocabulary.txt") is None
        assert reader.asset("assets/../../vocabulary.txt") is None


def test_sharded_weights_are_one_checkpoint_that_needs_every_shard(tmp_path, model):
    model.save_weights(tmp_path / "logs.weights.h5")
    logs = tmp_path / "logs"
    logs.mkdir()
    model.save_weights(logs / "model.weights.json", max_shard_size=60 / 2**30)
    assert len(list(logs.glob("*.h5"))) > 2
    with open_only(logs) as reader:
        assert_matches_h5py(reader, tmp_path / "logs.weights.h5")
    (logs / "model_00001.weights.h5").unlink()
    assert "model_00001.weights.h5" in only_problem(logs).message


def test_an_archive_that_was_zipped_again_with_compression(tmp_path, model):
    model.save(tmp_path / "folder", zipped=False)
    (tmp_path / "logs").mkdir()
    Path(shutil.make_archive(tmp_path / "again", "zip", tmp_path / "folder")).rename(
        tmp_path / "logs/m.keras"
    )
    with open_only(tmp_path / "logs") as reader:
        assert_matches_h5py(reader, tmp_path / "logs/m.keras")


@pytest.mark.parametrize("large", [False, True])
def test_a_wrong_bit_in_an_archives_weights_is_caught(tmp_path, model, monkeypatch, large):
    if large:
        monkeypatch.setattr(archive, "CHECKED_ON_OPENING_BYTES", 0)
        monkeypatch.setattr(checksums, "_TASK_BYTES", 3000)
    model.save(tmp_path / "model.keras")
    with open_only(tmp_path) as reader:
        assert_same(streamed(reader, KERNEL), model.get_weights()[0])
    data = bytearray((tmp_path / "model.keras").read_bytes())
    data[data.index(model.get_weights()[0].tobytes())] ^= 1
    (tmp_path / "model.keras").write_bytes(data)
    with pytest.raises(UnreadableError, match="checksum"), open_only(tmp_path) as reader:
        streamed(reader, KERNEL)


def test_bfloat16_weights(tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, dtype="bfloat16")])
    model.save_weights(tmp_path / "model.weights.h5")
    with open_only(tmp_path) as reader:
        assert_same(reader.read(KERNEL), model.get_weights()[0].astype(ml_dtypes.bfloat16))


def fill_with_everything(file, layer, **storage):
    rng = np.random.default_rng(0)
    group = file.create_group(f"layers\\{layer}/vars")
    group.attrs.update(name="dense é", fixed=np.array([b"a", b"bcd"]), many=["x", "", "y" * 5000], none=[])
    for dtype in ("f2", "f4", "f8", ">f4", "i1", "u2", ">i4", "i8", "?"):
        group.create_dataset(
            dtype, data=(rng.normal(size=(5, 2, 3)) * 9).astype("i8").astype(dtype), **storage
        )
    group.update(scalar=1.5, empty=np.zeros((0, 3)), word="été", fixed=np.array([b"a", b"bcd"]))
    group.create_dataset("words", data=["red", "", "blue"], dtype=h5py.string_dtype())
    for number in range(300):  # Enough for a B-tree of two levels.
        file[f"optimizer/vars/{number}"] = np.full(2, number)
    file["alias"] = h5py.SoftLink("/optimizer")


def test_every_type_and_odd_names_are_read_without_libhdf5(tmp_path, monkeypatch):
    monkeypatch.delattr(helper, "read_catalog")
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        fill_with_everything(file, "dense <b>")
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, tmp_path / "model.weights.h5")


@pytest.mark.parametrize(
    ("layout", "layer", "storage"), [("latest", "dense", {"compression": "gzip"}), ("earliest", "âge", {})]
)
def test_compression_and_accented_names_are_read_through_the_child_process(tmp_path, layout, layer, storage):
    with h5py.File(tmp_path / "model.weights.h5", "w", libver=layout) as file:
        fill_with_everything(file, layer, **storage)
    with open_only(tmp_path) as reader:
        assert_matches_h5py(reader, tmp_path / "model.weights.h5")


def test_a_child_process_that_overruns_its_time_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELPER_SECONDS", 0)
    with h5py.File(tmp_path / "model.weights.h5", "w", libver="latest") as file:
        file[KERNEL] = np.ones(3)
    assert "ran out of time" in only_problem(tmp_path).message


@pytest.mark.parametrize("layout", ["earliest", "latest"])
def test_a_data_file_is_no_model_and_no_problem(tmp_path, layout, monkeypatch):
    monkeypatch.delattr(helper, "_run_child")
    with h5py.File(tmp_path / "train.h5", "w", libver=layout) as file:
        file.create_dataset("features", data=np.ones((9, 3)), compression="gzip")
    with h5py.File(tmp_path / "soil.h5", "w") as file:
        file["layers/depth"] = np.ones(3)
    found = find(tmp_path)
    assert (found.series, found.problems) == ((), ())
