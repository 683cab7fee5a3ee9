"""Works out what a checkpoint is: its network, its features, and the role of each variable."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import FeatimpError, report_bug
from tb_featimp.importers.add_graph import trace_add_graph
from tb_featimp.importers.advice import record_hint
from tb_featimp.importers.coverage import best_trace, until_complete
from tb_featimp.importers.graphdef import trace_graph
from tb_featimp.importers.inferred.describe import describe_by_weights
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.inferred.order import dense_stack
from tb_featimp.importers.keras import trace_keras, with_compiled_loss
from tb_featimp.importers.mapping import FeatureMapping, apply_mapping
from tb_featimp.importers.onnx import preferred, trace_onnx, trace_recording
from tb_featimp.importers.pytorch import trace_pytorch
from tb_featimp.importers.roles import classify, explain
from tb_featimp.importers.trace import MISSING_VOCABULARY, Sources, Trace, Tracer
from tb_featimp.network.description import Description
from tb_featimp.network.graph import Network
from tb_featimp.network.layout import derive_features

MAPPING_REFUSED = "The mapping file was not applied."

# By what each reads. The trace that covers most of the model is used, and of equals the first.
TRACERS: Mapping[str, Tracer] = {
    "PyTorch file": trace_pytorch,
    "Keras config": trace_keras,
    "ONNX graph": trace_onnx,
    "logged PyTorch graph": trace_add_graph,
    "graph": trace_graph,
}


def describe(
    reader: Reader,
    *,
    logged_graphs: Callable[[], Iterable[bytes]] = tuple,
    logged_configs: Callable[[], Iterable[bytes]] = tuple,
    mapping: FeatureMapping | None = None,
    dataset: str | None = None,
) -> Description:
    """Returns the description of a checkpoint's model.

    A record or a mapping that cannot be used is no error: the description falls back, with a note.
    """
    sources = Sources(reader, logged_graphs, logged_configs, dataset)
    trace = _best_trace(sources)
    description = _laid_out(trace, sources)
    if mapping:
        try:
            description = apply_mapping(mapping, description)
        except FeatimpError as error:
            refusal = f"{MAPPING_REFUSED} {error}"
            description = replace(description, notes=(refusal, *description.notes), cannot_run=refusal)
    network = description.network
    stack = [] if network else dense_stack(description.variables)
    return replace(
        description,
        variables=explain(description.variables, description.features, network, stack),
        notes=(*description.notes, *_missing_vocabularies(network)),
        cannot_run=description.cannot_run or _cannot_run(network),
    )


def _best_trace(sources: Sources) -> Trace:
    bugs: list[str] = []
    traces = list(until_complete(_traces(TRACERS, sources, bugs), sources))
    best = best_trace(traces, sources) or Trace(None, "")
    if not best.network:
        best = replace(best, notes=tuple(note for trace in traces for note in trace.notes))
    for recorded in _traces({"recording": trace_recording}, sources, bugs):
        best = preferred(with_compiled_loss(recorded, sources.reader), best)
    # What the others found out about the variables still holds.
    return replace(
        best,
        notes=(*bugs, *best.notes),
        cannot_run=best.cannot_run if best.network else next(iter(bugs), None),
        facts={key: fact for trace in reversed(traces) for key, fact in trace.facts.items()},
        trained=next((trace.trained for trace in traces if trace.trained), ()),
        optimizer=next((trace.optimizer for trace in traces if trace.optimizer), None),
        variables=next((trace.variables for trace in traces if trace.variables), None),
        hints=next((trace.hints for trace in traces if trace.hints), None),
    )


def _traces(tracers: Mapping[str, Tracer], sources: Sources, bugs: list[str]) -> Iterator[Trace]:
    for record, tracer in tracers.items():
        try:
            trace = tracer(sources)
        except FeatimpError as error:
            trace = Trace(None, "", (f"The {record} could not be used: {str(error).rstrip('.')}.",))
        except Exception as error:  # It is reported as our bug, and the variables still show.
            bugs.append(f"The {record} was not read. {report_bug(error)}")
            continue
        if trace:
            yield trace


def _laid_out(trace: Trace, sources: Sources) -> Description:
    variables, notes = classify(sources, trace), trace.notes
    if trace.network:
        try:
            features, warnings = derive_features(trace.network, sources.shapes)
        except (FeatimpError, MemoryError) as error:
            notes = (*notes, f"The features could not be laid out: {error}.")
        else:
            return Description(
                variables,
                features,
                trace.network,
                trace.source,
                (*notes, *warnings),
                trace.cannot_run,
                trace.doubts,
                has_preprocessing=trace.has_preprocessing,
            )
    found = describe_by_weights(variables, sources.reader, trace.hints or Hints())
    return replace(found, notes=(*notes, *found.notes), cannot_run=trace.cannot_run or found.cannot_run)


def _missing_vocabularies(network: Network | None) -> tuple[str, ...]:
    if network is None:
        return ()
    lookups = [i for i, op in network.opaque.items() if op.name == MISSING_VOCABULARY]
    upstream = set(network.upstream(lookups))
    names = ", ".join(name for name, i in network.inputs.items() if i in upstream)
    note = (
        f"The files hold no vocabulary for {names}, so the rows are unlabelled. A mapping file can supply it."
    )
    return (note,) if lookups else ()


def _cannot_run(network: Network | None) -> str | None:
    if missing := _missing_vocabularies(network):
        return missing[0]
    unknown = (op for op in network.opaque.values() if op.framework == "keras") if network else ()
    if name := next((op.name for op in unknown if not op.recipe), None):
        return f"The model uses {name} in a way that cannot be rebuilt from its files. {record_hint('keras')}"
    return None
