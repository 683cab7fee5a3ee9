"""Whatever a release made public is still there. Each text file here is one release's surface."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

import tb_featimp
from tb_featimp.cli.main import main
from tests.released.surface import RESULT_OF_COMMAND, surface

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))


def lost_since(release):
    return sorted(set(release.read_text().splitlines()) - set(surface()))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone(release):
    assert lost_since(release) == []


def test_a_removed_name_and_a_new_required_argument_are_noticed(monkeypatch):
    def predict(logdir, data, rows) -> tb_featimp.Predictions: ...

    monkeypatch.setattr(tb_featimp, "__all__", [name for name in tb_featimp.__all__ if name != "report"])
    monkeypatch.setattr(tb_featimp, "predict", predict)
    assert {"python report", "python predict needs (logdir, data)"} <= set(lost_since(RELEASES[0]))


@pytest.mark.parametrize("command", RESULT_OF_COMMAND)
def test_a_command_prints_the_keys_of_its_result(command, keras_logdir, rows_csv, store_folder, capsys):
    logdir = str(shutil.copytree(keras_logdir, store_folder.with_name("logs")))
    features = tb_featimp.report(logdir).models[0].features
    arguments = {
        "report": [logdir],
        "feature": [logdir, next(f.name for f in features if f.parts[0].categories)],
        "compare": [logdir, logdir],
        "store": [],
    }.get(command, [logdir, "--data", str(rows_csv)])
    assert main([command, *arguments, "--format", "json"]) == 0
    fields = dataclasses.fields(RESULT_OF_COMMAND[command])
    assert set(json.loads(capsys.readouterr().out)) == {field.name for field in fields}
