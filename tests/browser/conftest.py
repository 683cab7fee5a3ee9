import pytest

from tests.browser import odd_logdir
from tests.browser.tab import Tab, chromium, demo_flags
from tests.tensorboard_process import tensorboard


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    """Fails its test on any console error or policy violation."""
    tab = Tab(browser)
    yield tab
    errors = list(tab.errors)
    tab.page.close()
    assert errors == []


@pytest.fixture(scope="package")
def demo(demo_run):
    with tensorboard(*demo_flags(demo_run)) as board:
        yield board


@pytest.fixture(scope="package")
def odd_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd") / "logs"
    odd_logdir.write_checkpoints(folder)
    odd_logdir.write_summaries(folder)
    return folder


@pytest.fixture(scope="package")
def odd(odd_folder):
    with tensorboard("--logdir", odd_folder) as board:
        board.get("tags", until=lambda tags: len({tag["kind"] for tag in tags}) == 5)
        yield board
