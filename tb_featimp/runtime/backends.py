"""Hands the operations that NumPy lacks to something that can run them."""

import importlib.util
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tb_featimp.arrays import Array
from tb_featimp.errors import CannotRunError
from tb_featimp.network.evaluation import RunOpaque
from tb_featimp.network.graph import Network
from tb_featimp.network.ops import Opaque, Weights
from tb_featimp.runtime import worker


@dataclass(frozen=True)
class Backend:
    """Runs the opaque nodes of one framework."""

    title: str
    package: str
    """What must be installed for it."""
    check: Callable[[Opaque], None]
    """Raises `CannotRunError` for a node that is, or may be, code from the logdir. It imports nothing."""
    run: RunOpaque


_TENSORFLOW = Backend("TensorFlow", "tensorflow", worker.check_recipe, worker.run_opaque)
BACKENDS: Mapping[str, Backend] = {"keras": _TENSORFLOW, "tensorflow": _TENSORFLOW}
"""By `Opaque.framework`."""


def check(network: Network, nodes: Iterable[int]) -> None:
    """Raises `CannotRunError`, without starting any back end, unless one will try each of these nodes."""
    ops = [network.opaque[i] for i in nodes]
    for op in ops:
        BACKENDS[op.framework].check(op)
    for op in ops:
        backend = BACKENDS[op.framework]
        if importlib.util.find_spec(backend.package) is None:
            raise CannotRunError(
                f"This model uses {op.name}, which only {backend.title} can run. "
                f"Run: pip install {backend.package}"
            )


def runnable(network: Network) -> frozenset[int]:
    """Returns the opaque nodes that a back end will try."""
    found = set()
    for i in network.opaque:
        with suppress(CannotRunError):
            check(network, [i])
            found.add(i)
    return frozenset(found)


def run_opaque(op: Opaque, inputs: Sequence[Array], weights: Weights) -> Array:
    backend = BACKENDS[op.framework]
    backend.check(op)  # Here too, so that no caller can forget it.
    return backend.run(op, inputs, weights)
