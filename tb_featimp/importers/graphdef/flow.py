"""Which operations carry data, which carry weights, and which belong to the model itself."""

from collections.abc import Iterable, Mapping

from tb_featimp.importers.graphdef.captures import captured_values
from tb_featimp.importers.graphdef.graph import GRADIENT_SCOPE, Graph, Operation, reach
from tb_featimp.importers.graphdef.handlers.training import UNIFORM
from tb_featimp.importers.graphdef.pipelines import PARSERS
from tb_featimp.importers.graphdef.protos import BOOL, FLOAT, STRING, kind_of, shape_of
from tb_featimp.importers.graphdef.variables import Weight

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")

_READ_NO_VALUES = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}
_LAYERS = ("MatMul", "Conv", "Gather", "Einsum", "BiasAdd", "SparseSegment", "While", "_Loop")
# Until this version of the format, a placeholder of unknown rank was written as a scalar.
_FIRST_WITH_UNKNOWN_RANK = 22


class Flow:
    def __init__(self, graph: Graph, weights: Mapping[Operation, Weight]) -> None:
        self.graph = graph
        matches = {op: found for op in graph.operations if (found := GRADIENT_SCOPE.search(op.name))}
        self.backward = reach(matches, graph.consumers.__getitem__)
        self.differentiated = {found[1] for found in matches.values() if found[1]}
        """Names of the operations through which training takes gradients, where the graph says."""
        self.settings = self._settings()
        """Placeholders that hold no data, such as a dropout rate or a training flag."""
        inputs = graph.of_type(*PLACEHOLDERS, *PARSERS, "_Source")
        self.data = self.after(op for op in inputs if op not in self.settings and op not in weights)
        self.weighted = self.after(
            op for op in weights if kind_of(op.attr("dtype", FLOAT)) in ("float", None)
        )
        self.model = self.data & self.weighted
        self.layers = {op for op in self.model if self._is_layer(op)}
        self.feeds_layer = self.before(source for op in self.layers for source in self.sources(op))

    def sources(self, op: Operation) -> list[Operation]:
        """Returns the operations whose values, and not just whose shapes, this one reads."""
        return [] if op.type in _READ_NO_VALUES else [tensor.op for tensor in op.inputs]

    def users(self, op: Operation) -> list[Operation]:
        users = (user for user in self.graph.consumers[op] if user not in self.backward)
        return [
            user
            for user in users
            if user.type not in _READ_NO_VALUES and not user.type.startswith(("Assign", "Save"))
        ]

    def after(self, starts: Iterable[Operation]) -> set[Operation]:
        return reach(starts, self.users)

    def before(self, ends: Iterable[Operation]) -> set[Operation]:
        return reach(ends, self.sources)

    def _is_layer(self, op: Operation) -> bool:
        has_weights = any(source in self.weighted and source not in self.data for source in self.sources(op))
        return has_weights and any(kind in op.type for kind in _LAYERS)

    def _settings(self) -> set[Operation]:
        scaled = reach(
            self.graph.of_type(*UNIFORM),
            lambda op: self.users(op) if op.type in (*UNIFORM, "Mul", "Add", "AddV2") else (),
        )
        masks = [op for op in scaled if op.type in ("Floor", "GreaterEqual")]
        rates = reach(masks, lambda op: self.sources(op) if op.type not in UNIFORM else ())
        settings = captured_values(self.graph)
        for op in self.graph.of_type(*PLACEHOLDERS):
            shape, data_type = shape_of(op.attr("shape")), op.attr("dtype")
            is_scalar = shape == () and self.graph.producer >= _FIRST_WITH_UNKNOWN_RANK
            is_flag = not shape and (data_type == BOOL or op.type == "PlaceholderWithDefault")
            if op in rates or is_flag or (is_scalar and data_type != STRING):
                settings.add(op)
        return settings
