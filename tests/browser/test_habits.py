"""Living inside TensorBoard: its URL, its theme, its reload button, and the keyboard."""

import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import expect

from tests.browser.odd_logdir import MARKUP
from tests.browser.tab import QUESTIONS
from tests.tensorboard_process import tensorboard


def test_the_url_restores_the_view_and_back_returns(tab, demo):
    tab.open(demo.tab).go("Histograms").press("Heat map")
    tab.control("Search features").fill("dest")
    tab.control("Epoch").press("Home")
    expect(tab.page).to_have_url(re.compile(r"#feature_importance&.*step=1.*search=dest"))

    tab.open(tab.page.url)
    expect(tab.frame.get_by_role("button", name="Heat map")).to_have_attribute("aria-pressed", "true")
    expect(tab.frame.locator(".card .caption b")).to_have_text(["Epoch 1", "Epoch 1"])

    tab.go("Variables")
    expect(tab.frame.locator("nav [aria-current]")).to_have_text(["Weights and logs", "Variables"])
    expect(tab.page).to_have_url(re.compile("view=variables"))
    tab.page.go_back()
    expect(tab.control("Search features")).to_have_value("dest")


def test_the_place_survives_a_visit_to_another_tab_and_the_theme_follows_tensorboards(tab, demo):
    tab.open(demo.tab).go("Model map")
    expect(tab.page).to_have_url(re.compile("view=map"))
    tab.page.get_by_role("tab", name="text").click()
    tab.page.locator(".plugin-name", has_text="Feature Importance").dispatch_event("click")
    expect(tab.card("The first layer's kernel")).to_be_visible()
    expect(tab.page).to_have_url(re.compile("#feature_importance&.*view=map"))

    body = tab.frame.locator("body")
    expect(body).to_have_css("background-color", "rgb(246, 246, 246)")
    tab.page.locator("app-header-dark-mode-toggle button").click()
    tab.page.get_by_role("menuitem", name="Dark", exact=True).click()
    expect(body).to_have_css("background-color", "rgb(48, 48, 48)")


def test_reload_follows_files_as_they_come_and_go_and_keeps_the_place(tab, odd_folder, tmp_path):
    def reload_until(locator):
        while not locator.is_visible():
            tab.page.locator("app-header-reload button").click()
            tab.page.wait_for_timeout(300)

    with tensorboard("--logdir", tmp_path) as board:
        tab.open(board.tab)
        expect(tab.frame.get_by_text("No checkpoints in this logdir")).to_be_visible()

        for name in ("epoch-1.keras", "epoch-2.keras"):
            shutil.copy(odd_folder / name, tmp_path)
        reload_until(tab.frame.get_by_text("Epoch 2 of 2"))
        tab.go("Histograms").control("Search features").fill("narrow")
        tab.control("Epoch").press("Home")

        shutil.copy(odd_folder / "epoch-3.keras", tmp_path)
        (tmp_path / "cut.keras").write_bytes((odd_folder / "epoch-3.keras").read_bytes()[:900])
        reload_until(tab.frame.get_by_text("Epoch 1 of 3"))
        expect(tab.frame.locator(".card h2")).to_have_text(["narrow", "narrow"])
        tab.go("Overview")
        reload_until(tab.frame.locator(".problems"))
        expect(tab.frame.locator(".problems")).to_contain_text("cut.keras")

        tab.go("Model map")
        (tmp_path / "epoch-1.keras").unlink()
        reload_until(tab.frame.get_by_text("Those of this step have been deleted"))
        expect(tab.go("Histograms").card("outlier").first).to_contain_text("Epoch 1 · 400 values")
        tab.page.goto("about:blank")
    # A reload may ask for the map just before it learns that the file is gone.
    tab.errors[:] = [error for error in tab.errors if "/kernel?" not in error]


def test_the_tab_works_framed_by_another_origin_as_in_a_notebook(tab, odd, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe src="{odd.tab}" width="1000" height="800"></iframe>')
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as notebook:
        Thread(target=notebook.serve_forever, daemon=True).start()
        tab.page.goto(f"http://127.0.0.1:{notebook.server_port}/")
        notebook.shutdown()
    framed = tab.page.frame_locator("iframe").frame_locator("iframe[src*=feature_importance]")
    framed.get_by_role("link", name="narrow").click()
    expect(framed.get_by_role("heading", name="narrow", exact=True)).to_be_visible()


def test_the_keyboard_reaches_a_view_and_plays_the_steps(tab, odd):
    tab.open(odd.page)
    for key in ["Tab"] * len(QUESTIONS) + ["Enter", "ArrowLeft"]:
        tab.page.keyboard.press(key)
    expect(tab.card("outlier").first).to_contain_text("Epoch 2")

    tab.page.keyboard.press("ArrowLeft")
    tab.control("Play").press("Space")
    expect(tab.card("outlier").first).to_contain_text("Epoch 3")
    expect(tab.control("Play")).to_be_visible()


def test_markup_in_a_name_stays_text(tab, odd):
    tab.open(odd.page, feature=MARKUP)
    for view in ("Overview", "Feature", "Over time", "Histograms", "Compare", "Variables"):
        expect(tab.go(view).frame.locator("main")).to_contain_text(MARKUP)
        expect(tab.frame.locator("img")).to_have_count(0)


def test_a_refused_request_shows_the_servers_message(tab, demo):
    tab.open(demo.page, view="whatif", changes={"dep_dealy": 1})
    expect(tab.frame.get_by_role("alert").first).to_contain_text("dep_dealy")
    tab.errors[:] = [error for error in tab.errors if "/whatif?" not in error]
    tab.press("Reset all")
    expect(tab.card("Prediction")).to_be_visible()
