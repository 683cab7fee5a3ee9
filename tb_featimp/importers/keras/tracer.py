"""Finds the Keras config that belongs to a checkpoint, and traces it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.importers.advice import record_hint
from tb_featimp.importers.coverage import best_trace
from tb_featimp.importers.errors import MalformedError, UnsupportedError
from tb_featimp.importers.keras.call import LayerCall, TraceContext
from tb_featimp.importers.keras.calls import trace_call
from tb_featimp.importers.keras.config import (
    leaves,
)
from tb_featimp.importers.keras.inputs import FeatureSplit, declared_inputs, make_inputs, matrices_among
from tb_featimp.importers.keras.layer import KerasLayer, layer_tree
from tb_featimp.importers.keras.records import ConfigRecord, logged_record, saved_record
from tb_featimp.importers.keras.state import LayerState, model_states
from tb_featimp.importers.keras.topology import Topology
from tb_featimp.importers.keras.training import compiled_output, optimizer_of
from tb_featimp.importers.trace import MISSING_VOCABULARY, Fact, Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder
from tb_featimp.network.graph import Network
from tb_featimp.results.report import Role

_NOT_LEARNT = {
    "bins",
    "count",
    "idf_weights",
    "mean",
    "moving_mean",
    "moving_variance",
    "summary",
    "variance",
}
# Most files do not record the release. These settings came after the last changes to how masks work.
_RECENT_SETTINGS = ("quantization_config", "use_gate")
_PREMADE = ("LinearModel", "WideDeepModel")
# A sweep may log hundreds of configs; those of the nearest few runs are the ones that may be this model's.
_RIVALS_COMPARED = 8


def trace_keras(sources: Sources) -> Trace | None:
    """Returns None where no Keras config is recorded that may be this checkpoint's."""
    states = model_states(sources.saved)
    if not states:
        return None
    record = saved_record(sources.reader)
    return _trace(sources, record, states[0]) if record else _trace_logged(sources, states)


def _trace_logged(sources: Sources, states: list[LayerState]) -> Trace | None:
    outcomes = _logged_outcomes(sources, states)
    failure = None
    for outcome in outcomes:
        if isinstance(outcome, Trace):
            rivals = [other for other in islice(outcomes, _RIVALS_COMPARED) if isinstance(other, Trace)]
            best = best_trace([outcome, *rivals], sources) or outcome
            if any(_outline(rival) != _outline(outcome) for rival in rivals):
                note = (
                    "The event files hold several different Keras configs that fit these weights. The one "
                    "that covers most of them is used, from the nearest run; save the whole model as .keras "
                    "to be sure."
                )
                return replace(best, notes=(*best.notes, note))
            return best
        failure = failure or outcome
    if failure:
        raise MismatchError(f"the Keras config in the event files is not of this model ({failure})")
    return None


def _logged_outcomes(sources: Sources, states: list[LayerState]) -> Iterator[Trace | UnreadableError]:
    seen = set()
    for text in sources.logged_configs():
        if text not in seen:
            seen.add(text)
            for state in states:
                try:
                    trace = _trace(sources, logged_record(text), state)
                except UnreadableError as error:
                    yield error
                else:
                    yield from [trace] if trace.network else []


def _trace(sources: Sources, record: ConfigRecord, state: LayerState) -> Trace:
    source = f"Traced from the Keras config {record.where}."
    try:
        model = layer_tree(record.model, state)
        if not model.is_model and model.kind not in _PREMADE:
            note = f"{model.kind} is a subclassed model: its config does not say how its layers are joined."
            return Trace(None, source, (note,), optimizer=optimizer_of(record.training))
        network, context = _network(sources, record, model)
        if not record.is_certain:
            _check_identity(sources, model)
        trained = [
            key
            for layer in model.walk()
            for name, key in layer.variables.items()
            if layer.is_trainable and name not in _NOT_LEARNT
        ]
        optimizer = optimizer_of(record.training)
        notes = (*_notes(network), *dict.fromkeys(context.notes))
        cannot_run = _inexact(context.inexact[0]) if context.inexact else None
        return Trace(
            network, source, notes, cannot_run, _facts(model), tuple(dict.fromkeys(trained)), optimizer
        )
    except UnsupportedError as error:
        raise UnreadableError(
            str(error) or "the Keras config uses something that is not supported"
        ) from error
    except MemoryError as error:
        raise LimitError("the Keras config declares sizes that do not fit in memory") from error


