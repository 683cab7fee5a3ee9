"""Which files form a model, and at which steps."""

import os
import shutil
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.checkpoints.formats import open_checkpoint
from tests.checkpoints.reading import as_path, find, steps
from tests.checkpoints.saving import save_bundle, small_model, weights


@pytest.fixture(scope="module")
def model():
    return small_model()


def train(model, seed):
    rng = np.random.default_rng(seed)
    model.set_weights([rng.normal(size=values.shape) for values in model.get_weights()])
    return model


def at_step(step, **more):
    return weights(step, global_step=np.int64(step), **more)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("model_1 model_10 model_2", {"model": [1, 2, 10]}),
        ("weights.01-0.65 weights.02-0.65 weights.03-nan weights.04--1.20", {"weights": [1, 2, 3, 4]}),
        ("w.01.0.65 w.02.0.61", {"w": [1, 2]}),
        ("0.91-03 0.95-07", {".": [3, 7]}),
        ("epoch=3-val_loss=0.25", {"epoch-val_loss": [3]}),
        ("mlp_64_1 mlp_64_2", {"mlp_64": [1, 2]}),
        ("m_01_acc87 m_02_acc90", {"m_acc": [1, 2]}),
        ("m-01-500 m-02-1000 m-03-1500", {"m": [1, 2, 3]}),
        ("fold1_e1 fold1_e2 fold2_e3", {"fold1_e": [1, 2], "fold2_e": [3]}),
        ("a1_epoch1 a1_epoch2 a2_epoch1 a2_epoch2", {"a1_epoch": [1, 2], "a2_epoch": [1, 2]}),
        ("lr0.1_ep1 lr0.01_ep2", {"lr0.1_ep": [1], "lr0.01_ep": [2]}),
        ("m_0.1_1 m_0.1_2 m_0.5_1 m_0.5_2", {"m_0.1": [1, 2], "m_0.5": [1, 2]}),
        ("batch32_epoch1 batch32_epoch2 batch64_epoch1", {"batch32_epoch": [1, 2], "batch64_epoch": [1]}),
        ("model_v1 model_v2", {"model_v1": [None], "model_v2": [None]}),
        ("user-1 user-2 item-1", {"user": [1, 2], "item": [1]}),
        ("m_20240131-120000 m_1706702400", {"m_20240131-120000": [None], "m_1706702400": [None]}),
        ("m_2024-01-31_01 m_2024-01-31_02", {"m_2024-01-31": [1, 2]}),
        ("ckpt-1000000000 ckpt-2000000000", {"ckpt": [10**9, 2 * 10**9]}),
        ("epoch-1 epoch-2 final", {"epoch": [1, 2], "final": [None]}),
        ("epoch_1/model epoch_2/model", {"epoch/model": [1, 2]}),
        ("saves/100/model saves/200/model", {"saves/model": [100, 200]}),
        ("run_1/model run_2/model", {"run_1/model": [None], "run_2/model": [None]}),
        ("1/m-1 1/m-2 2/m-1 2/m-2", {"1/m": [1, 2], "2/m": [1, 2]}),
        ("é<b>/mödel-1 é<b>/mödel-2", {"é<b>/mödel": [1, 2]}),
    ],
)
def test_steps_and_names_come_from_file_names(tmp_path, names, expected):
    for seed, name in enumerate(names.split(" ")):
        save_bundle(tmp_path / name, weights(seed))
    assert steps(tmp_path) == expected
    assert find(tmp_path).problems == ()


def test_numbered_folders_with_their_own_events_are_runs_not_steps(tmp_path):
    for run in (1, 2):
        save_bundle(tmp_path / f"{run}/model", weights(run))
        tf.summary.create_file_writer(str(tmp_path / f"{run}/train")).close()
    assert steps(tmp_path) == {"1/model": [None], "2/model": [None]}
    assert len(find(tmp_path).event_files) == 2


def test_a_stored_step_outranks_the_name_and_places_an_unnumbered_save(tmp_path):
    for name, step in [("model.ckpt-1", 600), ("model.ckpt-2", 800), ("model.ckpt", 900)]:
        save_bundle(tmp_path / name, at_step(step))
    assert steps(tmp_path) == {"model.ckpt": [600, 800, 900]}


