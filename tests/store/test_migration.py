"""A store of format 1, as the release wrote it, opens whole."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tb_featimp
from tb_featimp.attribution.methods import METHODS
from tb_featimp.service.indexing import format_1, weights
from tb_featimp.store import database, schema
from tests.service.stored import only_model, write_mapping

FIXTURE = Path(__file__).parent.parent / "fixtures" / "store_v1_keras"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


def execute(store, sql):
    with closing(sqlite3.connect(store)) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def logs(tmp_path):
    """Holds the third of three epochs, and the third version of a file."""
    return shutil.copytree(FIXTURE / "logs", tmp_path / "logs")


@pytest.fixture(autouse=True)
def store(logs, store_folder):
    store_folder.mkdir()
    with closing(sqlite3.connect(store_folder / "history.sqlite3")) as connection:
        connection.executescript((FIXTURE / "history.sql").read_text().replace("{logdir}", str(logs)))
    return store_folder / "history.sqlite3"


def deleted_steps(model):
    return {feature.name: list(feature.history[:2]) for feature in model.features}


def released(method="simulation"):
    return {name: history[:2] for name, history in EXPECTED[method].items()}


def test_every_row_is_carried_over(store):
    payloads, checkpoints = "SELECT payload FROM results", "SELECT step, path, fingerprint FROM checkpoints"
    before = [sorted(execute(store, sql)) for sql in (payloads, checkpoints)]
    assert database.Database(store).warning is None
    assert [sorted(execute(store, sql)) for sql in (payloads, checkpoints)] == before
    assert execute(store, "PRAGMA user_version") == [(2,)]
    assert execute(store, "SELECT key FROM results EXCEPT SELECT key FROM refs") == []


def test_every_method_shows_the_released_figures_and_nothing_is_scanned_again(logs, monkeypatch):
    monkeypatch.setattr(weights, "scan_checkpoint", None)
    for method in EXPECTED.keys() & METHODS.keys():
        assert deleted_steps(only_model(logs / "series", method=method)) == released(method)


def test_the_figures_follow_new_names_and_a_move(logs, tmp_path):
    mapping = write_mapping(tmp_path, ["p", "q", "r"])
    model = only_model(logs.rename(tmp_path / "moved") / "series", features=mapping)
    assert deleted_steps(model) == {new: released()[f"x[{i}]"] for i, new in enumerate("pqr")}


def test_with_no_file_left_the_rankings_still_show(logs):
    (logs / "series" / "epoch-3.keras").unlink()
    model = only_model(logs / "series")
    assert {feature.name: list(feature.history) for feature in model.features} == EXPECTED["simulation"]


def test_the_versions_of_an_overwritten_file_join_up(logs):
    model = only_model(logs / "best")
    assert model.steps == (1, 2, 3)
    assert deleted_steps(model) == {name: [v[name] for v in EXPECTED["best"][:2]] for name in released()}


def test_measurements_of_deleted_checkpoints_show_and_then_outlive_a_touch(logs, tmp_path, monkeypatch):
    def losses():
        found = [
            tb_featimp.measure_importance(logs / "series", rows, label="y", step=step) for step in (1, 2)
        ]
        assert all("This checkpoint is gone" in each.notes[-1] for each in found)
        return [each.baseline_loss for each in found]

    rows, state = Path(shutil.copy(FIXTURE / "rows.csv", tmp_path)), format_1._state
    os.utime(rows, (0, 0))
    then = "/tmp/tb-featimp-format-1-rows.csv"  # Where the file lay, which format 1 made part of the name.
    monkeypatch.setattr(format_1, "_state", lambda source: source and (then, *state(source)[1:]))
    assert losses() == EXPECTED["loss"][:2]
    rows.touch()
    assert losses() == EXPECTED["loss"][:2]


def test_a_row_that_cannot_be_decoded_is_reported(logs, store):
    first = "(SELECT fingerprint FROM checkpoints WHERE step = 1)"
    execute(store, f"UPDATE results SET payload = x'789c00' WHERE kind = 'ranking' AND fingerprint = {first}")
    report = tb_featimp.report(logs / "series")
    assert ["epoch-1.keras could not be decoded" in problem.message for problem in report.problems] == [True]
    assert report.models[0].steps == (1, 2, 3)


def test_a_migration_that_fails_leaves_the_file_as_it_was_and_the_history_shows(logs, store, monkeypatch):
    before, connect = store.read_bytes(), database._connect

    def full(where):
        return (
            connect(where).execute("PRAGMA max_page_count = 1").connection
            if where == store
            else connect(where)
        )

    monkeypatch.setattr(database, "_connect", full)
    report = tb_featimp.report(logs / "series")
    assert (deleted_steps(report.models[0]), store.read_bytes()) == (released(), before)
    assert "full" in report.problems[0].message
    assert execute(store, "PRAGMA user_version") != [(schema.FORMAT_VERSION,)]
