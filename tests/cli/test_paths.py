"""The ways to say which checkpoints are meant."""

import json
import shutil

import pytest

import tb_featimp
from tb_featimp.cli.main import main


def test_a_model_file_is_read_alone_and_leaves_the_history_as_it_was(keras_logdir, rows_csv, store_folder):
    (whole,) = tb_featimp.report(keras_logdir).models
    file = next(keras_logdir.rglob("epoch-02.keras"))
    (alone,) = tb_featimp.report(file).models
    assert (alone.checkpoint, alone.steps) == (file.name, (2,))
    at_step = tb_featimp.predict(keras_logdir, rows_csv, step=2)
    assert tb_featimp.predict(file, rows_csv).outputs == at_step.outputs
    assert tb_featimp.report(keras_logdir).models == (whole,)


def test_a_model_goes_by_the_checkpoint_that_heads_its_report(keras_logdir, rows_csv):
    (model,) = tb_featimp.report(keras_logdir).models
    assert tb_featimp.predict(keras_logdir, rows_csv, model=model.checkpoint).checkpoint == model.checkpoint
    with pytest.raises(tb_featimp.FeatimpError, match=f"--model {model.name} --step 1"):
        tb_featimp.predict(keras_logdir, rows_csv, model=model.checkpoint.replace("03", "01"))


def test_checkpoints_outside_the_logdir_share_its_runs(keras_logdir, tmp_path, capsys):
    logs = shutil.copytree(keras_logdir, tmp_path / "logs")
    (tmp_path / "saved").mkdir()
    for file in logs.rglob("*.keras"):
        file.rename(tmp_path / "saved" / file.name)
    assert main(["report", str(logs), "--checkpoints", str(tmp_path / "saved"), "--format", "json"]) == 0
    (model,) = json.loads(capsys.readouterr().out)["models"]
    assert (model["name"], model["steps"]) == ("saved/epoch", [1, 2, 3])
    assert tuple(model["runs"]) == tb_featimp.report(keras_logdir).models[0].runs
