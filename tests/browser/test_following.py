"""The tab beside a training that is under way, with TensorBoard's default settings."""

import keras
import numpy as np
import pytest
from playwright.sync_api import expect

import tb_featimp
from tests.keras_models import matrix_model
from tests.tensorboard_process import tensorboard

EPOCHS, KEPT = 6, 2


@pytest.mark.usefixtures("store_folder")
def test_an_untouched_tab_follows_training_from_an_empty_folder(tab, tmp_path):
    def save_and_watch(epoch, _):
        number = epoch + 1
        for run in ("shown", "beside")[: 1 + (number > 2)]:  # A second model turns up, and is never viewed.
            (logs / run).mkdir(exist_ok=True)
            model.save(logs / run / f"epoch-{number}.keras")
            (logs / run / f"epoch-{number - KEPT}.keras").unlink(missing_ok=True)
        slider = f"Epoch {number} of {number}" if epoch else "Epoch 1 is the only one saved"
        expect(tab.frame.get_by_text(slider)).to_be_visible()
        expect(tab.frame.locator("#ranking tbody tr")).to_have_count(3)
        tab.settle()

    logs, model = tmp_path / "logs", matrix_model(3)
    logs.mkdir()
    rows = np.random.default_rng(0).normal(size=(64, 3))
    with tensorboard("--logdir", logs) as board:
        tab.open(board.tab)
        expect(tab.frame.get_by_text("No checkpoints in this logdir")).to_be_visible()
        callback = keras.callbacks.LambdaCallback(on_epoch_end=save_and_watch)
        model.fit(rows, rows[:, 0], epochs=EPOCHS, verbose=0, callbacks=[callback])
        expect(tab.control("Epoch")).to_have_attribute("max", str(EPOCHS - 1))
        tab.page.goto("about:blank")
    steps = {each.name: each.steps for each in tb_featimp.report(logs).models}
    assert steps == {"shown/epoch": (1, 2, 3, 4, 5, 6), "beside/epoch": (3, 4, 5, 6)}
