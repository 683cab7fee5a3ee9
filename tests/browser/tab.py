"""The tab in a real browser, for the tests, the benchmark and the docs' pictures."""

import json
import os
import shutil
from contextlib import contextmanager
from urllib.parse import quote

from playwright.sync_api import expect, sync_playwright

QUESTIONS = {
    "What matters": ("Overview", "Feature", "Interactions"),
    "What changed": ("Over time", "Compare"),
    "What to drop": ("What to drop",),
    "Why this prediction": ("Why each row", "What if"),
    "Weights and logs": ("Histograms", "Model map", "Variables", "Summaries"),
}
VIEWS = {view: question for question, views in QUESTIONS.items() for view in views}
_PATIENCE_MS = 60_000
_FLAGS = ["--disable-gpu", "--disable-quic"]
IDLE = """async () => {
  // One answer often leads to the next request, so the page must stay idle for a few frames.
  for (let frame = 0; frame < 4; frame++) {
    await new Promise(requestAnimationFrame);
    if (!document.querySelector("main") || document.querySelector(".working, [aria-busy=true]")) return false;
  }
  return true;
}"""
OVERFLOWING = """() => {
  const width = document.documentElement.clientWidth;
  const scrolls = box => box && (getComputedStyle(box).overflowX !== "visible" || scrolls(box.parentElement));
  const edge = box => box.parentElement.closest(".card")?.getBoundingClientRect().right ?? width;
  return [...document.querySelectorAll("body *")]
    .filter(box => box.checkVisibility() && box.getBoundingClientRect().right > edge(box) + 1)
    .filter(box => !scrolls(box.parentElement))
    .map(box => box.outerHTML.slice(0, 80));
}"""


@contextmanager
def chromium():
    """The one that $TB_FEATIMP_CHROMIUM names, or the one on PATH, or else Playwright's own."""
    on_path = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"))
    path = os.environ.get("TB_FEATIMP_CHROMIUM") or next(filter(None, on_path), None)
    expect.set_options(timeout=_PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser


class Tab:
    """A browser window. `errors` gathers console errors, which include every policy violation."""

    def __init__(self, browser, width=1280, height=900, **options):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.page.set_default_timeout(_PATIENCE_MS)
        self.frame = self.page.main_frame
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._on_console)

    def _on_console(self, message):
        # The browser asks for an icon of its own accord.
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            self.errors.append(f"{message.text} at {message.location['url']}")

    def open(self, url, **place):
        """`url` is TensorBoard's with the tab in it, the tab's own page, or a report."""
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in place.items()}
        keys = "".join(f"&p.feature_importance.{key}={quote(text)}" for key, text in texts.items())
        self.page.goto("about:blank")
        self.page.goto(url + ("#" if keys and "#" not in url else "") + keys)
        self.frame = self.page.main_frame
        if "#feature_importance" in url:
            self.frame = self.page.wait_for_selector("iframe[src*=feature_importance]").content_frame()
        self.frame.wait_for_selector("main")
        return self.settle()

    def settle(self):
        while not self.frame.evaluate(IDLE):
            self.frame.wait_for_function('!document.querySelector(".working, [aria-busy=true]")')
        return self

    def go(self, view):
        """Opens a view by its name, by way of its question if another one is open."""
        links = self.frame.get_by_role("navigation").get_by_role
        if not links("link", name=view, exact=True).count():
            links("link", name=VIEWS[view], exact=True).click()
        links("link", name=view, exact=True).click()
        return self.settle()

    def press(self, name, role="button"):
        self.frame.get_by_role(role, name=name, exact=True).click()
        return self.settle()

    def control(self, label):
        return self.frame.get_by_label(label, exact=True)

    def card(self, title):
        return self.frame.locator(".card", has=self.frame.get_by_role("heading", name=title, exact=True))

    def table(self, title):
        """A card's table, as one dict per row of each cell's first line."""
        header, *rows = (
            self.card(title)
            .locator("tr")
            .evaluate_all(
                "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim().split('\\n')[0]))"
            )
        )
        return [dict(zip(header, row, strict=True)) for row in rows]

    def overflowing(self):
        """What sticks out of its card or of the window, other than in a box that scrolls."""
        return self.frame.evaluate(OVERFLOWING)

    def export(self, card, kind):
        """The file that a card's menu saves."""
        card.locator(".export summary").click()
        with self.page.expect_download() as saved:
            card.get_by_role("button", name=kind, exact=True).click()
        return saved.value.path()


def number(text):
    """The figure that a text starts with, as the tab writes them."""
    return float(text.split()[0].replace("−", "-").replace(",", "").rstrip("%"))


def demo_flags(folder):
    """TensorBoard's flags for a folder that the demo has written."""
    files = {"logdir": "logs", "featimp_data": "rows.csv", "featimp_train_data": "train.csv"}
    return [*(f"--{flag}={folder / name}" for flag, name in files.items()), "--featimp_label=late"]
