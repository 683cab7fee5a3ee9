"""The Feature Importance tab for TensorBoard. What is listed here is public; all modules are private."""

from typing import TYPE_CHECKING, Any

from tb_featimp._api import inspect_feature, measure_importance, predict, report
from tb_featimp.errors import FeatimpError
from tb_featimp.results.categories import FeatureDetail
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.prediction import Predictions
from tb_featimp.results.report import Report
from tb_featimp.version import __version__

if TYPE_CHECKING:
    from tb_featimp.training.callback import FeatureImportance
    from tb_featimp.training.logger import log_importance
    from tb_featimp.training.recording import record

__all__ = [
    "FeatimpError",
    "FeatureDetail",
    "FeatureImportance",
    "Measurement",
    "Predictions",
    "Report",
    "__version__",
    "inspect_feature",
    "log_importance",
    "measure_importance",
    "predict",
    "record",
    "report",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: both bring in most of the package, and the callback brings in Keras.
    if name == "FeatureImportance":
        from tb_featimp.training.callback import FeatureImportance

        return FeatureImportance
    if name == "log_importance":
        from tb_featimp.training.logger import log_importance

        return log_importance
    if name == "record":
        from tb_featimp.training.recording import record

        return record
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
