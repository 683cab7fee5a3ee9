"""Traces a recorded graph, calling each step in turn."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.importers.coverage import best_trace, until_complete
from tb_featimp.importers.graphdef.captures import (
    as_placeholders,
    call_saved_function,
    is_captured_weight,
    tie_captures,
)
from tb_featimp.importers.graphdef.early import fuse_fill_empty_rows, rows_as_sources
from tb_featimp.importers.graphdef.flow import Flow
from tb_featimp.importers.graphdef.graph import Graph, Operation, Tensor, unaliased
from tb_featimp.importers.graphdef.handlers import HANDLERS
from tb_featimp.importers.graphdef.inputs import name_inputs
from tb_featimp.importers.graphdef.interpreter import Interpreter
from tb_featimp.importers.graphdef.outputs import Exit, GraphOutput, find_heads
from tb_featimp.importers.graphdef.pipelines import join_pipelines
from tb_featimp.importers.graphdef.protos import BOOL, STRING, stored_bytes
from tb_featimp.importers.graphdef.records import GraphRecord, find_records
from tb_featimp.importers.graphdef.slots import variable_facts
from tb_featimp.importers.graphdef.values import Traced
from tb_featimp.importers.graphdef.variables import VARIABLES, tie_variables
from tb_featimp.importers.trace import MISSING_VOCABULARY, Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.graph import Network, Node, Output

# Each graph, and each dataset of a graph, is traced in full, which takes up to seconds.
_MAX_RECORDS = 16
_MAX_DATASETS = 8
# From this size on, a constant is likely to be data that was baked into the graph.
_LARGE_CONSTANT_BYTES = 1 << 20


def trace_graph(sources: Sources) -> Trace | None:
    """Returns None where no graph is recorded that fits this checkpoint."""
    return best_trace(until_complete(_traces(sources), sources), sources)


def _traces(sources: Sources) -> Iterator[Trace]:
    has_trace = False
    try:
        for record in islice(find_records(sources), _MAX_RECORDS):
            if trace := _fitting_trace(record, sources):
                has_trace = True
                yield trace
    except UnreadableError:
        if not has_trace:  # A damaged graph.pbtxt must not cost a graph that was found before it.
            raise


def _fitting_trace(record: GraphRecord, sources: Sources) -> Trace | None:
    try:
        trace = _with_dataset_chosen(record, sources)
    except FeatimpError:
        if record.is_own:
            raise
        return None
    return trace if record.is_own or trace.network else None


def _with_dataset_chosen(record: GraphRecord, sources: Sources) -> Trace:
    first, choices = _trace(record, sources, 0)
    if sources.dataset in choices:
        return _trace(record, sources, choices.index(sources.dataset))[0]
    others = (_trace(record, sources, i)[0] for i in range(1, min(len(choices), _MAX_DATASETS)))
    if len(choices) <= _MAX_DATASETS and all(_same(first.network, other.network) for other in others):
        return first
    given = f"There is no dataset {sources.dataset!r}. " if sources.dataset else ""
    question = (
        f"{given}The graph's iterator is fed by {len(choices)} datasets that preprocess differently. "
        f"Say which to use with --dataset (in TensorBoard, --featimp_dataset): {', '.join(choices)}."
    )
    note = f"Of the graph's {len(choices)} datasets, which preprocess differently, {choices[0]} is shown."
    return replace(first, notes=(*first.notes, note), cannot_run=question)


def _trace(record: GraphRecord, sources: Sources, choice: int) -> tuple[Trace, tuple[str, ...]]:
    tracing = _Tracing(record, sources, choice)
    return tracing.result(), tracing.pipelines.choices


class _Tracing:
    def __init__(self, record: GraphRecord, sources: Sources, choice: int) -> None:
        self.record, self.sources, self.graph = record, sources, Graph(record.meta.graph_def)
        self.weights = tie_variables(self.graph, sources.shapes)
        self.returned = [] if record.signatures() else self._call_saved_function()
        as_placeholders(self.graph)
        self.pipelines = join_pipelines(self.graph, choice)
        fuse_fill_empty_rows(self.graph)
        self.graph.seal()
        self.weights |= tie_captures(self.graph, sources.saved, sources.shapes)
        self.flow = Flow(self.graph, self.weights)
        if held_rows := frozenset() if self.flow.model else rows_as_sources(self.flow):
            self.flow = Flow(self.graph, self.weights)
        self.interpreter = Interpreter(
            self.graph,
            sources.reader,
            HANDLERS,
            weights=self.weights,
            assets=record.assets(),
            settings=self.flow.settings,
            batch_sizes=self.pipelines.batch_sizes | held_rows,
        )

    def result(self) -> Trace:
        source = f"Traced from the TensorFlow graph {self.record.where}."
        facts = variable_facts(self.flow, self.weights, self.record.trainable())
        served, signature = self._signature()
        heads, notes = find_heads(self.flow, served)
        outputs = self._outputs(heads)
        if not outputs:
            self._check_variables(op for op in self.graph.operations if op.name in self.sources.shapes)
            note = f"The graph {self.record.where} has no path from an input through these weights."
            return Trace(None, source, (note,), facts=facts)
        self._check_variables(self.interpreter.evaluated())
        t = self.interpreter
        network, naming = name_inputs(
            t.builder.finish(outputs), self.flow, t.columns, signature, self.sources
        )
        network = replace(network, large_constants=_large_constants(self.graph))
        notes = list(dict.fromkeys([*self.pipelines.notes, *notes, *t.notes, *naming]))
        return Trace(network, source, tuple(notes), _obstacle(network), facts)

    def _call_saved_function(self) -> list[Tensor]:
        objects = self.sources.saved.objects if self.record.meta.HasField("object_graph_def") else None
        if objects is None:
            return []
        holders = {weight.key: op for op, weight in self.weights.items()}
        variables = {i: holders[key] for i, key in objects.keys.items() if key in holders}
        return call_saved_function(self.graph, self.record.meta, variables)

    def _signature(self) -> tuple[list[Exit], dict[Operation, str]]:
        """Returns what the signature that uses most weights serves, and the names given to placeholders."""
        candidates = [[Exit(unaliased(tensor)) for tensor in self.returned]]
        names: dict[Operation, str] = {}
        for signature in self.record.signatures():
            names = {tensor.op: key for key, tensor in self._tensors(signature.inputs)} | names
            results = self._tensors(signature.outputs)
            candidates.append([Exit(tensor, key) for key, tensor in results if tensor.op in self.flow.model])
        return max(candidates, key=self._weights_used), names

    def _weights_used(self, exits: list[Exit]) -> int:
        """Counts the values of the kernels and tables behind some results, as `coverage` does."""
        before = self.flow.before(each.tensor.op for each in exits)
        shapes = (
            self.sources.shapes[key] for key in {self.weights[op].key for op in before & self.weights.keys()}
        )
        return bool(exits) + sum(math.prod(shape) for shape in shapes if len(shape) > 1)

    def _tensors(self, infos: Mapping[str, Any]) -> list[tuple[str, Tensor]]:
        return [(key, self.graph.tensor(infos[key].name)) for key in sorted(infos) if infos[key].name]

    def _outputs(self, heads: list[GraphOutput]) -> list[Output]:
        nodes = self.interpreter.builder.nodes
        outputs: list[Output] = []
        for head in heads:
            value = self.interpreter.evaluate(head.tensor)
            if isinstance(value, Traced) and not any(
                _same_node(nodes[value.node], nodes[o.node]) for o in outputs
            ):
                name = head.name if len(heads) > 1 else "output"
                name += f" {len(outputs)}" if any(output.name == name for output in outputs) else ""
                outputs.append(Output(name, value.node, head.link, head.loss))
        return outputs

    def _check_variables(self, operations: Iterable[Operation]) -> None:
        for op in operations:
            is_weight = (
                op.type in VARIABLES and op.attr("dtype") not in (BOOL, STRING) and op.required("shape").dim
            )
            if (is_weight or is_captured_weight(self.graph, op)) and op not in self.weights:
                raise MismatchError(f"the checkpoint has nothing to fit the graph's variable {op.name!r}")


def _large_constants(graph: Graph) -> dict[str, int]:
    sizes = {op.name: stored_bytes(op.required("value")) for op in graph.of_type("Const")}
    return {name: size for name, size in sizes.items() if size >= _LARGE_CONSTANT_BYTES}


def _obstacle(network: Network) -> str | None:
    """Returns why the network cannot be run, or None.

    A missing vocabulary is left out: a mapping file may yet supply it.
    """
    names = dict.fromkeys(op.name for op in network.opaque.values() if not op.recipe)
    stuck = [name for name in names if name != MISSING_VOCABULARY]
    if not stuck:
        return None
    return f"The graph cannot be run row by row outside its program, because it uses {', '.join(stuck[:4])}."


def _same(a: Network | None, b: Network | None) -> bool:
    if a is None or b is None:
        return a is b
    return len(a.nodes) == len(b.nodes) and all(map(_same_node, a.nodes, b.nodes))


def _same_node(a: Node, b: Node) -> bool:
    if a.inputs != b.inputs or type(a.op) is not type(b.op):
        return False
    if isinstance(a.op, ops.Constant) and isinstance(b.op, ops.Constant):
        return np.array_equal(a.op.value, b.op.value)
    return vars(a.op) == vars(b.op)
