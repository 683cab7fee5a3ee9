"""From a recorded graph to a `Trace`."""

from dataclasses import replace
from itertools import islice

import numpy as np

from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.model import ops
from tb_featimp.model.builder import MismatchError
from tb_featimp.model.graphdef.flow import Flow
from tb_featimp.model.graphdef.graph import Graph, Operation
from tb_featimp.model.graphdef.handlers import HANDLERS
from tb_featimp.model.graphdef.inputs import name_inputs
from tb_featimp.model.graphdef.interpreter import Interpreter
from tb_featimp.model.graphdef.outputs import Exit, Head, find_heads
from tb_featimp.model.graphdef.pipelines import join_pipelines
from tb_featimp.model.graphdef.protos import BOOL, STRING, stored_bytes
from tb_featimp.model.graphdef.records import Record, find_records
from tb_featimp.model.graphdef.slots import variable_facts
from tb_featimp.model.graphdef.values import Rows
from tb_featimp.model.graphdef.variables import VARIABLES, tie_variables
from tb_featimp.model.network import Network, Node, Output
from tb_featimp.model.trace import MISSING_VOCABULARY, Sources, Trace

_MAX_RECORDS = 16
_MAX_DATASETS = 8
_LARGE_CONSTANT_BYTES = 1 << 20


def trace_graph(sources: Sources) -> Trace | None:
    """None where no graph is recorded that fits this checkpoint."""
    for record in islice(find_records(sources), _MAX_RECORDS):
        try:
            trace = _with_dataset_chosen(record, sources)
        except FeatimpError:
            if record.is_own:
                raise
        else:
            if record.is_own or trace.network:
                return trace
    return None


def _with_dataset_chosen(record: Record, sources: Sources) -> Trace:
    first, choices = _trace(record, sources, 0)
    if sources.dataset in choices:
        return _trace(record, sources, choices.index(sources.dataset))[0]
    others = (_trace(record, sources, i)[0] for i in range(1, min(len(choices), _MAX_DATASETS)))
    if len(choices) <= _MAX_DATASETS and all(_same(first.network, other.network) for other in others):
        return first
    given = f"There is no dataset {sources.dataset!r}. " if sources.dataset else ""
    question = (
        f"{given}The graph's iterator is fed by {len(choices)} datasets that preprocess differently. Say "
        f"which one your rows are like, with --dataset (--featimp_dataset in TensorBoard): {', '.join(choices)}."
    )
    note = f"Of the graph's {len(choices)} datasets, which preprocess differently, {choices[0]} is shown."
    return replace(first, notes=(*first.notes, note), cannot_run=question)


def _trace(record: Record, sources: Sources, choice: int) -> tuple[Trace, tuple[str, ...]]:
    try:
        graph = Graph(record.meta.graph_def)
        pipelines = join_pipelines(graph, choice)
        graph.seal()
        return _Tracing(record, sources, graph, pipelines.batch_sizes).result(), pipelines.choices
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        # Outside the handlers, operations are trusted to have the inputs and attributes that they must.
        raise UnreadableError("the graph is damaged: an operation lacks an input or attribute") from error


class _Tracing:
    def __init__(self, record: Record, sources: Sources, graph: Graph, batch_sizes: frozenset[int]) -> None:
        self.record, self.sources, self.graph = record, sources, graph
        self.weights = tie_variables(graph, sources.shapes)
        self.flow = Flow(graph, self.weights)
        self.interpreter = Interpreter(
            graph,
            sources.reader,
            HANDLERS,
            weights=self.weights,
            assets=record.assets(),
            settings=self.flow.settings,
            batch_sizes=batch_sizes,
        )

    def result(self) -> Trace:
        source = f"Traced from the TensorFlow graph {self.record.place}."
        facts = variable_facts(self.flow, self.weights, self.record.trainable())
        served, signature = self._signature()
        heads, notes = find_heads(self.flow, served)
        outputs = self._outputs(heads)
        if not outputs:
            note = f"The graph {self.record.place} has no path from an input through these weights."
            return Trace(None, source, (note,), facts=facts)
        self._check_variables()
        t = self.interpreter
        network, naming = name_inputs(t.builder.finish(outputs), self.flow, t.columns, signature, t.shapes)
        network = replace(network, large_constants=_large_constants(self.graph))
        notes = list(dict.fromkeys([*notes, *t.notes, *naming]))
        return Trace(network, source, tuple(notes), _obstacle(network), facts)

    def _signature(self) -> tuple[list[Exit], dict[Operation, str]]:
        """What the likeliest signature serves, and the names that signatures give to placeholders."""
        served: list[Exit] = []
        names: dict[Operation, str] = {}
        for signature in self.record.signatures():
            names = {
                self.graph.tensor(i.name).op: key for key, i in signature.inputs.items() if i.name
            } | names
            exits = [
                Exit(self.graph.tensor(o.name), key) for key, o in sorted(signature.outputs.items()) if o.name
            ]
            served = served or [each for each in exits if each.tensor.op in self.flow.model]
        return served, names

    def _outputs(self, heads: list[Head]) -> list[Output]:
        nodes = self.interpreter.builder.nodes
        outputs: list[Output] = []
        for head in heads:
            value = self.interpreter.evaluate(head.tensor)
            if isinstance(value, Rows) and not any(
                _same_node(nodes[value.node], nodes[o.node]) for o in outputs
            ):
                name = head.name if len(heads) > 1 else "output"
                name += f" {len(outputs)}" if any(output.name == name for output in outputs) else ""
                outputs.append(Output(name, value.node, head.link, head.loss))
        return outputs

    def _check_variables(self) -> None:
        for op in self.interpreter.evaluated():
            is_weight = (
                op.type in VARIABLES and op.attr("dtype") not in (BOOL, STRING) and op.attr("shape").dim
            )
            if is_weight and op not in self.weights:
                raise MismatchError(f"the checkpoint has nothing to fit the graph's variable {op.name!r}")


def _large_constants(graph: Graph) -> dict[str, int]:
    sizes = {op.name: stored_bytes(op.attr("value")) for op in graph.of_type("Const")}
    return {name: size for name, size in sizes.items() if size >= _LARGE_CONSTANT_BYTES}


def _obstacle(network: Network) -> str | None:
    stuck = list(dict.fromkeys(op.name for op in network.opaque.values() if not op.recipe))
    stuck = [name for name in stuck if name != MISSING_VOCABULARY]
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
