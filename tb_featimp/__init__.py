"""The Feature Importance tab for TensorBoard. What is listed here is public; all modules are private."""

import importlib
from typing import TYPE_CHECKING, Any

from tb_featimp._api.comparing import compare
from tb_featimp._api.explaining import explain, interactions
from tb_featimp._api.measuring import measure_importance, predict
from tb_featimp._api.ranking import inspect_feature, report
from tb_featimp.errors import FeatimpError
from tb_featimp.results.categories import FeatureDetail
from tb_featimp.results.comparison import Comparison
from tb_featimp.results.effects import Interactions
from tb_featimp.results.explanation import Explanation
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.prediction import Predictions
from tb_featimp.results.report import Report
from tb_featimp.version import __version__

if TYPE_CHECKING:
    from tb_featimp.training.callback import FeatureImportance
    from tb_featimp.training.lightning_callback import LightningFeatureImportance
    from tb_featimp.training.logger import log_importance
    from tb_featimp.training.recording import record

__all__ = [
    "Comparison",
    "Explanation",
    "FeatimpError",
    "FeatureDetail",
    "FeatureImportance",
    "Interactions",
    "LightningFeatureImportance",
    "Measurement",
    "Predictions",
    "Report",
    "__version__",
    "compare",
    "explain",
    "inspect_feature",
    "interactions",
    "log_importance",
    "measure_importance",
    "predict",
    "record",
    "report",
]


_IMPORTED_ON_USE = {
    "FeatureImportance": "callback",
    "LightningFeatureImportance": "lightning_callback",
    "log_importance": "logger",
    "record": "recording",
}


def __getattr__(name: str) -> Any:
    # These bring in most of the package, and a callback brings in its framework.
    if name in _IMPORTED_ON_USE:
        return getattr(importlib.import_module(f"tb_featimp.training.{_IMPORTED_ON_USE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
