import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(autouse=True, scope="session")
def _private_store(tmp_path_factory):
    """Keeps every test, and every process that one starts, out of the user's own history store."""
    os.environ["TB_FEATIMP_CACHE"] = str(tmp_path_factory.mktemp("store"))
