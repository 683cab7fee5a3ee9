"""Starts the worker when it is first needed, and replaces it after a crash or a timeout."""

import atexit
import importlib.util
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tb_featimp.arrays import Array
from tb_featimp.errors import BackendFailedError, CannotRunError
from tb_featimp.network.builder import dtype_of
from tb_featimp.network.ops import Opaque, WeightSource
from tb_featimp.network.ops.base import NUMPY_TYPES
from tb_featimp.runtime.worker.wire import PackedArray, WorkerReply, WorkerRequest, receive, send

# Importing TensorFlow takes seconds from a local disk, and minutes from a cold network share.
_START_SECONDS = 180.0


@dataclass(frozen=True)
class Program:
    """What a worker process runs."""

    title: str
    package: str
    """What it imports."""
    requirement: str
    """What to give pip to get that."""
    module: str
    environment: Mapping[str, str]

    def require(self, op: Opaque) -> None:
        if importlib.util.find_spec(self.package) is None:
            raise CannotRunError(
                f"This model uses {op.name}, which only {self.title} can run. "
                f"Run: pip install {self.requirement}"
            )


TENSORFLOW = Program(
    "TensorFlow",
    "tensorflow",
    "tensorflow",
    "tb_featimp.runtime.worker.main",
    {"CUDA_VISIBLE_DEVICES": "-1", "KERAS_BACKEND": "tensorflow"},
)


class Worker:
    def __init__(self, seconds: float = 60.0, program: Program = TENSORFLOW) -> None:
        self._program = program
        self.seconds = seconds
        """The time limit of one call."""
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def run(self, op: Opaque, inputs: Sequence[Array], weights: WeightSource) -> Array:
        variables = [PackedArray.of(weights.read(key)) for key in op.variables]
        request = WorkerRequest(
            op.framework, op.recipe, op.output, [PackedArray.of(x) for x in inputs], variables
        )
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start(op)
            reply = self._exchange(op, request, self.seconds)
        if reply.value is None:
            raise CannotRunError(f"{op.name} was not run: {reply.error}")
        value = reply.value.array()
        if value.dtype == object:
            texts = [text.decode("utf-8", "surrogateescape") for text in value.ravel()]
            return np.array(texts, object).reshape(value.shape)
        return value.astype(bool if value.dtype == bool else NUMPY_TYPES[dtype_of(value)])

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError):
                process.communicate()

    def _start(self, op: Opaque) -> None:
        self.stop()
        self._program.require(op)
        self._process = subprocess.Popen(
            [sys.executable, "-m", self._program.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Python imports from its working folder first, and the user's may be the logdir.
            cwd=Path(__file__).parents[3],
            env={**os.environ, **self._program.environment},
        )
        if error := self._exchange(op, None, _START_SECONDS).error:
            self.stop()
            raise BackendFailedError(
                f"This model uses {op.name}, but {self._program.title} does not start: {error}"
            )

    def _exchange(self, op: Opaque, request: WorkerRequest | None, seconds: float) -> WorkerReply:
        process = self._process
        assert process
        assert process.stdin
        assert process.stdout
        deadline, timer = time.monotonic() + seconds, threading.Timer(seconds, process.kill)
        timer.start()
        try:
            if request:
                send(process.stdin, request)
            return receive(process.stdout, WorkerReply)
        except (EOFError, OSError) as error:
            self.stop()
            fate = f"was stopped after {seconds:g} s" if time.monotonic() >= deadline else "crashed"
            raise BackendFailedError(
                f"{self._program.title} {fate} while running {op.name}. Try again or use fewer rows."
            ) from error
        except BaseException:
            self.stop()  # After an interrupt, its reply would be taken for that of the next request.
            raise
        finally:
            timer.cancel()
