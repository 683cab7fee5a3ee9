"""The main path through the tab in a stock Firefox, which Playwright cannot drive."""

import csv
import json
import re
import shutil

import pytest

from tests.browser.tab import IDLE, OVERFLOWING, QUESTIONS

webdriver = pytest.importorskip("selenium.webdriver")
waiting = pytest.importorskip("selenium.webdriver.support.wait")
FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (FIREFOX and DRIVER), reason="needs firefox and geckodriver on PATH"),
]


@pytest.fixture
def firefox(tmp_path):
    """Saves downloads in `tmp_path`, and fails its test on any error in a script of ours."""
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = FIREFOX, True
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    errors = []
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        driver.set_window_size(1280, 1000)
        driver.implicitly_wait(60)
        driver.script.add_javascript_error_handler(errors.append)
        yield driver
    assert [error for error in errors if "feature_importance/index.js" in str(vars(error))] == []


def test_the_main_path(firefox, demo, tmp_path):
    def until(condition):
        return waiting.WebDriverWait(firefox, 120, 0.1).until(lambda _: condition())

    def find(selector):
        return firefox.find_element("css selector", selector)

    def settle():
        until(lambda: firefox.execute_script(f"return ({IDLE})()"))

    def follow(link):
        firefox.find_element("link text", link).click()
        settle()

    def enter():
        firefox.switch_to.default_content()
        firefox.switch_to.frame(find("iframe[src*=feature_importance]"))
        settle()

    def export(kind):
        find("#ranking .export summary").click()
        find("#ranking .menu").find_element("xpath", f"button[.='{kind.upper()}']").click()
        return until(lambda: [file for file in tmp_path.glob(f"*.{kind}") if file.stat().st_size])[0]

    firefox.get(demo.tab)
    enter()
    for question, views in QUESTIONS.items():
        follow(question)
        for view in views:
            follow(view)
            assert find("main > :not(h1)").is_displayed(), view
            assert not re.search("Try again|could not be drawn", find("main").text), view
            assert firefox.execute_script(f"return ({OVERFLOWING})()") == [], view

    follow("What matters")
    assert next(csv.DictReader(export("csv").read_text().splitlines()))["feature"] == "dep_delay"
    assert json.loads(export("json").read_text())[0]["step"] == 12
    assert "dep_delay" in export("svg").read_text()
    assert export("png").read_bytes().startswith(b"\x89PNG")

    follow("dest")
    find("#categories td button").click()
    assert find("#neighbours tbody tr").is_displayed()
    find(".stepper input").send_keys(webdriver.Keys.HOME)
    until(lambda: "step=1" in firefox.current_url)
    firefox.refresh()
    enter()
    assert (find("#feature h2").text, find(".stepper b").text) == ("dest", "Epoch 1")
    firefox.execute_script("top.history.back()")  # The driver's own Back waits for a page to load.
    until(lambda: "view=feature" not in firefox.current_url)
    enter()
    assert find("#ranking").is_displayed()

    follow("Why this prediction")
    follow("What if")
    before = find("#prediction .headline").text
    find("[aria-label='dep_delay slider']").send_keys(webdriver.Keys.END)
    settle()
    assert "up from" in find("#prediction .headline").text != before

    follow("Weights and logs")
    webdriver.ActionChains(firefox).move_to_element(find(".chart > svg")).perform()
    assert "Epoch" in find(".tip").text
