import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(autouse=True, scope="session")
def _private_store(tmp_path_factory):
    """Keeps every test, and every process that one starts, out of the user's own history store."""
    os.environ["TB_FEATIMP_CACHE"] = str(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """A folder with the demo's logs/, rows.csv and train.csv; its label is `late`. Do not write to it."""
    from demo.__main__ import prepare

    if trained := os.environ.get("TB_FEATIMP_TEST_DEMO"):  # Saves half a minute while working on the tab.
        return Path(trained)
    folder = tmp_path_factory.mktemp("demo")
    prepare(folder)
    return folder
