"""Once checkpoints have been read and deleted, every step still shows, or a note says why not."""

import shutil
import sqlite3

import keras
import pytest

import tb_featimp
from tb_featimp.attribution import methods
from tb_featimp.cli.main import main
from tb_featimp.service.indexing import indexer
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.queries import importance, measurements, weights
from tb_featimp.store import database
from tests.service.stored import (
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


def read_then_delete(project, *numbers):
    """Returns the curves as they were."""
    before = curves(only_model(project / "logs"))
    delete(project, *numbers)
    return before


def early(found):
    """The figures of the first two epochs. Those on disk change a little, as their evidence does."""
    return {row: curve[:2] for row, curve in found.items()}


def noted(model, *words):
    return any(all(word in note for word in words) for note in model.notes)


@pytest.mark.parametrize("has_events", [True, False])
@pytest.mark.parametrize("keeps_times", [True, False])
def test_history_follows_a_moved_logdir_and_outlives_pruning(large, has_events, keeps_times):
    if not has_events:
        shutil.rmtree(large / "logs" / "train")
    before, moved = read_then_delete(large, 1, 2), large / "far" / "away"
    shutil.copytree(large / "logs", moved, copy_function=shutil.copy2 if keeps_times else shutil.copy)
    shutil.rmtree(large / "logs")
    for _ in range(2):
        model = only_model(moved)
        assert (model.steps, early(curves(model))) == (EPOCHS, early(before))
        assert main(["store", "--prune"]) == 0


def test_pruning_spares_a_renamed_logdir_that_has_not_been_viewed_yet(small):
    read_then_delete(small, 1, 2)
    renamed = small.rename(small.with_name("renamed"))
    assert main(["store", "--prune"]) == 0
    assert only_model(renamed / "logs").steps == EPOCHS


def test_what_pruning_erased_is_named_when_the_logdir_turns_up(small):
    read_then_delete(small, 1, 2)
    (small / "far").mkdir()
    moved = (small / "logs").rename(small / "far" / "away")
    assert main(["store", "--prune"]) == 0
    model = only_model(moved)
    assert model.steps == (3, 4, 5)
    assert noted(model, "epochs 1 and 2", "--prune")


def test_a_run_with_the_same_start_does_not_take_on_what_a_deleted_one_did_later(small):
    shutil.rmtree(small / "logs" / "train")
    only_model(small / "logs")
    (small / "rerun").mkdir()
    shutil.copy(epoch(small, 1), small / "rerun")
    shutil.rmtree(small / "logs")
    assert only_model(small / "rerun").steps == (1,)


def test_names_from_a_mapping_or_a_header_keep_the_history(large):
    before = read_then_delete(large, 1, 2)
    renamed = only_model(large / "logs", features=write_mapping(large, NAMES))
    assert early(curves(renamed)) == early(before)
    # Deleting checkpoints can change the evidence, which is noted; renaming adds no caveat to that.
    caveats = [
        [note for note in each.notes if "gone" in note] for each in (renamed, only_model(large / "logs"))
    ]
    assert caveats[0] == caveats[1]
    assert not noted(renamed, "otherwise")
    with workspace(large, "rows.csv") as opened:
        series = importance.importance_series(opened.indexed("saved/epoch", Goal()), None)
    assert [(f.name, f.values[:2]) for f in series.features] == [
        (name, pytest.approx(before[row][:2], rel=1e-4)) for row, name in enumerate(NAMES)
    ]


def test_regrouped_features_are_ranked_again_where_the_weights_were_kept_whole(small):
    mapping = colour_mapping(small)
    expected = curves(with_empty_store(only_model, small / "logs", features=mapping))
    read_then_delete(small, 2, 3)
    assert curves(only_model(small / "logs", features=mapping)) == expected
    with workspace(small, features=mapping) as opened:
        model = opened.model("saved/epoch")
        series = weights.weights_series(model, model.feature("colour").parts[0].kernel_block)
    assert [point.statistics.count for point in series.points] == [3 * 24] * 5


def test_otherwise_the_features_that_stayed_keep_their_history_and_a_note_tells_of_the_rest(large):
    before = read_then_delete(large, 1, 2)
    model = only_model(large / "logs", features=colour_mapping(large))
    assert early(curves(model)) == {0: before[0][:2], 1: before[1][:2], 2: (None, None)}
    assert noted(model, "epochs 1 and 2", "grouped otherwise")


@pytest.mark.parametrize("method", ["weight_norm", "mean_abs_weight", "movement"])
def test_methods_that_follow_from_statistics_need_no_files(large, method):
    expected = curves(with_empty_store(only_model, large / "logs", method=method))
    read_then_delete(large, 1, 2)
    assert curves(only_model(large / "logs", method=method)) == expected


def test_a_method_that_needs_the_files_is_kept_if_it_was_asked_for_and_noted_if_not(large):
    asked = curves(only_model(large / "logs", method="garson"))
    delete(large, 1, 2)
    assert curves(only_model(large / "logs", method="garson")) == asked
    model = only_model(large / "logs", method="olden")
    assert (model.steps, model.features[0].history[:2]) == (EPOCHS, (None, None))
    assert noted(model, "Olden", "epochs 1 and 2", "files are gone")


def test_checkpoints_that_were_deleted_unread_are_named(small):
    with workspace(small) as opened:
        opened.model("saved/epoch")
    delete(small, 1, 2, 3, 4)
    assert noted(only_model(small / "logs"), "epochs 1 to 4", "deleted unread")


def measured(project, rows="rows.csv", features=None):
    with workspace(project, rows, features) as opened:
        list(opened.ask(None, measurements.measure_all))
        return opened.ask(None, measurements.measurements)


def test_measurements_outlive_a_touch_a_move_and_an_upgrade(large, monkeypatch):
    before = measured(large)
    only_model(large / "logs")
    delete(large, 1, 2)
    (large / "rows.csv").touch()
    assert measured(large) == before
    (large / "rows.csv").rename(large / "held back.csv")
    for module in (measurements, indexer):
        monkeypatch.setattr(module, "__version__", "99")
    monkeypatch.setattr(methods, "VERSION", 99)
    after = measured(large, "held back.csv").measurements
    assert [each.features for each in after] == [each.features for each in before.measurements]
    model = only_model(large / "logs")
    assert None not in model.features[0].history
    assert noted(model, "epochs 1 and 2", "release")


def test_measurements_of_deleted_checkpoints_take_new_names_but_no_new_rows(large):
    before, rows = measured(large).measurements[0], large / "rows.csv"
    delete(large, 1, 2)
    rows.write_text(rows.read_text().replace("size", "weight"))
    renamed = {f.name: f.output_shift for f in measured(large).measurements[0].features}
    assert renamed == {f.name.replace("size", "weight"): f.output_shift for f in before.features}
    rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:-1]))
    after = measured(large)
    assert [each.step for each in after.measurements] == [3, 4, 5]
    assert "epochs 1 and 2" in after.notes[0]


