"""How promptly a running TensorBoard answers, and how long a warm `report` takes."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import at_most, print_table, race, timed
from benchmarks.large_models import rows_for, write_bundle
from demo.__main__ import prepare
from tb_featimp.service.activity import Activity
from tb_featimp.service.catalog import Root
from tests.tensorboard_process import tensorboard

CLIENTS = 20
PAUSE_SECONDS = 0.25  # Between one client's requests: as often as the tab polls.
RUNS = 1000
STOCK_ROUTE = "data/environment"


def warm_report(logs: Path) -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    report = partial(run, [Path(sys.executable).with_name("tb-featimp"), "report", logs])
    cold = timed(report).wall
    timings = race(
        {"warm": report, "start": partial(run, [sys.executable, "-c", "import numpy, h5py"])}, rounds=5
    )
    rows = [
        ("Python with NumPy and h5py, doing nothing", timings["start"].wall),
        ("first report", cold),
        ("warm report", at_most(timings["warm"].wall, 1, " s")),
    ]
    print_table("`tb-featimp report` on the demo", ["", "seconds"], rows)


def activity(logs: Path, folder: Path) -> None:
    events = next((logs / "validation").iterdir())
    for run in range(RUNS):
        (folder / f"run{run}").mkdir(parents=True)
        shutil.copy(events, folder / f"run{run}")
    rows = []
    for case in ("no checkpoint", "one checkpoint"):
        answer = Activity([Root(str(folder))]).has_checkpoints
        rows.append((case, 1000 * max(timed(answer).wall for _ in range(20))))
        shutil.copy(next((logs / "checkpoints").iterdir()), folder / f"run{RUNS // 2}")
    print_table(f"`is_active` with {RUNS:,} runs", ["", "slowest of 20 calls, ms"], rows)


def latency_during_scan(logs: Path, folder: Path) -> None:
    shutil.copytree(logs, folder / "demo")
    write_bundle(folder / "large", rows_for(2e9), "adam")
    os.sync()
    with tensorboard("--logdir", folder) as board:
        large, demo = (model["id"] for model in board.get("overview")["models"])
        variable = board.get("model", model=demo)["features"][0]["parts"][0]["table"]["variable"]
        routes: dict[str, dict[str, str]] = {
            **{route: {"model": demo} for route in ("model", "importance", "findings", "tags")},
            "weights": {"model": demo, "variable": variable},
        }
        for route, query in routes.items():
            board.get(route, **query)
        requests = [("ours", partial(board.ask, route, **query)) for route, query in routes.items()]
        seconds = _under_load(
            [*requests, ("stock", partial(board.fetch, STOCK_ROUTE))],
            partial(board.get, "model", model=large),
        )
    ours, stock = (1000 * np.array(seconds[side]) for side in ("ours", "stock"))
    rows = [
        ("our warm routes", len(ours), np.median(ours), at_most(np.percentile(ours, 95), 50, " ms")),
        (f"TensorBoard's own {STOCK_ROUTE}", len(stock), np.median(stock), np.percentile(stock, 95)),
    ]
    title = f"{CLIENTS} clients while a 6 GB checkpoint is read"
    print_table(title, ["", "requests", "median, ms", "95th percentile"], rows)


def _under_load(requests: list[tuple[str, Any]], work: Any) -> dict[str, list[float]]:
    """The time of each request made while `work` lasts."""
    seconds: dict[str, list[float]] = defaultdict(list)
    finished = threading.Event()

    def client(seed: int) -> None:
        rng = np.random.default_rng(seed)
        while not finished.wait(rng.uniform(0, 2 * PAUSE_SECONDS)):
            side, request = requests[rng.integers(len(requests))]
            started = time.perf_counter()
            assert request()[0] == 200
            seconds[side].append(time.perf_counter() - started)

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = pool.map(client, range(CLIENTS))
        try:
            work()
        finally:
            finished.set()
        list(clients)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["TB_FEATIMP_CACHE"] = str(folder / "store")
        prepare(folder)
        warm_report(folder / "logs")
        activity(folder / "logs", folder / "many")
        latency_during_scan(folder / "logs", folder / "busy")


if __name__ == "__main__":
    main()
