"""Logdirs of TensorFlow 0.12, 1.15 and 2.15, with that release's own logits. See fixtures/graphs/make."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.files.folder import Folder
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.ops import ABSENT
from tb_featimp.runtime.weights import CheckpointWeights

ARCHIVES = Path(__file__).parent / "fixtures" / "graphs"
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in ARCHIVES.glob("*.tar.xz"))


_KINDS = {"float": (np.nan, 0, "f"), "int": (ABSENT, -1, int), "string": (None, "", object)}


@dataclass
class Case:
    logdir: Path
    rows: dict
    """Raw values by column; a multi-value column holds lists."""
    outputs: np.ndarray
    """The logits of those rows, as [rows, outputs]."""


def unpack(name, folder):
    folder = Path(folder) / name
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    expected = json.loads((folder / "expected.json").read_text())
    outputs = np.array(expected["outputs"])
    return Case(folder / "logdir", expected["rows"], outputs.reshape(len(outputs), -1))


def open_newest(logdir):
    (series,) = Finder(Folder(str(logdir))).find().series
    return open_checkpoint(series.checkpoints[-1])


def run_rows(network, reader, rows, run_opaque=None):
    """The network's logits. Inputs that have no name in `rows` take its columns in order."""
    feeds = {}
    for (name, i), in_order in zip(
        network.inputs.items(), [*rows, *[None] * len(network.inputs)], strict=False
    ):
        node = network.nodes[i]
        lists = [
            value if isinstance(value, list) else [value]
            for value in rows[name if name in rows else in_order]
        ]
        absent, padding, dtype = _KINDS[node.dtype]
        absent = padding if node.shape[0] else absent
        width = node.shape[0] or max(map(len, lists))
        feeds[i] = np.array([row + [absent] * (width - len(row)) for row in lists], dtype)
    return Evaluation(
        network, CheckpointWeights(reader, network.constants), feeds, run_opaque=run_opaque
    ).output
