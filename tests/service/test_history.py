"""History across deletions, restarts and new trainings, through the Python API."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import tb_featimp
from tb_featimp.service.indexing import weights
from tests.custom_loop import Loop

pytestmark = pytest.mark.usefixtures("store_folder")


@pytest.fixture
def logdir(tmp_path):
    return tmp_path / "logs"


def only_model(logdir):
    (model,) = tb_featimp.report(logdir).models
    return model


def table_of(model):
    return model.features[0].parts[0].table_weights


def test_history_outlives_deleted_checkpoints(logdir):
    loop = Loop(logdir, keep=2).run(20, save_every=10)
    first = loop.table.numpy()
    only_model(logdir)
    loop.run(30, save_every=10)
    early = only_model(logdir)
    before = loop.table.numpy()
    loop.run(40, save_every=10)
    model = only_model(logdir)
    assert not list(logdir.glob("ckpt-20*"))
    assert model.steps == (10, 20, 30, 40)
    assert model.features[0].history[:2] == early.features[0].history[:2]
    assert table_of(model).since_previous.rms == pytest.approx(np.sqrt(np.mean((loop.table - before) ** 2)))
    assert table_of(model).since_first.rms > np.sqrt(np.mean((loop.table - first) ** 2))


def test_history_carries_on_when_every_checkpoint_was_replaced_unseen(logdir):
    loop = Loop(logdir, keep=1).run(10, save_every=10)
    only_model(logdir)
    loop.run(40, save_every=10)
    assert only_model(logdir).steps == (10, 40)


def test_history_is_found_from_a_folder_further_up(logdir):
    loop = Loop(logdir / "run", keep=1).run(10, save_every=10)
    only_model(logdir / "run")
    loop.run(20, save_every=10)
    assert only_model(logdir).steps == (10, 20)


@pytest.mark.parametrize(
    ("seed", "until", "log_every"), [(1, 20, None), (1, 50, None), (0, 20, None), (0, 50, 10)]
)
def test_a_new_model_in_a_wiped_folder_gets_no_old_history(logdir, seed, until, log_every):
    Loop(logdir).run(30, save_every=10, log_every=log_every)
    only_model(logdir)
    shutil.rmtree(logdir)
    loop = Loop(logdir, seed, keep=1)
    loop.table.assign_add(np.full((100, 8), 0.01, "float32"))
    loop.run(until, save_every=10, log_every=log_every)
    assert only_model(logdir).steps == (until,)


def test_leftovers_of_an_earlier_model_are_set_aside(logdir):
    Loop(logdir).run(30, save_every=10)
    only_model(logdir)
    (logdir / "checkpoint").unlink()
    Loop(logdir, seed=1).run(10, save_every=10)
    for _ in range(2):
        report = tb_featimp.report(logdir)
        assert report.models[0].steps == (10,)
        assert [problem.path for problem in report.problems] == ["ckpt-20", "ckpt-30"]


@pytest.mark.parametrize("copied", [False, True])
def test_after_a_resumption_the_newer_data_wins_and_the_restart_is_marked(logdir, tmp_path, copied):
    Loop(logdir).run(150, save_every=50, log_every=10)
    loop = Loop(logdir, seed=1).resume(100).run(120, save_every=20, log_every=10)
    if copied:
        logdir = shutil.copytree(logdir, tmp_path / "copy", copy_function=shutil.copy)
    report = tb_featimp.report(logdir)
    (model,) = report.models
    assert (model.steps, model.restarts) == ((50, 100, 120), (110,))
    assert table_of(model).mean == pytest.approx(float(np.mean(loop.table)), abs=1e-6)
    assert [problem.path for problem in report.problems] == ["ckpt-150"]


def test_a_checkpoint_is_scanned_once_and_again_when_rewritten(logdir, monkeypatch):
    scans, scan = [], weights.scan_checkpoint
    monkeypatch.setattr(weights, "scan_checkpoint", lambda *arguments: scans.append(1) or scan(*arguments))
    Loop(logdir).run(20, save_every=10)
    first = only_model(logdir)
    assert (only_model(logdir), len(scans)) == (first, 2)
    loop = Loop(logdir, seed=1).resume(10).run(20, save_every=10)
    assert table_of(only_model(logdir)).max == float(np.max(loop.table)) != table_of(first).max
    assert len(scans) == 3


def test_a_checkpoint_that_fails_its_checksum_is_listed_and_the_rest_shows(logdir):
    Loop(logdir).run(30, save_every=10)
    (data,) = logdir.glob("ckpt-30.data*")
    damaged = bytearray(data.read_bytes())
    damaged[1000] ^= 1
    data.write_bytes(damaged)
    report = tb_featimp.report(logdir)
    assert report.models[0].steps == (10, 20)
    assert [(p.path, "checksum" in p.message) for p in report.problems] == [("ckpt-30", True)]


def test_an_unusable_store_is_a_warning(logdir, store_folder):
    store_folder.write_text("a file where the folder should be")
    Loop(logdir).run(10, save_every=10)
    report = tb_featimp.report(logdir)
    assert report.models[0].steps == (10,)
    assert "TB_FEATIMP_CACHE" in report.problems[0].message


def test_a_store_of_format_1_still_opens_whole(logdir, store_folder):
    """The fixture remembers steps 10 and 20, of which the files of step 20 remain."""
    fixture = Path(__file__).parent.parent / "fixtures" / "store_v1"
    shutil.copytree(fixture / "logs", logdir)
    store_folder.mkdir()
    with sqlite3.connect(store_folder / "history.sqlite3") as store:
        store.executescript((fixture / "history.sql").read_text().replace("{logdir}", str(logdir)))
    model = only_model(logdir)
    assert model.steps == (10, 20)
    assert model.features[0].history[0] > 0
    assert table_of(model).since_previous.rms == pytest.approx(0.02 * 10**0.5, rel=0.1)


def test_a_stored_measurement_takes_the_path_and_step_of_a_renamed_checkpoint(logdir, tmp_path):
    import keras

    logdir.mkdir()
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(logdir / "epoch_03.keras")
    rows = tmp_path / "rows.csv"
    rows.write_text("a,b\n1,2\n3,5\n4,1\n")
    first = tb_featimp.measure_importance(logdir, rows)
    (logdir / "epoch_03.keras").rename(logdir / "epoch_07.keras")
    again = tb_featimp.measure_importance(logdir, rows)
    assert (first.step, again.step, again.checkpoint) == (3, 7, "epoch_07.keras")


def test_event_files_of_one_second_are_read_in_the_order_of_their_counter(logdir):
    Loop(logdir).run(150, save_every=50, log_every=10)
    Loop(logdir, seed=1).resume(100).run(120, save_every=20, log_every=10)
    files = sorted((logdir / "train").iterdir(), key=lambda file: file.suffix)
    for counter, file in enumerate(files, 9):
        file.rename(file.with_name(f"events.out.tfevents.1700000000.host.1.{counter}.v2"))
    assert tb_featimp.report(logdir).models[0].restarts == (110,)