def test_later_steps_show_when_only_the_best_is_kept(large):
    before = read_then_delete(large, 1, 2, 4, 5)
    model = only_model(large / "logs")
    assert (model.steps, model.step, model.checkpoint) == (EPOCHS, 3, "saved/epoch-3.keras")
    assert curves(model)[0][3:] == before[0][3:]
    alone = with_empty_store(only_model, large / "logs")
    assert [f.importance for f in model.features] == [f.importance for f in alone.features]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_model_shows_with_all_its_checkpoints_deleted(large, is_moved):
    before, logs = only_model(large / "logs"), large / "logs"
    shutil.rmtree(logs / "saved")
    logs = logs.rename(large / "moved") if is_moved else logs
    model = only_model(logs)
    assert (model.steps, model.step_unit, model.runs) == (EPOCHS, "epoch", ("train",))
    assert (model.features, model.variables, model.findings) == (
        before.features,
        before.variables,
        before.findings,
    )
    assert noted(model, "has been deleted")
    assert None not in only_model(logs, method="weight_norm").features[0].history
    assert main(["store", "--forget", str(logs)]) == 0
    assert tb_featimp.report(logs).models == ()


def test_each_version_of_a_file_that_is_overwritten_shows(small):
    (small / "kept").mkdir()
    seen = []
    for number in (1, 2, 4):
        shutil.copy(epoch(small, number), small / "kept" / "best.keras")
        model = only_model(small / "kept")
        seen.append({f.parts[0].rows[0]: f.importance for f in model.features})
    assert model.steps == (1, 2, 3)
    assert curves(model) == {row: tuple(each[row] for each in seen) for row in range(5)}
    assert noted(model, "best.keras", "3 versions")


def test_steps_that_training_went_back_from_are_named(small):
    read_then_delete(small, 3, 4, 5)
    resumed = keras.models.load_model(epoch(small, 2))
    resumed.layers[0].kernel.assign(resumed.layers[0].kernel * 1.01)
    resumed.save(epoch(small, 3))
    model = only_model(small / "logs")
    assert model.steps == (1, 2, 3)
    assert noted(model, "epochs 4 and 5", "went back")


@pytest.mark.parametrize("fault", ["damaged", "damaged inside", "query_only = 1", "max_page_count = 1"])
def test_indexing_fails_where_the_store_does(small, store_folder, monkeypatch, capsys, fault):
    path, connect = store_folder / "history.sqlite3", database._connect

    def restricted(where):  # File permissions would not stop a test that runs as root.
        connection = connect(where)
        return connection.execute(f"PRAGMA {fault}").connection if where == path else connection

    assert main(["store"]) == 0
    if fault.startswith("damaged"):
        content, start = path.read_bytes(), 4096 * (fault == "damaged inside")
        path.write_bytes(content[:start] + b"?" * (len(content) - start))
    else:
        monkeypatch.setattr(database, "_connect", restricted)
    assert main(["index", str(small / "logs")]) == 1
    printed = capsys.readouterr()
    assert "in the history" not in printed.out
    assert "Do not delete" in printed.err
    assert only_model(small / "logs").steps == EPOCHS


def test_indexing_replaces_damaged_results_before_the_files_are_deleted(large, store_folder):
    before = only_model(large / "logs", method="weight_norm")
    with sqlite3.connect(store_folder / "history.sqlite3") as store:
        store.execute("UPDATE results SET payload = x'00'")
    assert main(["index", str(large / "logs")]) == 0
    delete(large, 1, 2, 3)
    report = tb_featimp.report(large / "logs", method="mean_abs_weight")
    assert (report.problems, report.models[0].variables) == ((), before.variables)
    assert None not in report.models[0].features[0].history + only_model(large / "logs").features[0].history
