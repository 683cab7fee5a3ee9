"""What `record` needs of a model in memory, whatever its framework."""

import importlib.util
import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import FeatimpError, UsageError

if TYPE_CHECKING:
    from tb_featimp.training.recording.rows import InputRows

EXPORTED_ROWS = 5
"""A size that the checks do not use, so that they catch a graph which has kept it."""
_MAX_ERROR_CHARACTERS = 300  # An exporter's error can run to pages.


class ExportError(FeatimpError):
    """An exporter has failed, or its graph differs from the model."""


@dataclass(frozen=True)
class LiveWeight:
    shape: tuple[int, ...]
    dtype: str
    read: Callable[[], Array]
    is_trained: bool
    aliases: tuple[str, ...] = ()


class LiveModel(Protocol):
    def predicting(self) -> AbstractContextManager[None]:
        """Puts the model in the mode for inference, and afterwards all back as it was."""

    def bind(self, batch: "InputRows") -> "InputRows":
        """Returns the rows with the names, types and form that the model takes."""

    def weights(self) -> Mapping[str, LiveWeight]:
        """Returns the weights under their keys in a checkpoint."""

    def outputs(self, batch: "InputRows", replaced: Mapping[str, Array]) -> dict[str, Array]:
        """Returns the outputs that are scored, as if some weights had other values."""

    def exporters(self) -> Mapping[str, Callable[["InputRows"], bytes]]:
        """Returns the ways to an ONNX model that takes the batch's parts, and weights by their keys."""


def is_torch_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def as_array(values: Any) -> Array:
    """Returns any framework's tensor as an array, with text as `str`."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    array = np.asarray(values)
    if array.dtype.kind not in "OSU":
        return array
    items = [item.decode() if isinstance(item, bytes) else item for item in array.ravel().tolist()]
    return np.array(items, object).reshape(array.shape)


def scored_outputs(result: Any, rows: int) -> dict[str, Any]:
    """Picks the outputs that give numbers for each row. Maps of attention and the like come only if alone."""
    found = {
        name: value
        for name, value in _leaves(result, "output")
        if "float" in str(getattr(value, "dtype", "")) and len(value.shape) and value.shape[0] in (rows, None)
    }
    return {name: value for name, value in found.items() if len(value.shape) <= 2} or found


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        for key, item in (value if isinstance(value, Mapping) else value._asdict()).items():
            yield from _leaves(item, str(key))
    elif isinstance(value, tuple | list):
        for place, item in enumerate(value):
            yield from _leaves(item, f"{name}_{place}")
    else:
        yield name, value


def require_package(package: str, extra: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ExportError(f"it needs {package}. Run: pip install 'tb-featimp[{extra}]'")


@contextmanager
def calling_the_model() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The user's own code may raise anything.
        raise UsageError(
            f"The model does not take these rows ({_summary(error)}). Give them as it is called with them, "
            "without labels."
        ) from error


@contextmanager
def exporting(*loggers: str) -> Iterator[None]:
    """Keeps an exporter quiet, since the check that follows says whether its graph is right."""
    levels = {logger: logger.level for logger in map(logging.getLogger, loggers)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # An exporter runs the user's code, and may raise anything.
        raise ExportError(_summary(error.__cause__ or error)) from error
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _summary(error: BaseException) -> str:
    text = " ".join(str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").split())
    return f"{type(error).__name__}: {text[:_MAX_ERROR_CHARACTERS]}"
