"""The scan beside TensorFlow's reader with NumPy and beside the bare read, on a cached 2 GB table."""

import dataclasses
import math
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import at_least, at_most, command, print_table, race
from benchmarks.large_models import WIDTH, rows_for, write_onnx
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.diagnostics.scan import scan_checkpoint
from tb_featimp.diagnostics.scan.tally import compiled_kernel
from tb_featimp.files.folder import Folder
from tb_featimp.results.statistics import Block, Statistics
from tb_featimp.threads import thread_count

_TABLE_BYTES = 2e9
_KEY, _TORCH_KEY = "table", "table.weight"
_WHOLE = (Block(_KEY),)


def main() -> None:
    if not compiled_kernel():
        raise SystemExit("This benchmark needs Numba: pip install 'tb-featimp[fast]'.")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        table = _write(root / "table", rows_for(_TABLE_BYTES))
        _compare(table)
        _formats(table, root)
        _scale(table, _write(root / "tenth", rows_for(_TABLE_BYTES / 10)), root)


def _compare(prefix: Path) -> None:
    expected = dataclasses.astuple(_plain(prefix))
    for compiled in True, False:
        found = dataclasses.astuple(_scan(prefix, _WHOLE, compiled))
        np.testing.assert_allclose(found, expected, rtol=0.05, atol=1e-6)  # The plain sums are float32.
    timings = race(
        {
            "tf.train.load_checkpoint and NumPy": partial(_plain, prefix),
            "bare read": partial(_bare_read, prefix),
            "scan, Numba": partial(_scan, prefix, _WHOLE, True),
            "scan, NumPy": partial(_scan, prefix, _WHOLE, False),
            "a whole first `tb-featimp report`": partial(_first_report, prefix),
        }
    )
    plain, bare, fast, slow, whole = (timing.wall for timing in timings.values())
    gains = "", "", at_least(plain / fast, 25), at_least(plain / slow, 6), f"{plain / whole:.3g}×"
    costs = "", "", at_most(fast / bare, 5), f"{slow / bare:.3g}×", f"{whole / bare:.3g}×"
    print_table(
        f"A cached {_TABLE_BYTES / 1e9:g} GB float32 table, {WIDTH} wide, checksums verified; best of 3",
        ["", "seconds", "CPU seconds", "speed against TensorFlow", "time against the bare read"],
        [
            [name, t.wall, t.cpu, *ratios]
            for (name, t), *ratios in zip(timings.items(), gains, costs, strict=True)
        ],
    )


def _formats(bundle: Path, root: Path) -> None:
    import safetensors.torch
    import torch

    state = {_TORCH_KEY: torch.randn(rows_for(_TABLE_BYTES), WIDTH) * 0.05}
    savers = {
        "torch.save": torch.save,
        "torch.save, older format": partial(torch.save, _use_new_zipfile_serialization=False),
        "safetensors": safetensors.torch.save_file,
    }
    runs = {"TensorFlow bundle": partial(_scan, bundle, _WHOLE, True)}
    for i, (name, save) in enumerate(savers.items()):
        path = root / f"format{i}" / ("model.safetensors" if name == "safetensors" else "model.pt")
        path.parent.mkdir()
        save(state, path)
        runs[name] = partial(_scan, path, (Block(_TORCH_KEY),), True)
    (root / "onnx").mkdir()
    write_onnx(root / "onnx", rows_for(_TABLE_BYTES), "adam")
    runs["ONNX"] = partial(_scan, root / "onnx" / "model.onnx", (Block("table"),), True)
    timings = race(runs)
    base = timings["TensorFlow bundle"].cpu
    rows = [[name, t.wall, t.cpu, at_most(t.cpu / base, 1.25)] for name, t in timings.items()]
    print_table(
        "The same scan by format", ["", "seconds", "CPU seconds", "CPU time against the bundle"], rows
    )


def _scale(table: Path, tenth: Path, root: Path) -> None:
    def kernel(features: int) -> partial[Statistics]:
        blocks = (*_WHOLE, *(Block(_KEY, (4 * i, 4 * i + 4)) for i in range(features)))
        return partial(_scan, _write(root / str(features), 4 * features), blocks, False)

    pairs = {
        "200 MB and 2 GB, Numba": [partial(_scan, prefix, _WHOLE, True) for prefix in (tenth, table)],
        "200 MB and 2 GB, NumPy": [partial(_scan, prefix, _WHOLE, False) for prefix in (tenth, table)],
        "1,000 and 10,000 row ranges of a kernel": [kernel(1_000), kernel(10_000)],
    }
    rows = []
    for name, (one, ten) in pairs.items():
        timings = race({"one": one, "ten": ten})
        rows.append(
            [name, timings["one"].wall, timings["ten"].wall, timings["ten"].wall / timings["one"].wall]
        )
    print_table("Time against size", ["", "seconds", "at ten times", "ratio"], rows)


def _write(folder: Path, rows: int) -> Path:
    import tensorflow as tf

    prefix = folder / "model.ckpt-1"
    values = tf.random.stateless_normal((rows, WIDTH), seed=(0, 0), stddev=0.05)
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=[_KEY], shape_and_slices=[""], tensors=[values])
    return prefix


def _scan(prefix: Path, blocks: tuple[Block, ...], compiled: bool) -> Statistics:
    (series,) = Finder(Folder(str(prefix.parent))).find().series
    with open_checkpoint(series.checkpoints[0]) as reader:
        return scan_checkpoint(reader, blocks, compiled=compiled)[blocks[0]].statistics


def _first_report(prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as store:
        command("report", prefix.parent, "--cache", store)


def _plain(prefix: Path) -> Statistics:
    """What one would write by hand: one NumPy call for each figure, in float32, with nothing done twice."""
    import tensorflow as tf

    table = tf.train.load_checkpoint(str(prefix)).get_tensor(_KEY)
    low, high = table.min(), table.max()
    np.histogram(table, 60, (low, high))
    row_norms = np.linalg.norm(table, axis=1)
    return Statistics(
        count=table.size,
        non_finite=table.size - int(np.count_nonzero(np.isfinite(table))),
        mean=table.mean(),
        std=table.std(),
        min=low,
        max=high,
        mean_abs=np.abs(table).mean(),
        l2=float(np.linalg.norm(row_norms)),
        max_row_norm=row_norms.max(),
        zero_share=np.count_nonzero(table == 0) / table.size,
    )


def _bare_read(prefix: Path) -> None:
    """On as many threads as the scan, each into one cache-sized buffer, with nothing computed."""
    (path,) = prefix.parent.glob("*.data-*")
    share = math.ceil(path.stat().st_size / thread_count())

    def read(start: int) -> None:
        buffer = bytearray(1 << 19)
        with path.open("rb", buffering=0) as file:
            for offset in range(start, start + share, len(buffer)):
                os.preadv(file.fileno(), [buffer], offset)

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(read, range(0, share * thread_count(), share)))


if __name__ == "__main__":
    main()
