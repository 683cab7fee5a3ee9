"""Object-based checkpoints and SavedModels, which record how Python objects refer to each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from tb_featimp.arrays import Array
from tb_featimp.checkpoints.reader import Reader
from tb_featimp.importers.graphdef.protos import array_of
from tb_featimp.importers.keras.records import meta_graph
from tb_featimp.importers.keras.state.base import LayerState
from tb_featimp.importers.saved import ObjectGraph
from tb_featimp.network.ops.base import Word

# Attributes that lead away from a layer's own weights, or repeat them.
_ELSEWHERE = {
    "_compile_metrics",
    "_compiled_trainable_state",
    "_inbound_nodes",
    "_loss_tracker",
    "_metrics",
    "_outbound_nodes",
    "keras_api",
    "metrics",
    "non_trainable_variables",
    "optimizer",
    "save_counter",
    "seed_generator",
    "trainable_variables",
    "variables",
}


@dataclass(frozen=True)
class _Checkpoint:
    graph: ObjectGraph
    reader: Reader

    @cached_property
    def meta_graph(self) -> MetaGraphDef:
        return meta_graph(self.reader)

    def filled_with(self, table: int) -> list[Array]:
        """Returns the keys and values with which a SavedModel fills a static table."""
        saved = self.meta_graph.object_graph_def
        initializer = self.graph.follow(table, "_initialize")
        if initializer is None or initializer >= len(saved.nodes):
            return []
        constants = [
            saved.nodes[captured].constant.operation
            for function in saved.nodes[initializer].function.concrete_functions
            for captured in saved.concrete_functions[function].bound_inputs
            if 0 <= captured < len(saved.nodes)
        ]
        nodes = {node.name: node for node in self.meta_graph.graph_def.node if node.name in constants}
        return [array_of(nodes[name].attr["value"].tensor) for name in constants if name in nodes]


@dataclass(frozen=True)
class TrackedState(LayerState):
    checkpoint: _Checkpoint
    node: int | None

    def layers(self, members: Sequence[tuple[str, str]]) -> Sequence[LayerState]:
        if self.checkpoint.graph.follow(self.node, "_operations") is not None:
            # A function between layers has its number in this list, though nothing is saved for it.
            return [self.attribute("_operations").attribute(str(i)) for i in range(len(members))]
        nodes = _layer_nodes(self.checkpoint.graph, self.node)
        # Whether a Sequential's input counts as a layer varies, so count from the end.
        padded: list[int | None] = [*[None] * len(members), *nodes]
        return [TrackedState(self.checkpoint, node) for node in padded[len(nodes) :]]

    def attribute(self, name: str) -> "TrackedState":
        return TrackedState(self.checkpoint, self.checkpoint.graph.follow(self.node, name))

    def collection(self, name: str, members: Sequence[tuple[str, str]]) -> Sequence[LayerState]:
        return [self.attribute(name).attribute(key) for _, key in members]

    def variables(self, names: Sequence[str]) -> list[str]:
        own = self.checkpoint.graph.items(self.node)
        found = (own.get(name) or own.get(f"_{name}") or own.get(f"adapt_{name}") for name in names)
        return [key for key in found if key]

    def all_variables(self) -> list[str]:
        graph, keys, seen = self.checkpoint.graph, [], set()
        waiting = [] if self.node is None else [self.node]
        while waiting:
            node = waiting.pop()
            if node not in seen:
                seen.add(node)
                keys += [graph.keys[node]] if node in graph.keys else []
                inner = [child for name, child in graph.children[node].items() if name not in _ELSEWHERE]
                waiting += reversed(inner)
        return keys

    def may_be_called(self, name: str) -> bool:
        graph = self.checkpoint.graph
        own = graph.items(self.node)
        scopes = [
            graph.names[own[a]].split("/")[:-1] for a in own if a.lstrip("_") in ("kernel", "embeddings")
        ]
        return all(name in scope for scope in scopes if scope)

    def vocabulary(self) -> Sequence[Word] | None:
        graph, reader = self.checkpoint.graph, self.checkpoint.reader
        static, mutable = graph.follow(self.node, "lookup_table"), graph.follow(self.node, "_table")
        if mutable in graph.tables:
            keys = (f"{graph.tables[mutable]}-{part}" for part in ("keys", "values"))
            filling = [reader.read(key) for key in keys if key in reader.tensors]
        else:
            filling = [] if static is None else self.checkpoint.filled_with(static)
        if len(filling) != 2 or filling[0].ndim != 1 or filling[0].shape != filling[1].shape:
            return None
        words = (word for _, word in sorted(zip(filling[1].tolist(), filling[0].tolist(), strict=True)))
        return [word.decode(errors="surrogateescape") if isinstance(word, bytes) else word for word in words]


def tracked_models(graph: ObjectGraph, reader: Reader) -> Iterator[TrackedState]:
    """Yields the root if it is a model, else the models that a `tf.train.Checkpoint` was given."""
    checkpoint = _Checkpoint(graph, reader)
    if _layer_nodes(graph, 0) or "linear_model" in graph.children[0] or "dense_layers" in graph.children[0]:
        yield TrackedState(checkpoint, 0)
    else:
        yield from (TrackedState(checkpoint, n) for n in graph.children[0].values() if _layer_nodes(graph, n))


def _layer_nodes(graph: ObjectGraph, model: int | None) -> list[int]:
    if model is None:
        return []
    operations = graph.follow(model, "_operations") or graph.follow(model, "_functional", "_operations")
    children, prefix = (graph.children[operations], "") if operations else (graph.children[model], "layer-")
    return [children[name] for i in range(len(children)) if (name := f"{prefix}{i}") in children]
