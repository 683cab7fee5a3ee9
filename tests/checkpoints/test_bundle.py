"""What is particular to TensorFlow's files: old and odd indexes, checksums, and the graphs beside them."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2

from tb_featimp.checkpoints.checksums import CRC32, CRC32C
from tb_featimp.checkpoints.tensorflow import snappy
from tb_featimp.checkpoints.tensorflow.table import read_varints
from tb_featimp.errors import UnreadableError
from tb_featimp.files.local import LocalSource
from tests.checkpoints.reading import assert_same, only_problem, open_only, streamed
from tests.checkpoints.saving import save_bundle, save_v1, weights
from tests.checkpoints.tables import read_table, write_table

KERNEL = "dense/kernel"


def test_an_index_with_compressed_blocks(tmp_path):
    tensors = {f"dnn/hiddenlayer_{i}/kernel": np.full(3, i, "float32") for i in range(40)}
    save_bundle(tmp_path / "model", tensors)
    write_table(tmp_path / "model.index", read_table(tmp_path / "model.index"), snappy=True)
    oracle = tf.train.load_checkpoint(str(tmp_path / "model"))
    with open_only(tmp_path) as reader:
        for key in tensors:
            assert_same(reader.read(key), oracle.get_tensor(key))


@pytest.mark.parametrize("seed", range(5))
def test_snappy_agrees_with_the_real_compressor(seed):
    rng = random.Random(seed)
    words = [rng.randbytes(rng.choice([1, 5, 70, 400])) for _ in range(30)]
    data = b"".join(rng.choice(words) * rng.choice([1, 1, 30]) for _ in range(200))
    packed = pa.compress(data, "snappy", asbytes=True)
    (size,), start = read_varints(packed, 1)
    assert snappy.decompress(packed[start:], size) == data


def rewrite_header(index, **fields):
    header = tensor_bundle_pb2.BundleHeaderProto(num_shards=1, **fields)
    write_table(index, {**read_table(index), b"": header.SerializeToString()})


def test_a_bundle_from_a_big_endian_machine(tmp_path):
    values = weights()[KERNEL]
    save_bundle(tmp_path / "model", {KERNEL: values.byteswap()})
    rewrite_header(tmp_path / "model.index", endianness="BIG")
    with open_only(tmp_path) as reader:
        assert_same(reader.read(KERNEL), tf.train.load_variable(str(tmp_path / "model"), KERNEL))
        assert_same(streamed(reader, KERNEL), values)


def test_a_bundle_of_a_future_version_is_refused(tmp_path):
    save_bundle(tmp_path / "model", weights())
    rewrite_header(tmp_path / "model.index", version={"producer": 2, "min_consumer": 2})
    assert "newer format" in only_problem(tmp_path).message


@pytest.mark.parametrize("kind", [CRC32, CRC32C])
def test_checksums_of_runs_join_to_that_of_the_whole(kind):
    rng = random.Random(0)
    runs = [rng.randbytes(size) for size in (0, 1, 3, 4, 0, 1000, 65_537, 2)]
    assert kind.join((kind.update(run, 0), len(run)) for run in runs) == kind.update(b"".join(runs), 0)


@pytest.mark.parametrize("save", [save_bundle, save_v1])
def test_threads_share_a_reader_and_one_wrong_bit_in_any_range_is_caught(tmp_path, save):
    table = weights(shape=(80_000, 16))
    save(tmp_path / "model.ckpt", table)

    def scan():
        sums = []
        with open_only(tmp_path) as reader, ThreadPoolExecutor(4) as pool:
            ranges = pool.map(
                lambda at: reader.stream(
                    KERNEL, at, at + 20_000, lambda _, rows: sums.append(rows.sum(dtype=float))
                ),
                range(0, 80_000, 20_000),
            )
            reader.verify(KERNEL, [receipt for receipts in ranges for receipt in receipts])
        return sum(sums)

    assert scan() == pytest.approx(table[KERNEL].sum(dtype=float))
    largest = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    data = bytearray(largest.read_bytes())
    data[3_000_000] ^= 1
    largest.write_bytes(data)
    with pytest.raises(UnreadableError, match="checksum"):
        scan()
    with open_only(tmp_path) as reader, pytest.raises(UnreadableError, match="checksum"):
        reader.read(KERNEL)


def test_gather_reads_only_the_rows_asked_and_joins_neighbours(tmp_path, monkeypatch):
    table = weights(shape=(50_000, 16))
    save_bundle(tmp_path / "model", table)
    rows, reads, fill = np.array([40_000, 7, 5, 6, 5, 20_000]), [], LocalSource._fill
    with open_only(tmp_path) as reader:
        monkeypatch.setattr(LocalSource, "_fill", lambda s, at, to: (reads.append(len(to)), fill(s, at, to)))
        assert_same(reader.gather(KERNEL, rows), table[KERNEL][rows])
        assert reads == [3 * 64, 64, 64]
        assert reader.gather(KERNEL, np.array([], int)).shape == (0, 16)
        with pytest.raises(IndexError):
            reader.gather(KERNEL, np.array([-1]))


@pytest.mark.parametrize("save", [save_bundle, save_v1])
def test_graphs_beside_a_checkpoint_are_its_records(tmp_path, save):
    save(tmp_path / "run/model.ckpt-5", weights())
    with open_only(tmp_path) as reader:
        assert [reader.record(name) for name in ("meta_graph", "graph_text", "object_graph")] == [None] * 3
    (tmp_path / "run/model.ckpt-5.meta").write_bytes(b"meta")
    (tmp_path / "run/graph.pbtxt").write_bytes(b"text")
    with open_only(tmp_path) as reader:
        assert (reader.record("meta_graph"), reader.record("graph_text")) == (b"meta", b"text")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_saved_model_gives_its_serving_graph_and_its_assets(tmp_path, as_text):
    (tmp_path / "words.txt").write_text("red\nblue")
    module = tf.Module()
    module.kernel, module.words = tf.Variable([1.0, 2.0]), tf.saved_model.Asset(str(tmp_path / "words.txt"))
    export = tmp_path / "logs/export"
    tf.saved_model.save(module, str(export))
    saved = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    saved.meta_graphs.insert(0, type(saved.meta_graphs[0])(meta_info_def={"tags": ["train"]}))
    (export / "saved_model.pb").unlink()
    name, content = (
        ("saved_model.pbtxt", str(saved).encode())
        if as_text
        else ("saved_model.pb", saved.SerializeToString())
    )
    (export / name).write_bytes(content)
    (export / "keras_metadata.pb").write_bytes(b"layers")
    with open_only(tmp_path / "logs") as reader:
        graph = MetaGraphDef.FromString(reader.record("meta_graph"))
        assert graph.meta_info_def.tags == ["serve"]
        assert len(graph.graph_def.node) == len(saved.meta_graphs[1].graph_def.node)
        assert reader.record("keras_metadata") == b"layers"
        assert reader.asset(graph.asset_file_def[0].filename) == b"red\nblue"
        assert reader.asset("C:\\data\\words.txt") == b"red\nblue"