def test_a_step_variable_that_never_moved_is_set_aside(tmp_path):
    for step in (100, 200):
        save_bundle(tmp_path / f"model-{step}", weights(step, global_step=np.int64(0)))
    assert steps(tmp_path) == {"model": [100, 200]}


def test_exports_named_by_time_form_a_series_if_they_store_their_step(tmp_path):
    for time, step in [(1706702400, 10), (1706702460, 20)]:
        save_bundle(tmp_path / f"export/{time}/variables/variables", at_step(step))
    assert steps(tmp_path) == {"export": [10, 20]}


def test_an_export_of_a_checkpoint_is_the_same_model_and_lends_its_vocabularies(tmp_path):
    for step in (10, 20):
        save_bundle(
            tmp_path / f"model.ckpt-{step}", at_step(step, **{"dense/kernel/t_0/Adam": np.ones((4, 3))})
        )
    save_bundle(tmp_path / "export/final/1706702400/variables/variables", at_step(20))
    assets = tmp_path / "export/final/1706702400/assets"
    assets.mkdir()
    (assets / "words.txt").write_text("red")
    (series,) = find(tmp_path).series
    assert [checkpoint.path for checkpoint in series.checkpoints] == ["model.ckpt-10", "model.ckpt-20"]
    with open_checkpoint(series.checkpoints[0]) as reader:
        assert reader.asset("/data/words.txt") == b"red"


@pytest.mark.parametrize(
    "exported",
    [
        at_step(5),
        weights(1, global_step=np.int64(20)),
        {"other/kernel": np.ones((4, 3)), "global_step": np.int64(20)},
    ],
    ids=["a deleted step", "other values", "other weights"],
)
def test_an_export_that_repeats_no_checkpoint_stays(tmp_path, exported):
    save_bundle(tmp_path / "model.ckpt-20", at_step(20))
    save_bundle(tmp_path / "export/1706702400/variables/variables", exported)
    assert set(steps(tmp_path)) == {"export", "model.ckpt"}


@pytest.mark.parametrize(
    ("owner", "expected", "counts_saves"), [("step", [600, 1200], False), ("optimizer", [1, 2], True)]
)
def test_a_step_variable_counts_but_an_optimizers_does_not(tmp_path, owner, expected, counts_saves):
    step = tf.Variable(0)
    held = step if owner == "step" else tf.train.Checkpoint(step=step)
    manager = tf.train.CheckpointManager(
        tf.train.Checkpoint(w=tf.Variable([1.0]), **{owner: held}), tmp_path, 5
    )
    for _ in range(2):
        step.assign_add(600)
        manager.save()
    (series,) = find(tmp_path).series
    assert [checkpoint.step for checkpoint in series.checkpoints] == expected
    assert (series.step_unit, series.counts_saves) == ("step", counts_saves)


@pytest.mark.parametrize(("name", "unit"), [("model-3", "epoch"), ("step_300", "step")])
def test_keras_files_count_epochs_unless_named_otherwise(tmp_path, model, name, unit):
    model.save(tmp_path / f"{name}.keras")
    assert find(tmp_path).series[0].step_unit == unit


@pytest.mark.parametrize("weights_name", ["epoch", "weights"])
def test_an_epoch_saved_in_two_formats_is_one_step(tmp_path, model, weights_name):
    for epoch in (1, 2):
        train(model, epoch).save(tmp_path / f"epoch-{epoch}.keras")
        model.save_weights(tmp_path / f"{weights_name}-{epoch}.weights.h5")
    found = find(tmp_path)
    assert [[c.path for c in series.checkpoints] for series in found.series] == [
        ["epoch-1.keras", "epoch-2.keras"]
    ]
    assert found.problems == ()


def test_unnumbered_files_are_one_model_only_if_their_weights_agree(tmp_path, model):
    train(model, 1).save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    assert steps(tmp_path) == {"model": [None]}
    train(model, 2).save_weights(tmp_path / "model.weights.h5")
    assert len(steps(tmp_path)) == 2


