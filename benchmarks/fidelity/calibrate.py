"""Fits the weights in `tb_featimp.data.inference/split.py`, on other seeds than the benchmark reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from benchmarks.fidelity.models import opened, trained_folder
from benchmarks.fidelity.recipes import RECIPES
from tb_featimp.arrays import Array
from tb_featimp.data.evidence import kinds, split
from tb_featimp.data.evidence.layer import layer_at
from tb_featimp.data.evidence.slots import Slots
from tb_featimp.network import ops

SEEDS = range(1, 15)


@dataclass(frozen=True)
class Example:
    clues: split.ColumnEvidence
    mean: Array
    deviation: Array


def examples(scaling: str) -> Iterator[Example]:
    for recipe in RECIPES:
        usable = recipe.scaling == scaling and recipe.extra != "norm_first"
        usable &= (scaling, recipe.table) != ("raw", "dummies")  # Flags are sized by another rule.
        if usable and not recipe.optimizer.startswith(("sgd", "adam_unsaved")):
            for seed in SEEDS:
                columns = np.hstack(list(recipe.make_table(recipe.random(seed)).numbers.values()))
                with opened(trained_folder(recipe, seed)) as model:
                    network, slots = model.description.network, Slots(model.description, model.readers[-1])
                    assert network
                    first = next(i for i, node in enumerate(network.nodes) if isinstance(node.op, ops.Dense))
                    clues = layer_at(network, first, slots, model.readers).clues(np.arange(columns.shape[1]))
                if clues:
                    yield Example(clues, columns.mean(0), columns.std(0))


def fit(
    errors: Callable[..., Array], found: list[Example], *starts: split.Coefficients
) -> list[dict[str, float]]:
    def unpack(values: Array) -> list[dict[str, float]]:
        left = iter(values.tolist())
        return [{name: next(left) for name in start} for start in starts]

    def all_errors(values: Array) -> Array:
        return np.concatenate([errors(example, *unpack(values)) for example in found])

    best = least_squares(
        all_errors, [w for start in starts for w in start.values()], loss="soft_l1", f_scale=0.2
    )
    print(f"mean absolute error {np.abs(best.fun).mean():.3f} over {len(best.fun)} columns")
    return unpack(best.x.round(2))


def deviation_errors(
    example: Example, variation: split.Coefficients, correction: split.Coefficients
) -> Array:
    clues = example.clues
    return np.asarray(clues.size + clues.log_variation(variation, correction) - np.log(example.deviation))


def mean_errors(example: Example, mean: split.Coefficients) -> Array:
    share = example.clues.mean_share(np.ones(len(example.mean)), mean)
    return np.asarray(share - example.mean / np.exp(example.clues.size))


def unit_errors(example: Example, unit: split.Coefficients) -> Array:
    clues, is_flag = example.clues, np.isclose(example.deviation**2, example.mean * (1 - example.mean), 1e-3)
    logs = unit["one"] + unit["size"] * clues.size + unit["disagreement"] * clues.disagreement
    return np.asarray((logs - np.log(example.deviation))[~is_flag])


def main() -> None:
    """MEAN builds on the other two, so run it again after entering those."""
    found = list(examples("raw"))
    variation, correction = fit(deviation_errors, found, split.VARIATION, split.CORRECTION)
    (mean,) = fit(mean_errors, found, split.MEAN)
    (unit,) = fit(unit_errors, list(examples("min_max")), kinds.UNIT)
    for name, fitted in {
        "VARIATION": variation,
        "CORRECTION": correction,
        "MEAN": mean,
        "UNIT": unit,
    }.items():
        print(f"{name}: Coefficients = {fitted}")


if __name__ == "__main__":
    main()
