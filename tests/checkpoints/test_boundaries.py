"""Nothing in a logdir leads outside it, and no file can ask for unbounded memory or time."""

import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto

from tb_featimp import limits
from tb_featimp.files.folder import Folder
from tests.checkpoints.reading import as_path, find, only_problem, open_only
from tests.checkpoints.saving import save_bundle, weights
from tests.checkpoints.tables import read_table, write_table

KERNEL = "layers/dense/vars/0"

READ_ALL_UNDER_CAPS = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tests.checkpoints.reading import find

found = find(sys.argv[1])
outcomes = {problem.path: problem.message for problem in found.problems}
for checkpoint in (c for series in found.series for c in series.checkpoints):
    try:
        with open_checkpoint(checkpoint) as reader:
            reader.record("keras_config")
            counts = []
            for key, info in reader.tensors.items():
                if info.numeric:
                    receipts = reader.stream(key, 0, info.rows, lambda _, rows: counts.append(rows.size))
                    reader.verify(key, receipts)
                else:
                    reader.read(key)
        outcomes[checkpoint.path] = sum(counts)
    except UnreadableError as error:
        outcomes[checkpoint.path] = str(error)
assert not {"tensorflow", "keras", "h5py", "fsspec"} & sys.modules.keys()
print(json.dumps(outcomes))
"""


@pytest.fixture
def read_under_caps(request, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the caps are Linux's")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    command = [sys.executable, "-c", READ_ALL_UNDER_CAPS]
    return lambda logdir: json.loads(subprocess.check_output([*command, logdir], cwd=request.config.rootpath))


def declare(prefix, shape, **fields):
    save_bundle(prefix, weights(other=1.0))
    index = prefix.with_suffix(".index")
    entries = read_table(index)
    entry = BundleEntryProto.FromString(entries[b"dense/kernel"])
    entry.ClearField("shape")
    entry.MergeFrom(BundleEntryProto(shape={"dim": [{"size": size} for size in shape]}, **fields))
    write_table(index, {**entries, b"dense/kernel": entry.SerializeToString()})


def zip_with_zeros(path, member, megabytes, weights_file):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, content in {"config.json": "{}", "model.weights.h5": weights_file.read_bytes()}.items():
            if name != member:
                file.writestr(name, content)
        with file.open(member, "w") as zeros:
            for _ in range(megabytes):
                zeros.write(bytes(1 << 20))


def test_files_that_declare_too_much_are_refused_in_bounded_memory_and_time(tmp_path, read_under_caps):
    logs = tmp_path / "logs"
    declare(logs / "rows", [1 << 40, 3])
    declare(logs / "bytes", [1 << 40, 3], size=12 << 40)
    declare(logs / "overflow", [1 << 62, 1 << 62])
    declare(logs / "negative", [-1, 3])
    declare(
        logs / "slices", [30_000], slices=[{"extent": [{"start": i, "length": 1}]} for i in range(30_000)]
    )
    declare(logs / "axes", [1] * 100)
    declare(logs / "strings", [1 << 40], dtype="DT_STRING")
    with h5py.File(tmp_path / "small.h5", "w") as file:
        file[KERNEL] = np.ones(3)
    zip_with_zeros(logs / "weights.keras", "model.weights.h5", 70, tmp_path / "small.h5")
    zip_with_zeros(logs / "config.keras", "config.json", 70, tmp_path / "small.h5")
    for name, options in {"unwritten": {}, "chunked": {"chunks": (64, 64)}}.items():
        with h5py.File(logs / f"{name}.h5", "w") as file:
            file.create_dataset(KERNEL, (1 << 30, 1 << 10), "f4", **options)
    with h5py.File(logs / "deep.h5", "w") as file:
        file["vars/" * (limits.MAX_NESTING + 1) + "0"] = 1.0
    expected = {
        "rows": "does not fit",
        "bytes": "cut short",
        "overflow": "impossible shape",
        "negative": "impossible shape",
        "axes": "axes",
        "slices": "fewer partitions",
        "strings": "read in one piece",
        "weights.keras": "would unpack",
        "config.keras": "would unpack",
        "unwritten.h5": "never written",
        "chunked.h5": "would unpack",
        "deep.h5": "nests groups",
    }
    outcomes = read_under_caps(logs)
    assert {path: words for path, words in expected.items() if words in outcomes[path]} == expected


def test_a_table_larger_than_the_memory_allowed_streams(tmp_path, read_under_caps):
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        file.create_dataset(KERNEL, (5_000_000, 64), "f4")[-1] = 1  # A sparse file of 1.3 GB.
    assert read_under_caps(tmp_path) == {"model.weights.h5": 5_000_000 * 64}


def test_too_many_tensors_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TENSORS", 2)
    save_bundle(tmp_path / "model", weights(a=1.0, b=2.0))
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.update({f"vars/{i}": 1.0 for i in range(3)})
    assert ["over 2 tensors" in problem.message for problem in find(tmp_path).problems] == [True, True]


def link(file, outside):
    file["layers/dense/vars/1"] = h5py.ExternalLink(outside, "secret")


def external_storage(file, outside):
    file.create_dataset("layers/dense/vars/1", (3,), "f8", external=[(outside, 0, 24)])


def virtual(file, outside):
    layout = h5py.VirtualLayout((3,), "f8")
    layout[:] = h5py.VirtualSource(outside, "secret", (3,))
    file.create_virtual_dataset("layers/dense/vars/1", layout)


@pytest.mark.parametrize("refer", [link, external_storage, virtual])
def test_hdf5_that_refers_to_another_file_is_refused(tmp_path, refer):
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file["secret"] = np.ones(3)
    with h5py.File(as_path(tmp_path / "logs/model.weights.h5"), "w") as file:
        file[KERNEL] = np.ones(3)
        refer(file, str(tmp_path / "outside.h5"))
    assert "vars/1 in model.weights.h5 refers to another file" in only_problem(tmp_path / "logs").message


def test_a_group_that_holds_itself_is_read_once(tmp_path):
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        file[KERNEL] = np.ones(3)
        file["layers/dense/again"] = file["layers"]
    with open_only(tmp_path) as reader:
        assert list(reader.tensors) == [KERNEL]


def test_a_list_of_shards_cannot_name_a_file_elsewhere(tmp_path):
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file[KERNEL] = np.ones(3)
    with open(as_path(tmp_path / "logs/model.weights.json"), "w") as file:
        json.dump({"weight_map": {"/layers/dense/vars": "../outside.h5"}}, file)
    assert "not beside it" in only_problem(tmp_path / "logs").message


def test_a_vocabulary_is_read_from_the_logdir_or_the_allowed_folder_and_nowhere_else(tmp_path):
    logs = tmp_path / "logs"
    save_bundle(logs / "run/model", weights())
    for path in ["logs/run/a.txt", "logs/a.txt", "logs/user/a.txt", "private/b.txt"]:
        with open(as_path(tmp_path / path), "w") as file:
            file.write(path)
    outside = [
        str(tmp_path / "private/b.txt"),
        "../../private/b.txt",
        "run/../../private/b.txt",
        "..\\..\\private\\b.txt",
    ]
    with open_only(logs) as reader:
        assert reader.asset("/home/them/a.txt") == b"logs/run/a.txt"
        assert reader.asset("gs://bucket/data/user/a.txt") == b"logs/user/a.txt"
        assert {reader.asset(path) for path in [*outside, "", "..", "user", "a\0", "x" * 5000]} == {None}
    with open_only(logs, vocabulary_folder=Folder(str(tmp_path / "private"))) as reader:
        assert {reader.asset(path) for path in outside} == {b"private/b.txt"}
