"""Prints each method's rank correlation with measured shuffling, and how well `trust` is calibrated."""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from rich.progress import track
from scipy.stats import spearmanr

from benchmarks.fidelity.models import Trained, opened, trained_folder
from benchmarks.fidelity.recipes import RECIPES, Recipe
from benchmarks.harness import print_table
from tb_featimp.attribution.methods import METHODS, Subject, rank
from tb_featimp.data.inference import Inputs, infer_inputs
from tb_featimp.diagnostics.scan import change_between, scan_checkpoint, take_sample
from tb_featimp.results.importance import Ranking, Trust

_HELD_BACK_SEEDS = (100, 101)
_FEWEST_SCORED = 3


@dataclass(frozen=True)
class Outcome:
    group: str
    correlations: dict[str, float]
    ratios: list[tuple[Trust, float]]
    """For each feature, the default method's trust and its estimate over the measured effect."""
    counts: list[tuple[int | None, int]]
    """For each table, the rows reported as looked up and the true number."""


def examine(recipe: Recipe, model: Trained) -> Outcome:
    *earlier, newest = model.readers
    inputs = infer_inputs(model.description, newest, earlier)
    subject = _subject(model, inputs)
    rankings = {name: rank(name, subject) for name in METHODS}
    scores = (score for score in next(iter(rankings.values())).scores if model.shifts.get(score.feature))
    ratios = [(score.trust, (score.value or 0) / model.shifts[score.feature]) for score in scores]
    features = (feature for feature in model.description.features if feature.name in model.seen)
    usages = [(inputs.usage(feature.parts[0]), model.seen[feature.name]) for feature in features]
    counts = [(usage.seen if usage else None, true) for usage, true in usages]
    correlations = {name: _correlation(ranking, model.shifts) for name, ranking in rankings.items()}
    return Outcome(_group(recipe), correlations, ratios, counts)


def _subject(model: Trained, inputs: Inputs) -> Subject:
    description, first, newest = model.description, model.readers[0], model.readers[-1]
    blocks = [block for feature in description.features for block in description.blocks(feature)]
    blocks = list(dict.fromkeys(blocks))
    statistics = {block: found.statistics for block, found in scan_checkpoint(newest, blocks).items()}
    movement = {
        block: change_between(
            take_sample(first, block.variable), take_sample(newest, block.variable), block.rows
        )
        for block in blocks
    }
    return Subject(description, newest, inputs, statistics, movement)


def _correlation(ranking: Ranking, shifts: dict[str, float]) -> float:
    """Over the features that the method scores."""
    pairs = [
        (abs(s.value), shifts[s.feature])
        for s in ranking.scores
        if s.value is not None and s.feature in shifts
    ]
    return float(spearmanr(pairs).statistic) if len(pairs) >= _FEWEST_SCORED else np.nan


def _group(recipe: Recipe) -> str:
    if recipe.table == "dummies" or recipe.scaling == "min_max":
        return "dummies or min-max"
    numbers = "raw numbers" if recipe.scaling == "raw" else "scaled numbers"
    adaptive = not recipe.optimizer.startswith(("sgd", "adam_unsaved"))
    return f"{numbers}, {'adaptive optimizer' if adaptive else 'SGD or no optimizer state'}"


def _print_correlations(outcomes: list[Outcome]) -> None:
    groups = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.group, reverse=True):
        groups[outcome.group].append(outcome)
    groups["all"] = outcomes
    rows = [
        (
            METHODS[name].title,
            *(_summary(o.correlations[name] for o in group) for group in groups.values()),
        )
        for name in METHODS
    ]
    columns = ["method", *(f"{title} ({len(group)})" for title, group in groups.items())]
    print_table("Spearman correlation with measured shuffling: mean (worst)", columns, rows)


def _summary(correlations: Iterable[float]) -> str:
    found = [value for value in correlations if np.isfinite(value)]
    return f"{np.mean(found):.2f} ({min(found):.2f})" if found else "–"


def _print_trust(outcomes: list[Outcome]) -> None:
    rows = []
    for level in ("high", "medium", "low"):
        ratios = np.array(
            [ratio for outcome in outcomes for trust, ratio in outcome.ratios if trust == level]
        )
        if len(ratios):
            shares = (np.mean((ratios > 1 / factor) & (ratios < factor)) for factor in (1.25, 1.5, 2))
            rows.append((level, len(ratios), *(f"{share:.0%}" for share in shares)))
    columns = ["trust", "features", "within 1.25×", "within 1.5×", "within 2×"]
    print_table("The simulated effect against the measured one", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "seeds", nargs="*", type=int, default=_HELD_BACK_SEEDS, help="each trains every model anew"
    )
    outcomes = []
    for seed, recipe in track(
        [(s, r) for s in parser.parse_args().seeds for r in RECIPES], "Training", transient=True
    ):
        with opened(trained_folder(recipe, seed)) as model:
            if np.isfinite(list(model.shifts.values())).all() and any(model.shifts.values()):
                outcomes.append(examine(recipe, model))
            else:
                print(f"Left out, because training diverged or died: {recipe.name}, seed {seed}")
    _print_correlations(outcomes)
    _print_trust(outcomes)
    counts = [pair for outcome in outcomes for pair in outcome.counts]
    given = [(seen, true) for seen, true in counts if seen is not None]
    exact, near = (sum(abs(seen - true) <= slack * true for seen, true in given) for slack in (0, 0.02))
    print(
        f"Rows looked up: a count for {len(given)} of {len(counts)} tables, {exact} exact, {near} within 2%."
    )


if __name__ == "__main__":
    main()
