import numpy as np
import pytest
import tensorflow as tf
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_featimp.errors import UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.store.database import Database
from tb_featimp.store.results import Cache
from tb_featimp.summaries import index
from tb_featimp.summaries.run import Run
from tb_featimp.summaries.values import as_histogram
from tests.custom_loop import event_writer
from tests.fuzzing import mutations

VALUES = np.linspace(-1, 3, 200, dtype="float32")


def follow(folder, run=None):
    run = run or Run(Folder(str(folder)))
    run.files = tuple(sorted(Folder(str(folder)).walk(), key=lambda info: info.path))
    return run


def write_with_tensorflow_2(folder):
    with event_writer(folder).as_default(step=7):
        tf.summary.scalar("loss", 0.25)
        tf.summary.histogram("weights", VALUES)
        tf.summary.text("note", "héllo")
        tf.summary.image("picture", tf.ones((1, 2, 2, 1)))
        tf.summary.audio("sound", tf.zeros((1, 80, 1)), 8000)
        tf.summary.flush()


def write_with_tensorflow_1(folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session, v1.summary.FileWriter(str(folder)) as writer:
        v1.summary.scalar("loss", 0.25)
        v1.summary.histogram("weights", VALUES)
        v1.summary.text("note", tf.constant("héllo"))
        v1.summary.image("picture", tf.ones((1, 2, 2, 1)))
        v1.summary.audio("sound", tf.zeros((1, 80)), 8000)
        for step in (6, 7):
            writer.add_summary(session.run(v1.summary.merge_all()), step)


@pytest.mark.parametrize("write", [write_with_tensorflow_1, write_with_tensorflow_2])
def test_every_kind_of_summary_reads_back(tmp_path, write):
    write(tmp_path)
    run = follow(tmp_path)
    newest = {kind: run.read(tag, kind, 1)[0] for tag, kind in run.tracks}
    assert {datum.step for datum in newest.values()} == {7}
    assert newest["scalar"].value == 0.25
    assert newest["text"].value.item().decode() == "héllo"
    assert newest["image"].blobs[0]().startswith(b"\x89PNG")
    assert newest["audio"].blobs[0]().startswith(b"RIFF")
    histogram = as_histogram(newest["histogram"].value)
    assert (histogram.edges[0], histogram.edges[-1], sum(histogram.counts)) == (-1, 3, 200)
    np.testing.assert_allclose(histogram.counts, np.histogram(VALUES, histogram.edges)[0], atol=1)


def test_a_logged_histogram_of_one_value_has_a_width():
    histogram = as_histogram(np.array([[2.0, 2.0, 0], [2.0, 2.0, 9]]))
    assert histogram.counts == (9,)
    assert histogram.edges[0] < 2 < histogram.edges[1]


def test_a_long_series_is_thinned_and_keeps_both_ends(tmp_path):
    with event_writer(tmp_path).as_default():
        for step in range(101):
            tf.summary.scalar("loss", step, step)
        tf.summary.flush()
    assert [datum.step for datum in follow(tmp_path).read("loss", "scalar", 5)] == [0, 25, 50, 75, 100]


def test_a_half_written_record_is_picked_up_once_it_is_whole(tmp_path):
    write_with_tensorflow_2(tmp_path)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    run = follow(tmp_path)
    assert ("sound", "audio") not in run.tracks
    assert not run.problems
    path.write_bytes(whole)
    assert ("sound", "audio") in follow(tmp_path, run).tracks


def test_damage_is_named_and_what_precedes_it_is_kept(tmp_path):
    write_with_tensorflow_2(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace("héllo".encode(), b"hallo!"))
    run = follow(tmp_path)
    assert [tag for tag, _ in run.tracks] == ["loss", "weights"]
    assert "checksum" in run.problems[0].message


def test_a_large_graph_is_found_without_being_read(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.constant(np.arange(100_000, dtype="float32"), name="table")
        tf.compat.v1.summary.FileWriter(str(tmp_path), graph).close()
    assert b"table" in next(follow(tmp_path).graphs())
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(b"table", b"cable"))
    run = follow(tmp_path)
    assert (run.tracks, run.problems) == ({}, [])
    with pytest.raises(UnreadableError, match="checksum"):
        next(run.graphs())


def test_altered_event_files_give_right_values_or_fewer(tmp_path):
    write_with_tensorflow_2(tmp_path)
    (path,) = tmp_path.iterdir()

    def contents():
        run = follow(tmp_path)
        return {key: [(d.step, d.value.tolist()) for d in run.read(*key, 10)] for key in run.tracks}

    original = contents()
    for what, damaged in mutations(path.read_bytes(), default_runs=200):
        path.write_bytes(damaged)
        assert all(original[key] == series for key, series in contents().items()), what


def test_a_cached_index_reads_only_what_was_added_and_notices_a_replaced_file(tmp_path, monkeypatch):
    def log(steps, mode="ab"):
        with (tmp_path / "events.out.tfevents.1").open(mode) as file:
            for step in steps:
                event = event_pb2.Event(wall_time=1e9 + step, step=step)
                event.summary.value.add(tag="loss", simple_value=step)
                RecordWriter(file).write(event.SerializeToString())

    def read(cache):
        """Returns what a new process finds, and how many records it has read."""
        records.clear()
        run = follow(tmp_path, Run(Folder(str(tmp_path)), cache))
        track, values = run.tracks["loss", "scalar"], [d.value for d in run.read("loss", "scalar", 20)]
        return (list(track.steps), track.restarts, values, run.last_wall_time), len(records)

    cache, records, read_record = Cache(Database(None)), [], index.read_record
    monkeypatch.setattr(index, "read_record", lambda *where: records.append(where) or read_record(*where))
    log([*range(3000), *range(2500, 2600)])
    assert [read(cache), read(cache)] == [(read(None)[0], 3100), (read(None)[0], 0)]
    log(range(2550, 2560))
    assert read(cache) == (read(None)[0], 10)
    log(range(7, 4007), "wb")
    assert read(cache) == (read(None)[0], 4000)
