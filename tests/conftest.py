import fcntl
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The models are tiny and the tests run side by side, so pools of threads would only spin against each other.
for _pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(_pool, "1")


@pytest.fixture(autouse=True, scope="session")
def _private_store(tmp_path_factory):
    """Keeps every test, and every process that one starts, out of the user's own history store."""
    os.environ["TB_FEATIMP_CACHE"] = str(tmp_path_factory.mktemp("store"))


def pytest_collection_modifyitems(items):
    """Starts with a file that trains the demo, while the other worker has tests that need not wait for it."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


def _seed_frameworks():
    if "keras" in sys.modules:
        sys.modules["keras"].utils.set_random_seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Gives a test's fixtures the same random weights, whichever tests ran before it."""
    _seed_frameworks()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    _seed_frameworks()


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """A folder with the demo's logs/, rows.csv and train.csv; its label is `late`. Do not write to it."""
    from demo.__main__ import prepare

    if trained := os.environ.get("TB_FEATIMP_TEST_DEMO"):  # Saves half a minute while working on the tab.
        return Path(trained)
    # Parallel workers share one training.
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            prepare(folder)
    return folder


@pytest.fixture(scope="session")
def keras_logdir(tmp_path_factory):
    """Three epochs of `keras_models.tabular_model`, with the stock callbacks. Copy it before changing it."""
    import keras

    from tests.keras_models import tabular_model, tabular_rows, train

    keras.utils.set_random_seed(0)
    logdir, rows = tmp_path_factory.mktemp("keras"), tabular_rows(1024)
    train(tabular_model(rows, keras.optimizers.Adam(0.01)), rows, logdir)
    return logdir


@pytest.fixture(scope="session")
def rows_csv(tmp_path_factory):
    """Held-back rows for `keras_logdir`."""
    import pandas as pd

    from tests.keras_models import tabular_rows

    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    pd.DataFrame({name: values[:, 0] for name, values in tabular_rows(300, seed=1).items()}).to_csv(
        path, index=False
    )
    return path


@pytest.fixture
def store_folder(tmp_path, monkeypatch):
    """An empty history store for this test alone."""
    monkeypatch.setenv("TB_FEATIMP_CACHE", str(tmp_path / "store"))
    return tmp_path / "store"
