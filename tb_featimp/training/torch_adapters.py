"""Lets PyTorch's modules, tensors and loaders stand where arrays and functions of arrays do."""

import sys
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from tb_featimp.errors import UsageError
from tb_featimp.training.recording.live import as_array
from tb_featimp.training.recording.rows import batch_of

_MOST_BATCHES = 10_000  # Stops a loader that never ends.


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def without_tensors(data: Any) -> tuple[Any, bool]:
    """Returns data with arrays for its tensors and an (x, y) pair for a loader, and whether it had any."""
    if "torch" in sys.modules and isinstance(data, sys.modules["torch"].utils.data.DataLoader):
        batches = [_mapped(as_array, batch, is_tensor) for batch in islice(data, _MOST_BATCHES)]
        if not batches:
            raise UsageError("The loader gives no rows.")
        joined = _joined(batches)
        if isinstance(joined, tuple) and len(joined) > 2:
            return (joined[:-1], joined[-1]), True
        return joined, True
    found: list[Any] = []

    def converted(tensor: Any) -> Any:
        found.append(tensor)
        return as_array(tensor)

    arrays = _mapped(converted, data, is_tensor)
    return (arrays, True) if found else (data, False)


def module_function(model: Any) -> Callable[[Any], Any]:
    """Returns a function that runs a module for inference, and leaves it in the mode that it was in."""
    from tb_featimp.training.recording.torch_model import TorchModel

    live = TorchModel(model)

    def predict(inputs: Any) -> Any:
        with live.predicting():
            outputs = live.outputs(live.bind(batch_of(inputs)), {})
        return outputs if len(outputs) != 1 else next(iter(outputs.values()))

    return predict


def array_function(predict: Callable[[Any], Any], takes_tensors: bool) -> Callable[[Any], Any]:
    """Returns a function of arrays, for one that may take or return tensors."""

    def call(inputs: Any) -> Any:
        if takes_tensors:
            inputs = _mapped(sys.modules["torch"].tensor, inputs, _holds_numbers)
        return _mapped(as_array, predict(inputs), is_tensor)

    return call


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _mapped(convert: Callable[[Any], Any], value: Any, is_leaf: Callable[[Any], bool]) -> Any:
    if isinstance(value, Mapping):
        return {key: _mapped(convert, item, is_leaf) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_mapped(convert, item, is_leaf) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return convert(value) if is_leaf(value) else value


def _joined(batches: list[Any]) -> Any:
    first = batches[0]
    if isinstance(first, Mapping):
        return {key: _joined([batch[key] for batch in batches]) for key in first}
    if isinstance(first, tuple | list) and not isinstance(first[0], str):
        return tuple(_joined(list(parts)) for parts in zip(*batches, strict=True))
    return np.concatenate(batches)
