"""Counts and steps on screen, held against the files, in a logdir of two models and a run with none."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.tab import number
from tests.browser.test_summaries import FIRST_PIXEL
from tests.tensorboard_process import tensorboard

MODEL = "new/epoch"
SAVED, DELETED, EPOCHS, BATCHES = (4, 8, 12), 4, 24, 100
LOOSE_STEPS = 250
_TIPS = """async (chart, upright) => {
  const {left, top, width, height} = chart.getBoundingClientRect();
  const tips = new Set();
  for (let share = 0; share < 1; share += 0.02) {
    const [x, y] = upright ? [0.9, share] : [share, 0.85];
    const at = {clientX: left + x * width, clientY: top + y * height};
    chart.dispatchEvent(new PointerEvent("pointermove", at));
    await new Promise(wake => setTimeout(wake));
    tips.add([...chart.parentNode.querySelectorAll(".tip strong, .tip b")].map(b => b.textContent).join("|"));
  }
  return [...tips].map(tip => tip.split("|"));
}"""


def table_at(epoch):
    """Too large for history to keep whole, with a narrow bulk such as untrained rows make."""
    random = np.random.default_rng(epoch)
    table = random.uniform(-0.05, 0.05, (20_000, 4))
    table[:500] = random.normal(0, 0.03 * epoch, (500, 4))
    return table.astype(np.float32)


def _write_training(folder, saved, epochs):
    """Logs as Keras's callback does: epochs from 0, and a validation by the batch as well."""
    import keras
    import tensorflow as tf

    ids = keras.Input((), dtype="int32", name="ticket")
    table = keras.layers.Embedding(*table_at(1).shape, name="tickets")
    model = keras.Model(ids, keras.layers.Dense(1, name="price")(table(ids)))
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    train, validation = (tf.summary.create_file_writer(str(folder / run)) for run in ("train", "validation"))
    for epoch in saved:
        table.set_weights([table_at(epoch)])
        model.save(folder / f"epoch-{epoch}.keras")
    for epoch in range(1, epochs + 1):
        with train.as_default(step=epoch - 1):
            tf.summary.scalar("epoch_loss", epoch)
            tf.summary.image("picture", np.full((1, 1, 1, 3), epoch, np.uint8))
            if epoch >= 10:
                tf.summary.scalar("late", epoch)
        with validation.as_default():
            tf.summary.scalar("epoch_loss", -epoch, epoch - 1)
            tf.summary.scalar("evaluation_loss_vs_iterations", epoch, epoch * BATCHES)
    with train.as_default():
        for batch in range(2, epochs * BATCHES + 1, 2):
            tf.summary.scalar("batch_loss", batch, batch)


def _write_loose_run(folder):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder) as writer:
        for step in range(LOOSE_STEPS):
            writer.add_histogram("activations", np.linspace(0, 1, 100 + step), step, bins=10)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    logs = tmp_path_factory.mktemp("several")
    _write_training(logs / "old", saved=[2], epochs=8)
    _write_training(logs / "new", SAVED, EPOCHS)
    _write_loose_run(logs / "loose")
    with tensorboard("--logdir", logs) as board:
        board.get("importance", model=MODEL)
        (logs / "new" / f"epoch-{DELETED}.keras").unlink()
        board.get("model", model=MODEL, until=lambda model: not model["points"][0]["on_disk"])
        yield board


def tips(card, upright=False):
    """Each tip along the axis of the values: its step, its range's ends, its count, and if it is exact."""
    found = card.get_by_role("img").evaluate(_TIPS, upright)
    return [
        (
            int(title.split()[1]),
            *map(number, extent.lstrip("≈ ").split(" to ")),
            number(count),
            "≈" not in extent,
        )
        for title, extent, count in found
    ]


def true_count(epoch, low, high):
    values = table_at(epoch).astype(float)
    return ((low <= values) & (values < high)).sum()


