"""Peak memory and time of a whole `tb-featimp report` with no framework, on tables of growing size.

The default sizes, 2 and 20 GB, need 40 GB in the temporary folder. Others: `python -m benchmarks.memory 1 5`.
"""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import at_most, print_table
from benchmarks.large_models import (
    Optimizer,
    rows_for,
    write_bundle,
    write_keras,
    write_onnx,
    write_safetensors,
    write_torch,
)

_TARGET_MB = 400
_DISK_BUDGET_GB = 45
_WITHOUT_FRAMEWORKS = """
import sys
sys.modules.update(tensorflow=None, keras=None, torch=None)
from tb_featimp.cli.main import main
sys.exit(main())
"""


def main() -> None:
    sizes = [float(size) for size in sys.argv[1:]] or [2, 20]
    writers = {
        "bundle": write_bundle,
        ".keras": write_keras,
        "torch.save": write_torch,
        "safetensors": write_safetensors,
        "ONNX": write_onnx,
    }
    print_table(
        "A first report, with TensorFlow and PyTorch hidden",
        [
            "format",
            "table GB",
            "optimizer",
            "files GB",
            "seconds",
            "CPU seconds",
            "CPU s per GB",
            "peak memory",
        ],
        [[name, f"{size:g}", *_measure(write, size)] for name, write in writers.items() for size in sizes],
    )


def _measure(write: Callable[[Path, int, Optimizer], None], size: float) -> list[object]:
    # Adam keeps two slots as large as the table, Adagrad one.
    optimizer: Optimizer = "adam" if 3 * size <= _DISK_BUDGET_GB else "adagrad"
    needed = size * (3 if optimizer == "adam" else 2)
    scratch = 2 * size * (write in (write_torch, write_safetensors))
    if shutil.disk_usage(tempfile.gettempdir()).free < (needed + scratch + 2) * 1e9:
        return [optimizer, needed, "", "", "", "skipped: too little free disk"]
    with tempfile.TemporaryDirectory() as logdir, tempfile.TemporaryDirectory() as cache:
        # A child's peak starts at its parent's, so TensorFlow stays out of this process too.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(write, Path(logdir), rows_for(size * 1e9), optimizer).result()
        gigabytes = sum(file.stat().st_size for file in Path(logdir).iterdir()) / 1e9
        seconds, cpu, peak = _report(logdir, cache)
    saved = "none" if write in (write_onnx, write_safetensors) else optimizer
    return [saved, gigabytes, seconds, cpu, cpu / gigabytes, at_most(peak / 1e6, _TARGET_MB, " MB")]


def _report(logdir: str, cache: str) -> tuple[float, float, int]:
    command = [sys.executable, "-c", _WITHOUT_FRAMEWORKS, "report", logdir, "--format", "json"]
    # With an empty cache, compiling the kernel counts towards the peak.
    environment = {**os.environ, "TB_FEATIMP_CACHE": cache, "NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdout=output, env=environment)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        report = json.load(output)
    features = [feature for model in report["models"] for feature in model["features"]]
    if report["problems"] or "item" not in {each["name"] for each in features if each["importance"]}:
        raise SystemExit(f"The report did not rank the table: {report['problems'] or features}")
    return (
        seconds,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    )


if __name__ == "__main__":
    main()
