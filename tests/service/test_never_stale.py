"""Whatever happened before, the figures of files that exist are those that an empty store gives."""

import os
import random
import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

import tb_featimp
from tb_featimp.attribution import methods
from tb_featimp.runtime.backends import BACKENDS
from tb_featimp.service.queries import measurements
from tests.service.stored import (
    COLOURS,
    EPOCHS,
    NAMES,
    colour_mapping,
    curves,
    delete,
    epoch,
    only_model,
    with_empty_store,
    workspace,
    write_mapping,
)


def negate_labels(path):
    """Replaces the file by one of the same time."""
    header, *lines = path.read_text().splitlines()
    status, flipped = (
        path.stat(),
        (f"{line.rpartition(',')[0]},{-float(line.split(',')[-1])}" for line in lines),
    )
    path.write_text("\n".join([header, *flipped]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_corrected_vocabulary_file_is_measured_again(small):
    def measure():
        return tb_featimp.measure_importance(small / "logs", small / "words.csv", label="y", features=mapping)

    mapping = colour_mapping(small, COLOURS[::-1])
    wrong = measure()
    colour_mapping(small)
    assert measure() == with_empty_store(measure)
    assert measure().baseline_loss < wrong.baseline_loss / 20


def test_an_open_workspace_notices_a_corrected_vocabulary_file(small):
    with workspace(small, "words.csv", colour_mapping(small, COLOURS[::-1])) as opened:
        wrong = opened.ask(None, measurements.measure, None)
        (small / "colours.txt").write_text("\n".join(COLOURS))
        opened.refresh()
        assert opened.ask(None, measurements.measure, None).baseline_loss < wrong.baseline_loss / 20


@pytest.fixture
def lookup_logs(tmp_path, store_folder):
    """A graph that looks its words up in a file outside the logdir."""
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "colours.txt").write_text("\n".join(COLOURS))
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        source = tf.lookup.TextFileInitializer(
            str(tmp_path / "words" / "colours.txt"), tf.string, -2, tf.int64, -1
        )
        word = v1.placeholder(tf.string, [None], "colour")
        table = v1.get_variable("table", initializer=np.arange(20, dtype="float32").reshape(5, 4) ** 2)
        # Only known words tie a row of the table to a bucket of the hash.
        known = tf.nn.embedding_lookup(table, tf.lookup.StaticVocabularyTable(source, 2).lookup(word))
        buckets = v1.get_variable("buckets", initializer=-50 * np.arange(28, dtype="float32").reshape(7, 4))
        joined = known + tf.nn.embedding_lookup(buckets, tf.strings.to_hash_bucket_fast(word, 7))
        output = joined @ v1.get_variable("kernel", initializer=tf.ones((4, 1)))
        loss = tf.reduce_mean(tf.square(output - v1.placeholder(tf.float32, [None, 1], "label")))
        v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "logs" / "model"), 1)
    return tmp_path / "logs"


def test_a_vocabulary_that_was_missing_counts_once_it_is_given(lookup_logs):
    words = lookup_logs.with_name("words")
    without, given = only_model(lookup_logs), only_model(lookup_logs, vocabularies=words)
    assert given == with_empty_store(only_model, lookup_logs, vocabularies=words)
    assert given.features[0].importance != without.features[0].importance
    assert only_model(lookup_logs) == without


def test_an_open_workspace_notices_a_vocabulary_that_turns_up_beside_the_model(lookup_logs):
    def labels():
        opened.refresh()
        parts = opened.model("model").description.features[0].parts
        found = next(part.labels for part in parts if part.table == "table")
        return [found[row] for row in range(3) if row in found]

    with workspace(lookup_logs.parent) as opened:
        assert labels() == []
        for words in (COLOURS, COLOURS[::-1]):
            (lookup_logs / "colours.txt").write_text("\n".join(words))
            assert labels() == list(words)


def test_data_that_is_replaced_during_measuring_is_not_taken_for_the_new_data(small):
    def measure(step):
        return tb_featimp.measure_importance(small / "logs", small / "rows.csv", label="y", step=step)

    with workspace(small, "rows.csv") as opened:
        progress = opened.ask(None, measurements.measure_all)
        next(progress), next(progress)
        negate_labels(small / "rows.csv")
        list(progress)
        old = opened.ask(None, measurements.measurements).measurements
        opened.refresh()
        assert opened.ask(None, measurements.measurements).measurements == ()
    assert [measure(step) for step in EPOCHS] == [with_empty_store(measure, step) for step in EPOCHS]
    assert measure(4).baseline_loss > 20 * old[3].baseline_loss


@pytest.mark.parametrize("copy", ["logs/export/best.keras", "other/epoch-3.keras"])
@pytest.mark.parametrize("copier", [shutil.copy, shutil.copy2])
def test_viewing_a_copy_leaves_the_original_alone(large, copy, copier):
    def original(method):
        models = tb_featimp.report(large / "logs", method=method).models
        return curves(next(model for model in models if model.name == "saved/epoch"))

    before = [original(None), original("movement")]
    (large / copy).parent.mkdir()
    copier(epoch(large, 3), large / copy)
    for method in (None, "movement"):
        viewed = only_model((large / copy).parent, method=method)
        assert viewed == with_empty_store(only_model, (large / copy).parent, method=method)
    delete(large, 3)
    assert [original(None), original("movement")] == before
    assert before[1][0][2] > 0


