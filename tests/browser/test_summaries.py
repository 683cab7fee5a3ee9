import pytest
from playwright.sync_api import expect

from tests.browser import odd_logdir
from tests.browser.tab import number
from tests.tensorboard_process import tensorboard

FIRST_PIXEL = """async image => {
  await image.decode();
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(image, 0, 0);
  return [image.naturalWidth, image.naturalHeight, ...context.getImageData(0, 0, 1, 1).data];
}"""
_DURATION = """audio => new Promise(done => {
  const ask = () => (audio.readyState ? done(audio.duration) : setTimeout(ask, 20));
  ask();
})"""


def test_every_kind_shows_its_known_value_at_the_sliders_step(tab, odd):
    tab.open(odd.page, view="summaries")
    for step in reversed(odd_logdir.EPOCHS):
        loss = tab.card("loss").locator(".caption").inner_text().split("·")[1]
        assert number(loss) == pytest.approx(1 / step, rel=1e-3)
        expect(tab.card("note").locator("strong")).to_have_text(str(step))
        assert tab.card("picture").locator("img").evaluate(FIRST_PIXEL) == [3, 2, 60 * step, 0, 255, 255]
        assert tab.card("tone").locator("audio").evaluate(_DURATION) == pytest.approx(step / 4)
        expect(tab.card("activations")).to_contain_text(f"Epoch {step} · 400 values")
        tab.page.keyboard.press("ArrowLeft")
    expect(tab.card("note")).to_contain_text("<script>alert(1)</script>")


def test_an_image_and_a_histogram_under_one_tag_both_show(tab, odd):
    cards = tab.open(odd.page, view="summaries", search="twice").card("twice")
    expect(cards.locator("img")).to_be_visible()
    expect(cards.get_by_role("img", name="Histograms of twice")).to_be_visible()


def test_events_alone_show_their_histograms_under_a_path_prefix(tab, tmp_path):
    odd_logdir.write_summaries(tmp_path / "run")
    with tensorboard("--logdir", tmp_path, "--path_prefix", "/team/board") as board:
        assert board.url.endswith("/team/board/")
        board.get("tags", until=lambda tags: len(tags) >= 9)
        tab.open(board.tab)
        expect(tab.frame.get_by_text("No checkpoints in this logdir")).to_be_visible()
        tab.press("histograms", role="link")
        tab.control("Step").press("Home")
        expect(tab.card("activations")).to_contain_text("Step 1 · 400 values")
        assert tab.go("Summaries").card("picture").locator("img").evaluate(FIRST_PIXEL)[2] == 60
        # TensorBoard's own page asks for its fonts without the prefix.
        tab.errors[:] = [error for error in tab.errors if board.url in error or " 404 " not in error]
        tab.page.goto("about:blank")