def test_a_best_file_that_repeats_an_epoch_is_not_another_model(tmp_path, model):
    train(model, 1).save(tmp_path / "epoch-1.keras")
    model.save(tmp_path / "best.keras")
    train(model, 2).save(tmp_path / "epoch-2.keras")
    assert steps(tmp_path) == {"epoch": [1, 2]}


def test_unrelated_models_under_one_name_are_separate_and_the_later_keeps_it(tmp_path):
    for step, shape in [(30, (4, 3)), (40, (4, 3)), (10, (9, 3))]:
        save_bundle(tmp_path / f"model-{step}", weights(step, shape))
        os.utime(tmp_path / f"model-{step}.index", (0, shape[0]))
    later, earlier = find(tmp_path).series
    assert steps(tmp_path) == {"model": [10], f"model ({earlier.signature[:6]})": [30, 40]}
    assert later.signature != earlier.signature


def test_optimizer_state_that_appears_later_does_not_split_a_model(tmp_path):
    model = small_model()
    model.save(as_path(tmp_path / "keras/model-0.keras"))
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "keras/model-1.keras")
    save_bundle(tmp_path / "tf/model-0", weights())
    save_bundle(
        tmp_path / "tf/model-1", {**weights(), "dense/kernel/Adam": np.zeros((4, 3)), "beta1_power": 0.9}
    )
    assert steps(tmp_path) == {"keras/model": [0, 1], "tf/model": [0, 1]}


def test_name_and_signature_hold_as_checkpoints_come_and_go(tmp_path):
    seen = set()
    for step in range(1, 6):
        save_bundle(tmp_path / f"run/weights.{step:02}-0.{9 - step}5", weights(step))
        for path in tmp_path.glob(f"run/weights.{step - 3:02}-*"):
            path.unlink()
        seen |= {(series.name, series.signature) for series in find(tmp_path).series}
    assert [name for name, _ in seen] == ["run/weights"]


def test_of_two_files_for_one_step_the_later_is_shown_and_the_other_named(tmp_path):
    for time, name in enumerate(["w.01-0.70", "w.02-0.60", "w.01-0.65"]):
        save_bundle(tmp_path / name, weights(time))
        os.utime(tmp_path / f"{name}.index", (time, time))
    found = find(tmp_path)
    assert [checkpoint.path for checkpoint in found.series[0].checkpoints] == ["w.01-0.65", "w.02-0.60"]
    assert [problem.path for problem in found.problems] == ["w.01-0.70"]


def test_checkpoints_beyond_a_restart_are_set_apart_only_on_the_word_of_the_state_file(tmp_path):
    for time, step in enumerate([100, 150, 120]):
        save_bundle(tmp_path / f"model-{step}", at_step(step))
        os.utime(tmp_path / f"model-{step}.index", (0, 60 * time))
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "model-150"')
    assert steps(tmp_path) == {"model": [100, 120, 150]}
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "D:\\\\logs\\\\model-120"')
    assert steps(tmp_path) == {"model": [100, 120]}
    assert [checkpoint.step for checkpoint in find(tmp_path).series[0].abandoned] == [150]
    os.utime(tmp_path / "model-150.index", (0, 119))  # As after a copy.
    assert steps(tmp_path) == {"model": [100, 120, 150]}


def test_epochs_left_from_an_earlier_run_are_set_apart_by_the_dates_in_the_archives(tmp_path, model):
    logs = tmp_path / "logs"
    for epoch, day in [(1, 2), (2, 2), (3, 1)]:
        train(model, epoch).save(tmp_path / "folder", zipped=False)
        (tmp_path / "folder/metadata.json").write_text(f'{{"date_saved": "2024-01-0{day}@10:00:00"}}')
        with zipfile.ZipFile(as_path(logs / f"epoch-{epoch}.keras"), "w") as file:
            for path in (tmp_path / "folder").glob("*.*"):
                file.write(path, path.name)
        shutil.rmtree(tmp_path / "folder")
    assert steps(logs) == {"epoch": [1, 2]}
    assert [checkpoint.step for checkpoint in find(logs).series[0].abandoned] == [3]
