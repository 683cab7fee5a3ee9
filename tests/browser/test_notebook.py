"""The tab under `%tensorboard`, in a real Jupyter notebook."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.tab import VIEWS, Tab, demo_flags

pytest.importorskip("notebook")
nbformat = pytest.importorskip("nbformat")
pytestmark = pytest.mark.slow


@contextmanager
def jupyter(folder):
    """Serves a folder, keeping all settings there. Yields the server's address and token."""
    token = secrets.token_hex()
    own = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "TMPDIR")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | dict.fromkeys(own, str(folder)) | {"JUPYTER_TOKEN": token, "PATH": path}
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen([sys.executable, "-m", "notebook", *flags], cwd=folder, env=environment)
    try:
        while not (written := "".join(file.read_text() for file in folder.glob("jpserver-*.json"))):
            assert server.poll() is None
            time.sleep(0.1)
        yield json.loads(written)["url"], token
    finally:
        # The kernel, and the TensorBoard that it starts, are in a process group of their own.
        for child in psutil.Process(server.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        server.kill()
        server.wait()


def test_the_tab_works_in_a_cell(browser, demo_run, tmp_path):
    source = f"%load_ext tensorboard\n%tensorboard --port=0 {' '.join(demo_flags(demo_run))}"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "look.ipynb")
    tab = Tab(browser, 1280, 1100)
    with jupyter(tmp_path) as (url, token), tab.page as page:
        page.goto(f"{url}notebooks/look.ipynb?token={token}")
        # Jupyter drops a run that is asked for before its kernel is connected.
        while not re.search(r"[*\d]", page.locator(".jp-Cell .jp-InputPrompt").text_content()):
            page.locator(".jp-Cell .cm-content").press("Control+Enter")
            page.wait_for_timeout(1000)
        board = page.frame_locator("iframe[id^=tensorboard-frame]")
        board.locator(".plugin-name", has_text="Feature Importance").dispatch_event("click")
        tab.frame = board.locator("iframe[src*=feature_importance]").element_handle().content_frame()
        address = page.url

        expect(tab.card("Feature importance")).to_contain_text("dep_delay")
        assert "dep_delay" in tab.export(tab.settle().card("Feature importance"), "CSV").read_text()
        for view in VIEWS:
            expect(tab.go(view).frame.locator("main > :not(h1)").first).to_be_visible()
            expect(tab.frame.locator("main")).not_to_contain_text(re.compile("Try again|could not be drawn"))
            assert tab.overflowing() == []
        tab.go("Overview")
        page.keyboard.press("ArrowLeft")
        expect(tab.card("Feature importance")).to_contain_text("at epoch 11")
        assert page.url == address
    assert [error for error in tab.errors if "feature_importance/" in error] == []