def test_a_checkpoint_that_repeats_the_previous_one_has_not_changed(small):
    only_model(small / "logs")
    shutil.copy(epoch(small, 5), epoch(small, 6))
    model = only_model(small / "logs")
    weights = model.features[0].parts[0].kernel_weights
    assert (model.step, weights.since_previous.rms) == (6, 0)
    assert weights.since_first.rms > 0
    assert model == with_empty_store(only_model, small / "logs")


def test_only_the_default_method_is_computed_unasked_and_a_new_name_computes_nothing(small, monkeypatch):
    ranked, rank = [], methods.rank
    monkeypatch.setattr(
        methods, "rank", lambda method, subject: ranked.append(method) or rank(method, subject)
    )
    only_model(small / "logs")
    only_model(small / "logs", features=write_mapping(small, NAMES))
    assert ranked == ["simulation"] * 5
    only_model(small / "logs", method="olden")
    assert ranked[5:] == ["olden"] * 5


@pytest.mark.slow
def test_a_back_end_that_is_installed_later_changes_the_estimate(tmp_path, store_folder, monkeypatch):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8), keras.layers.GroupNormalization(2), keras.layers.Dense(1)]
    keras.Sequential([keras.Input((3,)), *layers]).save(tmp_path / "model.keras")
    with monkeypatch.context() as absent:
        program = replace(BACKENDS["keras"].program, package="not_installed")
        absent.setitem(BACKENDS, "keras", replace(BACKENDS["keras"], program=program))
        assert only_model(tmp_path).method.title == "Effect on the first layer"
    assert only_model(tmp_path).method.title == "Simulated effect"


class Project:
    """What people do to a logdir and its files. Each public method is one move of the property test."""

    def __init__(self, folder, source, seed):
        self.folder, self._source, self._random = folder, source, random.Random(seed)
        self.logs, self._mapping = folder / "logs", None
        self._next = 3
        delete(folder, 3, 4, 5)

    def _any_checkpoint(self):
        return self._random.choice(sorted((self.logs / "saved").glob("*.keras")))

    def train(self):
        shutil.copy(
            epoch(self._source, min(self._next, 5)), self.logs / "saved" / f"epoch-{self._next}.keras"
        )
        self._next += 1

    def delete(self):
        if len(list((self.logs / "saved").iterdir())) > 1:
            self._any_checkpoint().unlink()

    def touch(self):
        self._random.choice([self._any_checkpoint(), self.folder / "rows.csv"]).touch()

    def edit_weights(self):
        path = max((self.logs / "saved").glob("*.keras"), key=lambda each: int(each.stem[6:]))
        model = keras.models.load_model(path)
        model.layers[0].kernel.assign(model.layers[0].kernel * self._random.uniform(0.8, 1.2))
        model.save(path)

    def edit_data(self):
        negate_labels(self.folder / self._random.choice(["rows.csv", "words.csv"]))

    def edit_mapping(self):
        self._mapping = self._random.choice(
            [
                lambda: None,
                lambda: write_mapping(self.folder, self._random.sample(NAMES, 5)),
                lambda: colour_mapping(self.folder, self._random.sample(COLOURS, 3)),
            ]
        )()

    def export(self):
        source = self._any_checkpoint()
        target = self._random.choice(
            [self.logs / "export" / "best.keras", self.folder / "other" / source.name]
        )
        target.parent.mkdir(exist_ok=True)
        shutil.copy(source, target)

    def move(self):
        target = self.folder / f"logs{self._random.randrange(10**9)}"
        self.logs = self._random.choice([shutil.move, shutil.copytree])(self.logs, target)

    def question(self):
        """Returns a function that asks something, and gives what its answer says of the files that exist."""
        logdir = self._random.choice([self.logs, self.logs, self.logs / "saved", self.folder / "other"])
        logdir, mapping = logdir if logdir.exists() else self.logs, self._mapping
        method = self._random.choice([None, None, "weight_norm", "garson", "measure"])
        rows = "words.csv" if mapping and "vocabulary" in mapping.read_text() else "rows.csv"
        if method == "measure":
            return lambda: replace(
                tb_featimp.measure_importance(logdir, self.folder / rows, label="y", features=mapping),
                step=None,
            )
        return lambda: _of_existing_files(logdir, tb_featimp.report(logdir, method=method, features=mapping))


def _of_existing_files(logdir, report):
    def unchanged(weights):  # Change reaches back to deleted checkpoints, which an empty store cannot know.
        return replace(weights, since_previous=None, since_first=None)

    found = {}
    for model in (model for model in report.models if (logdir / model.checkpoint).exists()):
        newest = logdir / model.checkpoint
        kept = [newest.with_name(f"epoch-{step}.keras").exists() for step in model.steps]
        found[model.checkpoint] = [
            (
                replace(
                    feature,
                    parts=(),
                    history=tuple(v for v, k in zip(feature.history, kept, strict=True) if k),
                ),
                [unchanged(part.kernel_weights) for part in feature.parts],
            )
            for feature in model.features
        ]
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_RUNS", 3))))
def test_after_any_edits_copies_moves_and_views_the_answer_is_an_empty_stores(small, small_training, seed):
    project, choose = Project(small, small_training, seed), random.Random(seed).choice
    moves = [name for name in vars(Project) if not name.startswith("_") and name != "question"]
    done = []
    for _ in range(14):
        for move in (choose(moves) for _ in range(choose([1, 2, 3]))):
            getattr(project, move)()
            done.append(move)
        ask = project.question()
        assert ask() == with_empty_store(ask), done
        done.append("view")
