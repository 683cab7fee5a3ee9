"""Runs a graph over abstract values, building the network as it goes."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.errors import CrossesRowsError, MalformedError, UnsupportedError
from tb_featimp.importers.graphdef.emitter import Emitter
from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor, in_position, needs, reach
from tb_featimp.importers.graphdef.opaque import opaque_result
from tb_featimp.importers.graphdef.values import DEAD, GraphValue, Unknown
from tb_featimp.importers.graphdef.variables import Weight
from tb_featimp.network.builder import MismatchError

Result: TypeAlias = GraphValue | list[GraphValue] | None
Handler: TypeAlias = Callable[..., Result]
"""Takes the interpreter, the operation and its inputs' values. None passes it to the next handler."""


class Interpreter(Emitter):
    def __init__(
        self,
        graph: Graph,
        reader: Reader,
        handlers: Mapping[str, Sequence[Handler]],
        *,
        weights: Mapping[Operation, Weight],
        assets: Mapping[str, str],
        settings: set[Operation],
        batch_sizes: frozenset[int],
    ) -> None:
        super().__init__({key: info.shape for key, info in reader.tensors.items()}, batch_sizes)
        self.graph, self.reader, self.weights = graph, reader, weights
        self.assets, self.settings = assets, settings
        self.columns: dict[str, Tensor] = {}
        """Where each `Input` that has only a provisional name comes from."""
        self.notes: list[str] = []
        self.folded_values = 0
        self._handlers = handlers
        self._results: dict[Operation, list[GraphValue]] = {}

    def evaluate(self, tensor: Tensor) -> GraphValue:
        pending = reach([tensor.op], lambda op: () if op in self._results else needs(op))
        with np.errstate(all="ignore"):
            for op in in_position(pending):
                if op not in self._results:
                    self._results[op] = []  # So that a handler that looks ahead cannot come back here.
                    self._results[op] = self._run(op)
        return self.value(tensor)

    def value(self, tensor: Tensor) -> GraphValue:
        results = self._results.get(tensor.op, [])
        return results[tensor.port] if tensor.port < len(results) else Unknown()

    def evaluated(self) -> list[Operation]:
        return list(self._results)

    def _run(self, op: Operation) -> list[GraphValue]:
        inputs = [self.value(tensor) for tensor in op.inputs]
        if op.type != "Merge" and any(value is DEAD for value in (*inputs, *map(self.value, op.guards))):
            return [DEAD] * self._result_count(op)
        by_rows = True
        try:
            for handler in self._handlers.get(op.type, ()):
                if len(inputs) not in _input_counts(handler):
                    raise MalformedError(f"{op.name!r} has {len(inputs)} inputs")
                if (result := handler(self, op, *inputs)) is not None:
                    return result if isinstance(result, list) else [result]
        except UnsupportedError as error:
            by_rows = not isinstance(error, CrossesRowsError)
        except (MalformedError, MismatchError):
            by_rows = False
        ports = range(self._result_count(op))
        return [opaque_result(self, Tensor(op, port), inputs, by_rows) for port in ports]

    def _result_count(self, op: Operation) -> int:
        users = self.graph.consumers[op]
        return 1 + max((t.port for user in users for t in user.inputs if t.op is op), default=0)


@cache
def _input_counts(handler: Handler) -> range:
    """Returns how many inputs an operation may have, going by the parameters of its handler."""
    _, _, *inputs = inspect.signature(handler).parameters.values()
    single = [each for each in inputs if each.kind is not each.VAR_POSITIONAL]
    least = sum(each.default is each.empty for each in single)
    return range(least, len(single) + 1 if len(single) == len(inputs) else sys.maxsize)
