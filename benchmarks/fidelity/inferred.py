"""Prints how well PyTorch models are ranked when their structure must be inferred from the weights."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.stats import spearmanr

from benchmarks.fidelity.models import cache_folder
from benchmarks.fidelity.torch_training import TORCH_RECIPES, TorchRecipe, train
from benchmarks.harness import print_table
from tb_featimp.attribution.measurement.confirmation import confirm
from tb_featimp.attribution.methods import Subject, rank
from tb_featimp.attribution.predict import predict_rows
from tb_featimp.checkpoints.discovery import Finder
from tb_featimp.checkpoints.formats import open_checkpoint
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.inference import infer_inputs
from tb_featimp.data.tables import read_table
from tb_featimp.files.folder import Folder
from tb_featimp.importers.describe import describe
from tb_featimp.network.description import Description
from tb_featimp.results.importance import TRUST_LEVELS, Trust

_HELD_BACK_SEEDS = (200, 201)
# Outputs count as the model's own when they miss by less than this share of their deviation.
_CLOSE = 0.1


@dataclass(frozen=True)
class Outcome:
    """Of a model for which a network was inferred."""

    correlation: float
    is_wired_right: bool
    ratios: list[tuple[Trust, float]]
    error: float | None
    """Of its outputs, over their deviation. None where labelled rows did not confirm the network."""


def examine(folder: Path, kind: str) -> Outcome | None:
    truth = json.loads((folder / "truth.json").read_text())
    with ExitStack() as stack:
        checkpoints = Finder(Folder(str(folder / kind))).find().series[0].checkpoints
        # Without the optimizer, people mostly keep one file.
        *earlier, newest = (
            stack.enter_context(open_checkpoint(c)) for c in checkpoints[-3 if kind == "full" else -1 :]
        )
        description = describe(newest)
        if description.network is None:
            return None
        subject = Subject(description, newest, infer_inputs(description, newest, earlier), {}, {})
        scores = [(s, truth["shifts"][s.feature]) for s in rank("simulation", subject).scores]
        starts = {f.name: f.parts[0].rows for f in description.features}
        return Outcome(
            float(spearmanr([(score.value, true) for score, true in scores]).statistic),
            all((starts[f"tables[{i}]"] or (None,))[0] == start for i, start in enumerate(truth["starts"])),
            [(score.trust, (score.value or 0) / true) for score, true in scores if true],
            _error(description, newest, folder),
        )


def _error(description: Description, reader: Reader, folder: Path) -> float | None:
    table, true = read_table(dict(np.load(folder / "rows.npz"))), np.load(folder / "outputs.npy")
    confirmed = confirm(description, reader, table, "label", None)
    if confirmed.assumed is None or confirmed.assumed.refusal:
        return None
    outputs = np.array(predict_rows(confirmed, reader, table, "label", "").outputs).reshape(true.shape)
    return float(np.sqrt(np.square(outputs - true).mean()) / true.std())


def _group(recipe: TorchRecipe, kind: str) -> str:
    inputs = "tables and numbers" if recipe.ids else "numbers"
    models = "a skip connection" if recipe.extra == "skip" else inputs
    return f"{models}, {'with' if kind == 'full' else 'without'} optimizer state"


def _row(group: str, outcomes: Sequence[Outcome | None]) -> tuple[object, ...]:
    found = [outcome for outcome in outcomes if outcome]
    correlations = [outcome.correlation for outcome in found]
    errors = [outcome.error for outcome in found if outcome.error is not None]
    return (
        group,
        len(outcomes),
        len(found),
        sum(outcome.is_wired_right for outcome in found),
        f"{np.mean(correlations):.2f} ({min(correlations):.2f})" if found else "–",
        len(errors),
        sum(error < _CLOSE for error in errors),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "seeds", nargs="*", type=int, default=_HELD_BACK_SEEDS, help="each trains every model anew"
    )
    groups = defaultdict(list)
    for seed, recipe in track(
        [(s, r) for s in parser.parse_args().seeds for r in TORCH_RECIPES], "Training", transient=True
    ):
        folder = cache_folder("tables", "torch_training") / str(seed) / recipe.name
        if not (folder / "truth.json").exists():
            train(recipe, seed, folder)
        for kind in ("full", "bare"):
            groups[_group(recipe, kind)].append(examine(folder, kind))
    columns = ["models", "count", "inferred", "rows right", "Spearman (worst)", "confirmed", "within 10%"]
    print_table(
        "Structure inferred from the weights", columns, [_row(*group) for group in sorted(groups.items())]
    )
    ratios = [
        pair for outcomes in groups.values() for outcome in outcomes if outcome for pair in outcome.ratios
    ]
    for level in TRUST_LEVELS:
        if own := [0.5 < ratio < 2 for trust, ratio in ratios if trust == level]:
            print(f"{level.capitalize()} trust: {np.mean(own):.0%} of {len(own)} scores within 2×.")


if __name__ == "__main__":
    main()
