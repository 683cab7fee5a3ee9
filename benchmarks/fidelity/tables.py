"""Tables to train on: synthetic ones with awkward columns, and the small real ones in scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tb_featimp.arrays import Array

Task = Literal["regression", "binary", "classes"]
ROWS = 24_000
CLASSES = 4
LIST_LENGTH = 5

# Each turns a standard normal value into a column as people record it.
_SHAPES: tuple[Callable[[Array, np.random.Generator], Array], ...] = (
    lambda z, random: z * 10 ** random.uniform(-1.3, 1),  # centred, in any unit
    lambda z, random: (z + random.uniform(2, 6)) * 10 ** random.uniform(-1, 1.1),  # an age
    lambda z, random: (z / random.uniform(15, 80) + 1) * 10 ** random.uniform(0, 1.7),  # nearly constant
    lambda z, random: np.exp(z * random.uniform(0.4, 1.1)) * 10 ** random.uniform(-1, 1.2),  # a price
    lambda z, random: (1 + np.tanh(0.85 * z)) * 10 ** random.uniform(-0.3, 1.3),  # nearly uniform
    lambda z, random: np.clip(np.round(1.6 * z + random.uniform(0.5, 4)), 0, 8),  # a grade or a count
    lambda z, random: z > random.uniform(-1, 1.5),  # a flag
    lambda z, random: z,  # already standardised
)
_RESPONSES: tuple[Callable[[Array], Array], ...] = (
    lambda z: z,
    lambda z: z,
    np.tanh,
    lambda z: np.maximum(z, 0),
    lambda z: np.abs(z - 0.5),
)


@dataclass
class Table:
    numbers: dict[str, Array]
    ids: dict[str, Array] = field(default_factory=dict)
    """[rows, 1], or [rows, LIST_LENGTH] padded with 0."""
    sizes: dict[str, int] = field(default_factory=dict)
    """How many rows a table for each id column has. Not all of them occur."""
    label: Array = field(default_factory=lambda: np.empty(0))


def synthetic(random: np.random.Generator, task: Task, numbers: int, ids: int, lists: int) -> Table:
    """Columns share hidden factors, their effects span two orders of magnitude, and some have none."""
    table, terms = Table({}), []
    factors = random.normal(size=(3, ROWS))

    def latent() -> Array:
        shared = random.choice([0, 0, 0.4, 0.7, 0.97]) * random.choice([-1, 1, 1])
        return np.asarray(
            shared * random.choice(factors) + math.sqrt(1 - shared**2) * random.normal(size=ROWS)
        )

    for i in range(numbers):
        column = _SHAPES[random.integers(len(_SHAPES))](latent(), random).astype(np.float32)
        table.numbers[f"number{i}"] = column[:, None]
        terms.append(_RESPONSES[random.integers(len(_RESPONSES))](np.clip(standardised(column), -3, 3)))
    for i in range(ids + lists):
        used = int(random.choice([3, 6, 15, 60, 400, 2500] if i < ids else [20, 200]))
        size = used * int(random.choice([1, 1, 4])) + 1
        drawn = _zipf(random, used, latent()) if i < ids else _zipf_lists(random, used)
        rows = np.append(0, 1 + random.permutation(size - 1))
        table.ids[f"id{i}"], table.sizes[f"id{i}"] = rows[drawn], size
        terms.append(np.append(0, random.normal(size=used))[drawn].sum(1) / (drawn > 0).sum(1))
    table.label = _label(random, task, np.stack([standardised(term) for term in terms], 1))
    return table


def with_dummies(random: np.random.Generator, task: Task) -> Table:
    """Numbers, then a 0/1 column for each category of some others, as `pandas.get_dummies` leaves them."""
    numbers, levels = int(random.integers(4, 10)), random.choice([2, 2, 2, 3, 4, 7], random.integers(1, 11))
    table, drops_first = synthetic(random, task, numbers, 0, 0), random.random() < 0.5
    terms = [np.clip(standardised(values[:, 0]), -3, 3) for values in table.numbers.values()]
    for i, count in enumerate(levels):
        latent = random.choice([0, 0.5]) * terms[random.integers(numbers)] + random.normal(size=ROWS)
        edges = np.quantile(latent, np.cumsum(random.dirichlet(np.full(count, 3)))[:-1])
        drawn = np.searchsorted(edges, latent)
        for level in range(drops_first, count):
            table.numbers[f"category{i}_{level}"] = (drawn == level)[:, None].astype(np.float32)
        terms.append(standardised(random.normal(size=count)[drawn]))
    table.label = _label(random, task, np.stack(terms, 1))
    return table


def real(name: str) -> Table:
    from sklearn import datasets

    options = {"scaled": False} if name == "diabetes" else {}
    values, label = getattr(datasets, f"load_{name}")(return_X_y=True, **options)
    # A model cannot train on columns in the thousands beside others in the thousandths.
    values = values / np.where(values.mean(0) > 200, 100, 1)
    columns = {f"number{i}": column[:, None].astype(np.float32) for i, column in enumerate(values.T[:14])}
    return Table(columns, label=standardised(label) if name == "diabetes" else label)


def standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1))


def min_max(values: Array) -> Array:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _zipf(random: np.random.Generator, used: int, latent: Array) -> Array:
    shares = np.arange(1, used + 1) ** -random.choice([0, 0.7, 1.1, 1.6])
    quantiles = (latent.argsort().argsort() + 0.5) / ROWS
    return 1 + np.searchsorted(np.cumsum(shares / shares.sum()), quantiles)[:, None]


def _zipf_lists(random: np.random.Generator, used: int) -> Array:
    drawn = np.hstack([_zipf(random, used, random.normal(size=ROWS))] * LIST_LENGTH)
    lengths = 1 + random.binomial(LIST_LENGTH - 1, random.uniform(0.1, 0.9), size=(ROWS, 1))
    return np.where(np.arange(LIST_LENGTH) < lengths, random.permuted(drawn, axis=0), 0)


def _label(random: np.random.Generator, task: Task, terms: Array) -> Array:
    count: int = terms.shape[1]
    strengths: Array = 10 ** random.uniform(-1.3, 0, count) * (random.random(count) > 0.2)
    pairs = random.choice(count, (2, 2), replace=False, p=(strengths + 1e-3) / (strengths + 1e-3).sum())

    def signal(directions: Array) -> Array:
        products = sum(
            np.clip(terms[:, a] * terms[:, b], -4, 4) * strengths[a] * strengths[b] for a, b in pairs
        )
        return standardised(terms @ (strengths * directions) + 0.6 * products)

    if task == "classes":
        logits = np.stack([signal(random.normal(size=(count,))) for _ in range(CLASSES)], 1)
        return np.asarray((1.5 * logits + random.gumbel(size=logits.shape)).argmax(1))
    score = signal(random.choice([-1, 1], count))
    if task == "binary":
        return np.asarray(
            random.uniform(1, 3.5) * score + random.logistic(size=ROWS) > random.uniform(0, 1.5)
        )
    return np.asarray(score + random.uniform(0.15, 0.9) * random.normal(size=ROWS))
