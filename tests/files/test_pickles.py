import collections
import contextlib
import io
import pickle
import sys
import zlib

import joblib
import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from tb_featimp import limits
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files import pickles
from tb_featimp.files.source import MemorySource
from tests.fuzzing import mutations

ARRAYS = {
    "floats": np.arange(6.0).reshape(2, 3),
    "fortran": np.asfortranarray(np.arange(6, dtype=np.float16).reshape(2, 3)),
    "transposed": np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    "big endian": np.arange(3, dtype=">i4"),
    "flags": np.array([True, False]),
    "text": np.array(["a", "größe"]),
    "bytes": np.array([b"a", b"bc"]),
    "objects": np.array([["a", None], [1.5, "b"]], object).T,
    "empty": np.zeros((0, 3)),
    "no axes": np.array(2.5),
}
PLAIN = {"a": [1, -(2**70), 2.5, None, True, "é\n", b"\xff", b""], (1, "b"): ((), (1,), (1, 2, 3, 4))}


def read(data, **options):
    return pickles.read_file(MemorySource("file.pkl", data), **options)


def dumped(value, **options):
    file = io.BytesIO()
    joblib.dump(value, file, **options)
    return file.getvalue()


def assert_same_arrays(found):
    for name, array in ARRAYS.items():
        assert found[name].dtype == array.dtype.newbyteorder("="), name
        assert found[name].tolist() == array.tolist(), name


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_gives_plain_values_arrays_and_instances(protocol):
    scaler = StandardScaler().fit([[1.0], [3.0]])
    scalars = [np.float32(1.5), np.int64(3), np.str_("x"), np.str_(""), np.bool_(False)]
    value = [PLAIN, ARRAYS, ARRAYS["text"], scalars, collections.OrderedDict(b={1}), scaler, len]
    data = pickle.dumps(value, protocol)
    plain, arrays, again, scalars, ordered, instance, function = read(data)
    assert pickles.may_be_pickle(data[: pickles.HEAD_BYTES])
    assert (plain, scalars, ordered) == (PLAIN, [1.5, 3, "x", "", False], {"b": [1]})
    assert_same_arrays(arrays)
    assert again is arrays["text"]
    assert (instance.name, instance.attributes["mean_"].tolist()) == ("StandardScaler", [2])
    assert function.name == "len"


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_joblib_files_are_read_past_arrays_of_any_type(compress):
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    data = dumped([tree, np.array(["2020"], "M8[s]"), ARRAYS], compress=compress)
    assert pickles.may_be_pickle(data[: pickles.HEAD_BYTES])
    assert_same_arrays(read(data)[2])


def test_arrays_of_older_and_newer_numpy_are_read():
    python2 = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x02\x85"
        b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89U\x02\x01\xfftb."
    )
    assert read(python2).tolist() == [1, 255]
    assert read(dumped(np.array(["a", "bc"], "T"))).tolist() == ["a", "bc"]


def test_a_pickle_that_would_write_a_file_writes_and_imports_nothing(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    found = read(pickle.dumps(Writes()))
    assert (found.name, found.args[1]) == ("open", "w")
    assert not list(tmp_path.iterdir())
    assert read(b"cthis\ns\n.") == pickles.Global("this", "s")
    assert "this" not in sys.modules


def test_pickles_in_a_row_are_read_one_at_a_time_with_their_persistent_ids():
    file = io.BytesIO(b"\x80\x02K\x07Q." + pickle.dumps("next") + b"rest")
    assert pickles.read_next(file, "f").value == 7
    assert (pickles.read_next(file, "f"), file.read()) == ("next", b"rest")


def test_the_walk_is_short_over_cycles_and_shared_parts():
    shared = ["leaf"]
    for _ in range(50):
        shared = [shared, shared]
    shared.append(shared)
    found = list(pickles.walk(read(pickle.dumps({"scaler": StandardScaler(), "shared": shared}))))
    assert len(found) < 120
    assert (("scaler", "with_mean"), True) in found
    assert ("shared", *[0] * 51) in [path for path, _ in found]


def test_keys_that_would_take_for_ever_to_hash_are_not_hashed():
    (key,) = read(b"\x80\x02})" + b"2\x86" * 200 + b"Ns.")
    assert isinstance(key, pickles.Instance)


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        (b"\x80\x04\x8e" + (1 << 60).to_bytes(8, "little"), "bytes"),
        (zlib.compress(pickle.dumps(bytes(2 << 20))), "bytes"),
        (b"(" * 2000, "nesting"),
        (b"N0" * 6000, "instructions"),
        (b"c_codecs\nencode\nq\x00(V" + b"a" * 99_999 + b"\nVlatin1\ntq\x01" + b"h\x00h\x01R" * 99, "copies"),
    ],
    ids=range(5),
)
def test_limits_are_named(data, limit, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICKLE_OPCODES", 10_000)
    with pytest.raises(LimitError, match=limit):
        read(data, max_bytes=1 << 20)


@pytest.mark.parametrize(
    "dump", [pickle.dumps, lambda v: pickle.dumps(v, 0), dumped, lambda v: dumped(v, compress=3)]
)
def test_fuzzed_pickles_are_read_or_refused(dump):
    data = dump([PLAIN, ARRAYS, OneHotEncoder().fit([["a"], ["b"]]), collections.OrderedDict(a=np.int8(1))])
    with pytest.raises(UnreadableError, match=r"file\.pkl is damaged"):
        read(data[:-5])
    for _, damaged in mutations(data, 300):
        with contextlib.suppress(UnreadableError):
            collections.deque(pickles.walk(read(damaged)), 0)
