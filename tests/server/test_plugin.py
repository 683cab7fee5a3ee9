"""How the plugin starts and behaves inside TensorBoard."""

import json
import shutil
import subprocess
import sys
import time

import pytest

import tb_featimp
from tb_featimp.server.plugin import parse_roots
from tb_featimp.service.catalog import Root
from tb_featimp.store.database import Database
from tb_featimp.store.location import store_path
from tests.custom_loop import Loop
from tests.tensorboard_process import tensorboard


def listing(board):
    return json.loads(board.fetch("data/plugins_listing")[1])


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_tab_follows_training_from_an_empty_folder(tmp_path):
    with tensorboard("--logdir", tmp_path) as board:
        assert not listing(board)["feature_importance"]["enabled"]
        assert board.get("overview")["models"] == []
        loop = Loop(tmp_path, keep=1).run(10, save_every=10)
        board.get("overview", until=lambda overview: overview["models"])
        assert board.get("importance", model="ckpt")["steps"] == [10]
        loop.run(20, save_every=10)
        before = contents(tmp_path)
        view = board.get("model", until=lambda view: len(view["points"]) == 2, model="ckpt")
        assert [(point["step"], point["on_disk"]) for point in view["points"]] == [(10, False), (20, True)]
        table = view["features"][0]["parts"][0]["table"]["variable"]
        assert len(board.get("weights", model="ckpt", variable=table)["points"]) == 2
        assert (
            "files of step 10" in board.settled("kernel", model="ckpt", variable=table, step=10)[1]["message"]
        )
        assert "tb_featimp.record" in board.settled("form", model="ckpt")[1]["message"]
        assert any(time.sleep(0.1) or listing(board)["feature_importance"]["enabled"] for _ in range(100))
        assert contents(tmp_path) == before


def test_a_flag_starts_capture_with_no_tab_opened(tmp_path, store_folder):
    def count_rankings():
        return len(store.query("SELECT 1 FROM refs WHERE topic LIKE 'ranking%'"))

    loop, store = Loop(tmp_path / "logs", keep=1), Database(store_path())
    with tensorboard("--logdir", tmp_path / "logs", "--featimp_watch"):
        for saves in (1, 2):
            loop.run(10 * saves, save_every=10)
            assert any(time.sleep(0.1) or count_rankings() == saves for _ in range(600))
    assert tb_featimp.report(tmp_path / "logs").models[0].steps == (10, 20)


def test_logdir_spec_and_path_prefix(tmp_path, keras_logdir):
    Loop(tmp_path).run(10, save_every=10, log_every=5)
    with tensorboard(f"--logdir_spec=one:{keras_logdir},two:{tmp_path}", "--path_prefix=/a/b") as board:
        assert board.url.endswith("/a/b/")
        assert {m["id"]: m["runs"] for m in board.get("overview")["models"]} == {
            "one/epoch": ["one/train"],
            "two/ckpt": ["two/train"],
        }
        assert (
            len(board.get("summary", model="two/ckpt", run="two/train", tag="loss", kind="scalar")["points"])
            == 2
        )


def test_spec_entries_keep_the_colons_of_their_paths():
    roots = parse_roots("", "a:/x:y,/p:q,s3://b/k,n:gs://b")
    assert roots == [Root("/x:y", "a"), Root("/p:q"), Root("s3://b/k"), Root("gs://b", "n")]


def test_callback_summaries_show_with_no_checkpoint_and_tensorflow_installed(tmp_path, demo_run):
    shutil.copytree(demo_run / "logs", tmp_path / "logs", ignore=shutil.ignore_patterns("checkpoints"))
    with tensorboard("--logdir", tmp_path / "logs", hide=()) as board:
        (model,) = board.get("overview", until=lambda overview: overview["models"])["models"]
        series = board.get("importance", model=model["id"])
        assert series["steps"] == list(range(1, 13))
        assert max(series["features"], key=lambda f: f["values"][-1])["name"] in (
            "dep_delay",
            "air_time",
            "distance",
        )
        dest = next(f for f in board.get("model", model=model["id"])["features"] if f["name"] == "dest")
        assert (
            len(
                board.get("weights", model=model["id"], variable=dest["parts"][0]["table"]["variable"])[
                    "points"
                ]
            )
            == 12
        )
        assert board.get("measurements", model=model["id"])["source"] == "callback"


def test_a_missing_dependency_leaves_tensorboard_up_and_is_named(tmp_path):
    with tensorboard("--logdir", tmp_path, hide=("tensorflow", "msgspec")) as board:
        assert "scalars" in listing(board)
        assert "feature_importance" not in listing(board)
        assert "tab is absent" in board.log
        assert "msgspec" in board.log


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--featimp_data=nope.csv", "does not exist"), ("--featimp_label=y", "Add --featimp_data")],
)
def test_a_wrong_flag_gets_one_clear_line(tmp_path, flag, cause):
    with pytest.raises(AssertionError, match=cause) as failure, tensorboard("--logdir", tmp_path, flag):
        pass
    assert "Traceback" not in str(failure.value)


def test_the_entry_point_imports_nothing_that_could_be_broken():
    script = (
        "import sys, tensorboard.plugins.base_plugin; before = set(sys.modules); "
        "import tb_featimp.server.loader;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["tb_featimp"]
