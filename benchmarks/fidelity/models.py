"""Trains the benchmark's models once, and opens them as the product does."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fidelity.recipes import Recipe
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.files.folder import Folder
from tb_featimp.importers.describe import describe
from tb_featimp.network.description import Description


@dataclass(frozen=True)
class Trained:
    description: Description
    readers: list[Reader]
    """Of the first, the last but one and the last checkpoint."""
    shifts: dict[str, float]
    """By feature, how far the output moved when Keras ran on held-back rows with the feature shuffled."""
    seen: dict[str, int]


def cache_folder(*modules: str) -> Path:
    """Returns a temporary folder that stays the same for as long as these modules of the benchmark do."""
    sources = b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in modules)
    return Path(tempfile.gettempdir(), f"tb-featimp-fidelity-{hashlib.sha256(sources).hexdigest()[:12]}")


def trained_folder(recipe: Recipe, seed: int) -> Path:
    folder = cache_folder("tables", "recipes", "training") / str(seed) / recipe.name
    if not (folder / "truth.json").exists():
        from benchmarks.fidelity.training import train

        train(recipe, seed, folder)
    return folder


@contextmanager
def opened(folder: Path) -> Iterator[Trained]:
    first, *_, previous, last = Finder(Folder(str(folder))).find().series[0].checkpoints
    with ExitStack() as stack:
        readers = [stack.enter_context(open_checkpoint(each)) for each in (first, previous, last)]
        yield Trained(describe(readers[-1]), readers, **json.loads((folder / "truth.json").read_text()))
