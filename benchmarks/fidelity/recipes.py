"""The models of the benchmark."""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarks.fidelity.tables import Table, Task, min_max, real, standardised, synthetic, with_dummies

Scaling = Literal["raw", "standardised", "min_max", "partly", "normalization", "batch_norm"]
Extra = Literal["", "norm_first", "norm_later", "wide", "lists", "shared"]


@dataclass(frozen=True)
class Recipe:
    optimizer: str
    scaling: Scaling
    """How numbers reach the model: as they are, scaled beforehand, or through a layer.

    Under "partly", numbers are standardised and dummies stay 0 or 1.
    """
    task: Task
    hidden: tuple[int, ...]
    ids: int = 0
    """Categorical columns; with none, the model takes one unnamed matrix."""
    extra: Extra = ""
    activation: str = "relu"
    table: str = "synthetic"

    @property
    def name(self) -> str:
        words = (
            self.table,
            self.optimizer,
            self.scaling,
            self.task,
            *self.hidden,
            self.activation,
            self.extra,
        )
        return "-".join(str(word) for word in (*words, f"{self.ids}ids") if word)

    def random(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])

    def make_table(self, random: np.random.Generator) -> Table:
        if self.table == "synthetic":
            table = synthetic(random, self.task, 12 - self.ids, self.ids, 2 if self.extra == "lists" else 0)
        else:
            table = with_dummies(random, self.task) if self.table == "dummies" else real(self.table)
        if self.scaling in ("min_max", "partly"):
            scale = min_max if self.scaling == "min_max" else standardised
            table.numbers |= {
                name: scale(v) for name, v in table.numbers.items() if name.startswith("number")
            }
            return table
        share = 1 if self.scaling == "standardised" else random.choice([0, 0, 0.4])
        for name, values in table.numbers.items():
            table.numbers[name] = standardised(values) if random.random() < share else values
        return table


RECIPES = (
    Recipe("adam", "raw", "regression", (64, 32)),
    Recipe("adam", "raw", "binary", (32, 16)),
    Recipe("adam", "raw", "classes", (48,), 3),
    Recipe("adam", "raw", "regression", (64, 32, 16), 4, activation="elu"),
    Recipe("adam", "raw", "binary", (64, 32), 3, "norm_first"),
    Recipe("adam", "raw", "regression", (32, 16), 0, "norm_later"),
    Recipe("adam", "raw", "regression", (32, 16), table="diabetes"),
    Recipe("adam", "raw", "binary", (32,), table="breast_cancer"),
    Recipe("adam", "standardised", "regression", (48, 24), 6),
    Recipe("adam", "standardised", "binary", (16,), activation="tanh"),
    Recipe("adam", "standardised", "binary", (32, 16), 4, "lists"),
    Recipe("adam", "standardised", "regression", (32, 16), 5, "shared"),
    Recipe("adam", "normalization", "binary", (64, 32), 5, "wide"),
    Recipe("adam", "batch_norm", "classes", (64, 32)),
    Recipe("adam", "standardised", "binary", (), 5, "wide"),
    Recipe("adamw", "raw", "binary", (64, 32), 4, activation="gelu"),
    Recipe("adamw", "normalization", "regression", (64, 32), 5, "norm_later"),
    Recipe("nadam", "raw", "regression", (48, 24)),
    Recipe("nadam", "standardised", "classes", (32,), table="wine"),
    Recipe("rmsprop", "raw", "regression", (64, 32)),
    Recipe("rmsprop", "raw", "binary", (32, 16), 4),
    Recipe("rmsprop", "normalization", "classes", (64, 32), 5),
    Recipe("adagrad", "raw", "binary", (32, 16), 4),
    Recipe("adagrad", "standardised", "regression", (32, 16), 5),
    Recipe("adagrad_summed", "raw", "classes", (32, 16), 4),
    Recipe("adagrad_summed", "standardised", "binary", (24, 12), 5, "wide"),
    Recipe("ftrl_summed", "standardised", "binary", (), 6, "wide"),
    Recipe("sgd", "standardised", "regression", (48, 24), 5),
    Recipe("sgd", "raw", "binary", (32, 16), 0, "norm_first"),
    Recipe("sgd_slow", "raw", "binary", (32, 16)),
    Recipe("sgd_momentum", "normalization", "binary", (32, 16), 5),
    Recipe("sgd_momentum", "raw", "binary", (32,), 3),
    Recipe("adam_unsaved", "standardised", "binary", (32, 16), 5),
    Recipe("adam_unsaved", "raw", "regression", (64, 32)),
    Recipe("adam", "min_max", "binary", (26, 15), table="dummies"),
    Recipe("adam", "min_max", "regression", (64, 32), table="dummies"),
    Recipe("adam", "min_max", "classes", (32, 16)),
    Recipe("adam", "min_max", "binary", (16, 8), table="breast_cancer"),
    Recipe("adam", "min_max", "regression", (32, 16), 3),
    Recipe("rmsprop", "min_max", "binary", (32,), table="dummies"),
    Recipe("adam", "partly", "binary", (32, 16), table="dummies"),
    Recipe("adamw", "partly", "regression", (64, 32), 0, "norm_later", table="dummies"),
    Recipe("adam", "standardised", "binary", (64, 32), table="dummies"),
    Recipe("adam", "raw", "regression", (32, 16), table="dummies"),
)
