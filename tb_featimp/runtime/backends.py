"""Hands the operations that NumPy lacks to something that can run them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network.evaluation import RunOpaque
from tb_featimp.network.graph import Network
from tb_featimp.network.ops import Opaque, WeightSource
from tb_featimp.runtime import onnx, worker
from tb_featimp.runtime.worker.client import TENSORFLOW, Program


@dataclass(frozen=True)
class Backend:
    """Runs the opaque nodes of one framework."""

    program: Program
    check: Callable[[Opaque], None]
    """Raises `CannotRunError` for a node that is, or may be, code from the logdir. It imports nothing."""
    run: RunOpaque
    values: float
    """How many values it takes in and gives back in a few seconds."""
    calls: int
    """How many calls it answers in that time, however few their rows."""


_TENSORFLOW = Backend(TENSORFLOW, worker.check_recipe, worker.run_opaque, values=1e8, calls=2000)
_ONNX = Backend(onnx.PROGRAM, onnx.check_recipe, onnx.run_opaque, values=5e8, calls=20_000)
BACKENDS: Mapping[str, Backend] = {"keras": _TENSORFLOW, "onnx": _ONNX, "tensorflow": _TENSORFLOW}
"""By `Opaque.framework`."""


def check(network: Network, nodes: Iterable[int]) -> None:
    """Raises `CannotRunError`, without starting any back end, unless one will try each of these nodes."""
    ops = [network.opaque[i] for i in nodes]
    for op in ops:
        BACKENDS[op.framework].check(op)
    for op in ops:
        BACKENDS[op.framework].program.require(op)


def runnable(network: Network) -> frozenset[int]:
    """Returns the opaque nodes that a back end will try."""
    found = set()
    for i in network.opaque:
        with suppress(CannotRunError):
            check(network, [i])
            found.add(i)
    return frozenset(found)


def run_opaque(op: Opaque, inputs: Sequence[Array], weights: WeightSource) -> Array:
    backend = BACKENDS[op.framework]
    backend.check(op)  # Here too, so that no caller can forget it.
    return backend.run(op, inputs, weights)