def test_a_tip_has_the_true_count_of_its_range_and_a_zoom_reveals_what_is_known(tab, board):
    def card(**place):
        tab.open(board.page, view="histograms", model=MODEL, kind="table", **place)
        return tab.card("ticket")

    for place in ({"mode": "heatmap"}, {"zoom": [-0.09, 0.09]}, {"zoom": [0.0101, 0.0103], "span": [8, 12]}):
        found = tips(card(**place), upright="mode" in place)
        assert len(found) > 20
        assert [(count, exact) for *_, count, exact in found] == [
            (true_count(*tip[:3]), True) for tip in found
        ]
    assert max(high - low for _, low, high, *_ in found) < 1e-5
    off_axis = table_at(12).size - true_count(12, 0.0101, 0.0103)
    expect(tab.card("ticket")).to_contain_text(f"· {off_axis:,} values off the axis")

    gone = card(zoom=[0.0101, 0.0103], span=[DELETED, DELETED], step=DELETED)
    ((epoch, low, high, count, exact),) = tips(gone)
    assert (epoch, count, exact) == (DELETED, true_count(DELETED, low, high), True)
    expect(gone).to_contain_text("Drawn in the bins that were stored")
    expect(gone).to_contain_text("· about ")


def test_cards_show_the_sliders_own_step_or_say_which(tab, board):
    def caption(title):
        return tab.card(title).locator(".caption")

    tab.open(board.tab, view="summaries", model=MODEL, step=11)
    slider = tab.frame.locator(".stepper p")
    expect(slider).to_have_text(f"Epoch 11 of {EPOCHS}")
    assert tab.card("picture").locator("img").evaluate(FIRST_PIXEL)[2] == 11
    expect(caption("epoch_loss")).to_have_text(
        "Epoch 11 (TensorBoard's step 10) · train 11.00 · validation −11.00"
    )

    for batch in range(1098, 1084, -2):  # The chart has only a sample of these. Nothing has been clicked.
        tab.page.keyboard.press("ArrowLeft")
        expect(slider).to_contain_text(f"Epoch {batch / BATCHES:g} of")
        expect(caption("batch_loss")).to_contain_text(f"step {batch:,}) · {batch:,}")
    expect(caption("picture")).to_have_text("Epoch 10 (the last before epoch 10.86; TensorBoard's step 9)")

    tab.page.get_by_role("tab", name="scalars").click()
    tab.page.wait_for_selector("iframe[src*=feature_importance]", state="hidden")
    tab.page.keyboard.press("ArrowLeft")
    expect(slider).to_contain_text("Epoch 10.86 of")

    tab.open(board.page, view="summaries", model=MODEL, step=7)
    expect(caption("late")).to_have_text("Nothing until epoch 10")
    tab.control("All runs").check()
    expect(caption("epoch_loss")).to_contain_text("old/train 7.000")
    expect(caption("epoch_loss")).to_contain_text("Epoch 7 (TensorBoard's step 6) · new/train 7.000")
    expect(tab.frame.locator(".stepper p")).to_have_text(f"Epoch 7 of {EPOCHS}")

    chart = tab.card("activations").get_by_role("img")
    chart.drag_to(chart, source_position={"x": 100, "y": 100}, target_position={"x": 120, "y": 100})
    expect(tab.card("activations")).to_contain_text("Drawn in the bins that were logged")
    expect(tab.press("Reset zoom").card("activations")).not_to_contain_text("off the axis")
    expect(tab.go("Over time").card("epoch_loss")).to_contain_text("Epoch 24 is TensorBoard's step 23.")


def test_the_histograms_of_a_run_without_a_model_show_at_every_step(tab, board):
    card = tab.open(board.page, view="histograms", source="logged", model=MODEL).card("activations")
    expect(tab.frame.get_by_text("These are of the logdir's other runs")).to_be_visible()
    expect(tab.frame.locator(".stepper p")).to_have_text("Epoch 12 of 12")
    for step in reversed(range(LOOSE_STEPS - 7, LOOSE_STEPS)):
        expect(card).to_contain_text(f"Step {step} · {100 + step} values")
        card.get_by_label("Logged step").press("ArrowLeft")


def test_variables_go_by_their_layers_names_and_a_slot_is_explained(tab, board):
    tab.open(board.page, view="variables", model=MODEL, search="price/kernel")
    names = [row["Variable"].split("saved as")[0] for row in tab.table("Variables")]
    assert names == ["price/kernel", *(f"price/kernel (Adam's {n} moment)" for n in ("first", "second"))]
    card = tab.press(names[-1], role="link").card(names[-1])
    for words in (
        "average of this weight's squared gradients",
        "not used to predict",
        "no measure of importance",
    ):
        expect(card).to_contain_text(words)
    tab.control("Search variables").fill("tickets/embeddings$")
    expect(tab.card("tickets/embeddings")).to_contain_text("layers/embedding/vars/0")
