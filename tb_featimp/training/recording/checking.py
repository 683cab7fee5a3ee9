"""Holds a recording against the live model, by running it just as the tab will."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import UsageError
from tb_featimp.importers.onnx.recorded import Recording, network_of
from tb_featimp.network.graph import Network
from tb_featimp.network.ops.arithmetic import sigmoid, softmax
from tb_featimp.runtime import backends
from tb_featimp.runtime.rows import Rows
from tb_featimp.runtime.runner import Runner
from tb_featimp.training.recording.live import ExportError, LiveModel, LiveWeight
from tb_featimp.training.recording.rows import InputRows

_FEW_ROWS, _MANY_ROWS = 3, 256  # Two sizes of batch, to catch a graph that works at only one.
_MOST_CHANGED_VALUES = 1 << 20  # A larger table is not copied for the sake of a check.
_CHANGE = 0.05  # Enough to move the outputs, which exposes a weight that was folded into the graph.
_TOLERANCE = 2e-3  # Of the outputs' size: above what float32 loses in a deep network, and below what matters.
_HALF_TOLERANCE = 3e-2  # The model itself then keeps only two or three digits.


@dataclass(frozen=True)
class LiveResult:
    """What the live model gave for some rows, with some of its weights changed or none."""

    batch: InputRows
    weights: "_ChangedWeights"
    outputs: Mapping[str, Array]


@dataclass(frozen=True)
class _ChangedWeights:
    live: Mapping[str, LiveWeight]
    changed: Mapping[str, Array]

    def shape(self, key: str) -> tuple[int, ...]:
        return self.changed[key].shape if key in self.changed else self.live[key].shape

    def read(self, key: str) -> Array:
        return np.asarray(self.changed[key] if key in self.changed else self.live[key].read(), np.float32)

    def gather(self, key: str, rows: Array) -> Array:
        return self.read(key)[rows].reshape(len(rows), -1)


def trials(live: LiveModel, batch: InputRows) -> list[LiveResult]:
    """Runs the model at two sizes of batch, and with other weights, as its later checkpoints will have."""
    many, few = batch.first(_MANY_ROWS), batch.first(_FEW_ROWS, start=len(batch) // 2)
    outputs = live.outputs(many, {})  # This also builds a model that has no weights yet.
    if not outputs:
        raise UsageError("The model returns no tensor of floats with a row for each row of its input.")
    weights, random = live.weights(), np.random.default_rng(0)
    changed = {
        key: (weight.read() + _CHANGE * random.standard_normal(weight.shape)).astype(np.float32)
        for key, weight in weights.items()
        if weight.is_trained and "float" in weight.dtype and math.prod(weight.shape) <= _MOST_CHANGED_VALUES
    }
    return [
        LiveResult(many, _ChangedWeights(weights, {}), outputs),
        LiveResult(few, _ChangedWeights(weights, {}), live.outputs(few, {})),
        LiveResult(many, _ChangedWeights(weights, changed), live.outputs(many, changed)),
    ]


def check(
    recording: Recording,
    trials: Sequence[LiveResult],
    feeds: Callable[[Network, InputRows], dict[int, Array]],
) -> Network:
    """Returns the recorded network, or raises `ExportError` if it differs from the model in any trial."""
    network = network_of(recording, {key: key for key in recording.shapes}, recording.shapes)
    backends.check(network, network.opaque)
    is_half = any(weight.dtype.endswith("float16") for weight in recording.header.weights.values())
    tolerance = _HALF_TOLERANCE if is_half else _TOLERANCE
    for trial in trials:
        weights = replace(trial.weights, changed={**network.constants, **trial.weights.changed})
        rows = Rows(feeds(network, trial.batch))
        for output in network.outputs:
            found = Runner(network, weights, [output.node]).outputs(rows)
            expected = trial.outputs[output.name].reshape(len(trial.batch), -1)
            if (gap := _gap(found, expected, output.link)) > tolerance:
                when = "once its weights change" if trial.weights.changed else f"on {len(trial.batch)} rows"
                raise ExportError(
                    f"the graph differs from the model {when}, by {gap:.1%} of the output's size. That comes "
                    "of chance in inference, or of Python code that depends on the values or the batch"
                )
    return network


def _gap(found: Array, expected: Array, link: str | None) -> float:
    if found.shape != expected.shape:
        return math.inf
    if link == "softmax":  # The model may give the logarithms.
        found, expected = softmax(found), np.exp(expected) if (expected < 0).any() else expected
    found = sigmoid(found) if link == "sigmoid" else found
    finite = np.isfinite(expected)
    if not finite.any():
        raise UsageError("The model gives no finite output for these rows. Fill in their missing values.")
    gaps = np.nan_to_num(np.abs(found - expected)[finite], nan=np.inf)
    return float(gaps.max() / max(np.abs(expected[finite]).max(), np.finfo(np.float32).eps))
