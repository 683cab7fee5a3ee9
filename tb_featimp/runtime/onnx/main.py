"""The worker process for ONNX Runtime."""

import faulthandler
import os
import sys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tb_featimp import limits
from tb_featimp.arrays import Array
from tb_featimp.checkpoints.onnx import messages
from tb_featimp.errors import CannotRunError
from tb_featimp.runtime.onnx.rules import checked
from tb_featimp.runtime.worker.serving import failure, serve
from tb_featimp.runtime.worker.wire import PackedArray, WorkerReply, WorkerRequest
from tb_featimp.threads import thread_count

_KEPT_SESSIONS = 16  # Each holds its weights in memory, but is slow to make again.
_BLOCK_ROWS = 512  # Bounds the memory of attention over many features, and is no slower than more.
_ROW_TOLERANCE = 1e-3  # Well above what float32 loses when a product is summed in another order.
_ORPHAN_SECONDS = 300  # The parent stops a runaway much sooner, unless it was killed itself.


class _Session:
    """Runs one recipe, whose inputs are the rows and then the variables."""

    def __init__(self, recipe: bytes) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options, model = onnxruntime.SessionOptions(), checked(recipe)
        options.intra_op_num_threads = thread_count()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._types = {
            info.name: messages.TYPES[info.type.tensor_type.elem_type] for info in model.graph.input
        }
        self._batch = (messages.declared_shape(model.graph.input[0]) or (None,))[0]
        self._treats_rows_apart = self._batch == 1

    def run(self, inputs: Sequence[Array], variables: Sequence[Array]) -> Array:
        count, size = max(map(len, inputs)), self._batch or _BLOCK_ROWS
        typed = list(map(_as_type, [*inputs, *variables], self._types.values()))
        inputs, variables = typed[: len(inputs)], typed[len(inputs) :]
        blocks = [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
        result = np.concatenate([self._rows(inputs, variables, block) for block in blocks])
        if not self._treats_rows_apart and count > 1:
            alone = self._rows(inputs, variables, np.zeros(1, int))
            slack = _ROW_TOLERANCE * np.abs(np.nan_to_num(result)).max()
            if not np.allclose(alone[0], result[0], rtol=0, atol=slack, equal_nan=True):
                raise CannotRunError(
                    "a row's output depends on chance or on the other rows, as in training. "
                    "Call model.eval() before exporting the model."
                )
            self._treats_rows_apart = True
        return result

    def _rows(self, inputs: Sequence[Array], variables: Sequence[Array], rows: Array) -> Array:
        """Repeats rows to fill a batch of fixed size, or one that squeezing would take for no batch."""
        filled = np.resize(rows, self._batch or max(len(rows), 2))
        batch = [values.take(filled, axis=0, mode="clip") for values in inputs]
        (result,) = self._session.run(None, dict(zip(self._types, [*batch, *variables], strict=True)))
        if len(filled) > 1 and np.shape(result)[:1] != (len(filled),):
            raise CannotRunError("its output does not have one row for each row of its input.")
        return np.asarray(result, np.float32).reshape(len(filled), -1)[: len(rows)]


def _as_type(values: Array, dtype: str) -> Array:
    if dtype != "string":
        return values.astype(dtype, copy=False)
    return np.array([word.decode("utf-8", "replace") for word in values.ravel()], object).reshape(
        values.shape
    )


_session = lru_cache(_KEPT_SESSIONS)(_Session)


def _answer(request: WorkerRequest) -> WorkerReply:
    faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
    try:
        inputs, variables = ([each.array() for each in part] for part in (request.inputs, request.variables))
        return WorkerReply(PackedArray.of(_session(request.recipe).run(inputs, variables)))
    except Exception as error:
        return failure(error)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _confine() -> None:
    """Makes a graph that asks for too much memory fail, before the system ends some other process for it."""
    if sys.platform == "linux":
        import resource

        installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        _, allowed = resource.getrlimit(resource.RLIMIT_DATA)
        most = min(limits.MAX_RUNTIME_BYTES, installed // 2, allowed if allowed > 0 else installed)
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    _confine()
    serve("onnxruntime", _answer)
