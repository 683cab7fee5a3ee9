"""Our readers and TensorFlow's agree on files that TensorFlow wrote."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.checkpoints import pieces
from tb_featimp.checkpoints.tensorflow import table
from tb_featimp.errors import UnreadableError
from tests.checkpoints.reading import assert_same, open_only, streamed
from tests.checkpoints.saving import save_bundle, save_slices, save_v1

COMMON = ["float32", "float64", "float16", "int8", "int16", "int32", "int64", "uint8", "uint16", "bool"]
COMMON += ["complex64", "complex128", "string", "qint8", "quint8", "qint32"]
DTYPES = {1: COMMON, 2: [*COMMON, "bfloat16", "uint32", "uint64"]}


def random_tensor(rng, dtype, shape):
    if dtype == "string":
        words = [rng.bytes(rng.choice([0, 3, 200])) for _ in range(int(np.prod(shape)))]
        return tf.constant(words, tf.string, shape)
    if dtype.startswith("q"):
        return tf.bitcast(random_tensor(rng, dtype[1:], shape), tf.as_dtype(dtype))
    values = rng.normal(size=shape) * 40 + (1j * rng.normal(size=shape) if "complex" in dtype else 0)
    values = values > 0 if dtype == "bool" else np.int64(values) if "int" in dtype else values
    return tf.constant(np.asarray(values).astype(tf.as_dtype(dtype).as_numpy_dtype))


def random_slices(rng, name, tensor):
    """Cuts along any number of axes, at uneven places."""
    shape = tensor.shape.as_list()
    if not shape or 0 in shape or rng.random() < 0.3:
        return [(name, "", tensor)]
    edges = [sorted({0, n, *rng.integers(0, n, rng.integers(0, 3)).tolist()}) for n in shape]
    slices = []
    for box in itertools.product(*map(itertools.pairwise, edges)):
        extents = (
            "-" if b - a == n and rng.random() < 0.5 else f"{a},{b - a}"
            for (a, b), n in zip(box, shape, strict=True)
        )
        part = tensor.numpy()[tuple(slice(*span) for span in box)]
        slices.append(
            (name, f"{' '.join(map(str, shape))} {':'.join(extents)}", tf.constant(part, tensor.dtype))
        )
    return slices


def as_array(tensor):
    if tensor.dtype.is_quantized:
        tensor = tf.bitcast(tensor, tf.as_dtype(tensor.dtype.name[1:]))
    return np.array(tensor.numpy(), object if tensor.dtype == tf.string else None)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("seed", range(20))
def test_random_shapes_types_shards_and_slices(tmp_path, monkeypatch, version, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(pieces, "CHUNK_BYTES", int(rng.choice([16, 500, 1 << 20])))
    monkeypatch.setattr(table, "CHECKED_AT_ONCE_BYTES", int(rng.choice([0, 1 << 20])))
    tensors = {}
    for number, dtype in enumerate(rng.choice(DTYPES[version], 8).tolist()):
        shape = rng.choice([0, 1, 2, 5, 9], rng.integers(0, 4), p=[0.04, 0.16, 0.2, 0.3, 0.3]).tolist()
        shape[:1] = [int(rng.choice([n, 70, 300])) for n in shape[:1]]
        tensors[f"läyer <{number}>/w"] = random_tensor(rng, dtype, shape)
    slices = [part for name, tensor in tensors.items() for part in random_slices(rng, name, tensor)]
    slices = [slices[i] for i in rng.permutation(len(slices))]
    count = int(rng.integers(1, 4))
    prefix = tmp_path / "model.ckpt"
    save_slices(prefix, [slices[i::count] for i in range(count)], version)

    with open_only(tmp_path) as reader:
        assert reader.tensors.keys() == tensors.keys()
        for key, saved in tensors.items():
            expected, info = as_array(saved), reader.tensors[key]
            # TensorFlow saves slices of these types but cannot join them again.
            if version == 2 and saved.dtype.name not in ("float16", "uint16", "uint32", "uint64"):
                (restored,) = tf.raw_ops.RestoreV2(
                    prefix=str(prefix), tensor_names=[key], shape_and_slices=[""], dtypes=[saved.dtype]
                )
                assert_same(as_array(restored), expected)
            assert (info.shape, info.dtype) == (expected.shape, saved.dtype.name)
            assert_same(reader.read(key), expected)
            if info.numeric and info.size:
                matrix, rows = expected.reshape(info.rows, info.width), rng.integers(0, info.rows, 12)
                assert_same(streamed(reader, key, rng.integers(0, info.rows, 3).tolist()), matrix)
                assert_same(reader.gather(key, rows), matrix[rows])


@pytest.mark.parametrize("version", [1, 2])
def test_slices_that_start_at_large_offsets(tmp_path, version):
    values = np.arange(1_100_000).astype("int8")
    edges = [0, 63, 64, 8191, 8192, 1_048_575, 1_048_576, len(values)]
    parts = [("w", f"{len(values)} {a},{b - a}", values[a:b]) for a, b in itertools.pairwise(edges)]
    save_slices(tmp_path / "model.ckpt", [parts], version)
    with open_only(tmp_path) as reader:
        assert_same(reader.read("w"), values)


@pytest.mark.parametrize("save", [save_bundle, save_v1])
def test_a_table_of_many_blocks(tmp_path, save):
    tensors = {f"{i:04}/{'long name ' * 20}": np.full(40, i, "float32") for i in range(1500)}
    save(tmp_path / "model.ckpt", tensors)
    with open_only(tmp_path) as reader:
        assert {key: reader.read(key)[0] for key in reader.tensors} == {k: v[0] for k, v in tensors.items()}


@pytest.mark.parametrize("version", [1, 2])
def test_a_variable_with_a_partition_missing_is_refused(tmp_path, version):
    half = np.ones((2, 3), "float32")
    save_slices(tmp_path / "model.ckpt", [[("w", "4 3 0,2:-", half), ("b", "", half)]], version)
    with open_only(tmp_path) as reader:
        assert_same(reader.read("b"), half)
        with pytest.raises(UnreadableError, match="do not make up the whole variable"):
            reader.read("w")


def test_overlapping_slices_are_refused_though_their_sizes_add_up(tmp_path):
    half = np.ones((2, 3), "float32")
    save_slices(tmp_path / "model.ckpt", [[("w", "4 3 0,2:-", half), ("w", "4 3 1,2:-", half)]], 2)
    with open_only(tmp_path) as reader, pytest.raises(UnreadableError, match="do not make up"):
        reader.gather("w", np.array([3]))


def test_an_object_checkpoint_with_a_variant_a_string_and_an_empty_tensor(tmp_path):
    state = tf.train.Checkpoint(
        kernel=tf.Variable([[1.0, 2.0]]),
        none=tf.Variable(tf.zeros((0, 3))),
        word=tf.Variable("été"),
        data=iter(tf.data.Dataset.range(3)),
    )
    prefix = state.save(str(tmp_path / "ckpt"))
    oracle, value = tf.train.load_checkpoint(prefix), "/.ATTRIBUTES/VARIABLE_VALUE"
    with open_only(tmp_path) as reader:
        dtypes = {key: dtype.name for key, dtype in oracle.get_variable_to_dtype_map().items()}
        assert {key: info.dtype for key, info in reader.tensors.items()} == dtypes
        assert reader.record("object_graph") == oracle.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")
        assert reader.read("word" + value).item().decode() == "été"
        assert streamed(reader, "none" + value).shape == (0, 3)
        variant = next(key for key, dtype in dtypes.items() if dtype == "variant")
        assert not reader.tensors[variant].numeric
        with pytest.raises(UnreadableError, match="variant"):
            reader.read(variant)


def test_a_checkpoint_that_tensorflow_cut_into_shards_by_size(tmp_path):
    values = np.random.default_rng(0).normal(size=(6, 500)).astype("float32")
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=2600)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    tf.train.Checkpoint(w=tf.Variable(values)).save(str(tmp_path / "ckpt"), options)
    assert len(list(tmp_path.glob("*.data-*"))) > 4
    with open_only(tmp_path) as reader:
        assert_same(streamed(reader, "w/.ATTRIBUTES/VARIABLE_VALUE", [1]), values)