def _network(sources: Sources, record: ConfigRecord, model: KerasLayer) -> tuple[Network, TraceContext]:
    is_keras3 = any(
        "batch_shape" in layer.settings or "DTypePolicy" in str(layer.settings.get("dtype"))
        for layer in model.walk()
    )
    is_recent = any(name in layer.settings for layer in model.walk() for name in _RECENT_SETTINGS)
    declared = declared_inputs(model, sources.shapes, is_keras3)

    def build(matrices: Mapping[str, FeatureSplit], assumes_shapes: bool) -> tuple[Network, TraceContext]:
        builder = NetworkBuilder(sources.shapes)
        context = TraceContext(builder, sources.reader, is_keras3, is_recent, assumes_shapes, trace_call)
        call = LayerCall(context, model, [make_inputs(model, declared, matrices, builder)])
        results = trace_call(call)
        nodes = [call.tensor(result).node for result in leaves(results)]
        names = _output_names(model, results, is_keras3)
        if not nodes or len(names) != len(nodes):
            raise MalformedError("its outputs are not those that it lists")
        outputs = [compiled_output(record.training, name, i, nodes[i]) for i, name in enumerate(names)]
        return builder.finish(outputs), context

    # The kernels that follow an unknown layer check the assumption that it keeps its input's shape.
    try:
        whole, context = build({}, True)
    except MismatchError:
        whole, context = build({}, False)
    matrices = matrices_among(declared, whole)
    return build(matrices, context.assumes_shapes) if matrices else (whole, context)


def _output_names(model: KerasLayer, results: Any, is_keras3: bool) -> list[str]:
    if isinstance(results, dict) and len(results) == len(list(leaves(results))):
        return sorted(results)
    if "output_layers" in model.settings:
        names = [reference.layer for reference in leaves(Topology(model, is_keras3).outputs)]
    else:
        names = [(model.members or [model])[-1].name] * len(list(leaves(results)))
    return [f"{name}_{names[:i].count(name)}" if name in names[:i] else name for i, name in enumerate(names)]


def _check_identity(sources: Sources, model: KerasLayer) -> None:
    """Checks that the config accounts for every weight, under the names that the checkpoint records."""
    claimed = {key for layer in model.walk() for key in layer.variables.values()}
    # A scalar of the model itself may be a metric's, but one within a layer is a weight.
    in_layers = {key for layer in model.walk() if not layer.members for key in layer.state.variables(())}
    for key in model.state.all_variables():
        info = sources.reader.tensors[key]
        if key not in claimed and (info.shape or key in in_layers) and "float" in info.dtype:
            raise MismatchError(f"no layer of it has the variable {key}")
    for layer in model.walk():
        if layer.variables and "name" in layer.settings and not layer.state.may_be_called(layer.name):
            raise MismatchError(f"its layer {layer.name!r} has another name in the checkpoint")


def _outline(trace: Trace) -> list[object]:
    """Returns what two configs must share to give the same results."""
    nodes = trace.network.nodes if trace.network else ()
    return [
        (type(n.op), None if isinstance(n.op, ops.Constant | ops.Opaque) else vars(n.op), n.inputs)
        for n in nodes
    ]


def _facts(model: KerasLayer) -> dict[str, Fact]:
    facts = {}
    for layer in model.walk():
        # Keras prefixes some of the enclosing models' names, depending on how the layer was built.
        scopes = [outer.name for outer in layer.lineage()]
        for name, key in layer.variables.items():
            if not name.isdigit():
                names = tuple("/".join([*scopes[i:], name]) for i in reversed(range(len(scopes))))
                role: Role = "other" if name in _NOT_LEARNT else "weight"
                facts[key] = Fact(role, names=names, explanation=layer.explanations.get(key))
    return facts


def _notes(network: Network) -> tuple[str, ...]:
    unknown = dict.fromkeys(op.name for op in network.opaque.values() if op.name != MISSING_VOCABULARY)
    if not unknown:
        return ()
    return (
        f"Not understood: {', '.join(unknown)}. Weights and statistics still show. {record_hint('keras')}",
    )


def _inexact(problem: str) -> str:
    return (
        f"The layer {problem}, so its results would differ here, where all runs in float32 and int64. "
        "Measure the model with tb_featimp.log_importance."
    )
