"""How quick the tab is in a real browser, on a model with 1,000 features and 200 checkpoints."""

import gzip
import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import at_most, print_table
from tb_featimp.service.bundle import read_bundle
from tests.browser.tab import Tab, chromium
from tests.tensorboard_process import tensorboard

FEATURES, STEPS = 1000, 200
LOADS, MOVES = 5, 21
VIEWS = ("Overview", "Feature", "Over time", "Histograms", "Compare")

# A task queued from an animation frame runs once that frame is painted.
_PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_NOTE_FIRST_RANKING = f"""window.firstRanking = (async () => {{
  while (!document.querySelector("#ranking tbody tr")) await new Promise(done => setTimeout(done, 5));
  {_PAINTED};
  return performance.now();
}})()"""
_MOVE_SLIDER = f"""async index => {{
  const slider = document.querySelector(".stepper input"), start = performance.now();
  slider.value = index;
  slider.dispatchEvent(new Event("input"));
  {_PAINTED};
  return performance.now() - start;
}}"""


def write_logdir(logdir: Path) -> None:
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((FEATURES,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)]
    )
    model.compile("adam", "mse")
    random = np.random.default_rng(0)
    truth = 1 / np.arange(1, FEATURES + 1)
    logdir.mkdir()
    for epoch in range(1, STEPS + 1):
        rows = random.normal(size=(256, FEATURES))
        model.train_on_batch(rows, rows @ truth)
        model.save(logdir / f"epoch-{epoch}.keras")


def first_ranking(browser: Any, url: str) -> float:
    """Milliseconds from the start of navigation, in a window with an empty cache."""
    tab = Tab(browser)
    tab.page.add_init_script(_NOTE_FIRST_RANKING)
    tab.page.wait_for_timeout(1000)  # A new window's own start-up is not the tab's time.
    tab.page.goto(url)
    elapsed: float = tab.page.evaluate("window.firstRanking")
    tab.page.close()
    return elapsed


def slider_moves(tab: Any, view: str) -> list[float]:
    """Milliseconds from each move to the painted frame."""
    tab.go(view)
    stops = np.linspace(0, STEPS - 1, MOVES).round()
    moves = [tab.frame.evaluate(_MOVE_SLIDER, stop) for stop in stops]
    assert not tab.errors, tab.errors
    return moves


def measure(logdir: Path) -> dict[str, tuple[list[float], float]]:
    """Each action's times and its target."""
    with tensorboard("--logdir", logdir) as board, chromium() as browser:
        (model,) = board.get("overview")["models"]
        while board.ask("importance", model=model["id"])[1]["status"] == "pending":
            time.sleep(2)
        ranking = board.get("importance", model=model["id"])
        assert (len(ranking["features"]), len(ranking["steps"])) == (FEATURES, STEPS)
        board.get("findings", model=model["id"])
        times = {"first ranking": ([first_ranking(browser, board.page) for _ in range(LOADS)], 1000.0)}
        tab = Tab(browser).open(board.page)
        return times | {f"slider move in {view}": (slider_moves(tab, view), 100) for view in VIEWS}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TB_FEATIMP_CACHE"] = str(Path(folder, "store"))
        write_logdir(Path(folder, "logs"))
        results = measure(Path(folder, "logs"))
    rows = [
        (name, at_most(median(times), target, " ms"), f"{max(times):.0f} ms")
        for name, (times, target) in results.items()
    ]
    size = len(gzip.compress(read_bundle().encode())) / 1000
    rows.append(("bundle, gzipped", at_most(size, 200, " kB"), ""))
    title = f"The tab in headless Chromium, warm server, {FEATURES:,} features × {STEPS} checkpoints"
    print_table(title, ["", "median", "slowest"], rows)


if __name__ == "__main__":
    main()
