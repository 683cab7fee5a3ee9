"""Why rows get their outputs."""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tb_featimp.errors import UsageError
from tb_featimp.results.drawn import Drawn
from tb_featimp.results.prediction import RowSource, Value


@dataclass(frozen=True)
class ExplainedRow:
    """`baseline` and the contributions add up to `output`. A row that the model cannot take has none."""

    output: float | None
    """The raw output (the logit)."""
    probability: float | None
    output_name: str | None
    """The class or output that is explained."""
    baseline: float | None
    """Its mean over the background rows."""
    values: dict[str, Value]
    contributions: dict[str, float]
    """Shapley values, by feature."""
    errors: dict[str, float]
    """Their standard errors, from the choice of background rows and of orders."""
    reasons: tuple[str, ...]
    """The largest contributions that are clear of their error, in words."""


@dataclass(frozen=True)
class Explanation(Drawn):
    """What `tb_featimp.explain` returns and `tb-featimp explain --format json` prints."""

    checkpoint: str
    baseline: float | None
    """None where rows are explained for different classes; each row has its own."""
    features: tuple[str, ...]
    """Largest mean absolute contribution first."""
    rows: tuple[ExplainedRow, ...]
    """In the order of the data."""
    source: RowSource

    def to_frame(self) -> Any:
        """Returns the contributions as a pandas data frame, with a row for each row of the data."""
        return _imported("pandas").DataFrame([row.contributions for row in self.rows], columns=self.features)

    def to_shap(self) -> Any:
        """Returns a `shap.Explanation` of the rows that were explained, for the plots of that library."""
        shap, np = _imported("shap"), _imported("numpy")
        rows = [row for row in self.rows if row.contributions]
        shape = len(rows), len(self.features)
        cells = [[_cell(row.values.get(name)) for name in self.features] for row in rows]
        has_words = any(isinstance(cell, str) for row in cells for cell in row)
        return shap.Explanation(
            np.reshape([[row.contributions[name] for name in self.features] for row in rows], shape),
            base_values=np.array([row.baseline for row in rows]),
            data=np.array(cells, object if has_words else float).reshape(shape),
            error_std=np.reshape([[row.errors[name] for name in self.features] for row in rows], shape),
            feature_names=list(self.features),
        )


@dataclass(frozen=True)
class Spread:
    """One feature's value and contribution in each of some rows."""

    feature: str
    values: tuple[Value, ...]
    contributions: tuple[float | None, ...]
    is_number: bool


@dataclass(frozen=True)
class Beeswarm:
    """The contributions of the strongest features over a random sample of rows."""

    rows: tuple[int, ...]
    """The position of each in the data, from 0."""
    features: tuple[Spread, ...]
    """Largest mean absolute contribution first."""
    others: int
    """How many weaker features are left out."""
    baseline: float | None
    output: int
    output_names: tuple[str, ...]
    source: RowSource


def _cell(value: Value) -> object:
    return (
        float("nan") if value is None else ", ".join(map(str, value)) if isinstance(value, tuple) else value
    )


def _imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(f"This needs {name}. Install it with: pip install {name}") from None
