"""Finds the Keras config that belongs to a checkpoint, and traces it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.importers.keras.call import Call, UnsupportedError, Workshop
from tb_featimp.importers.keras.calls import trace_call
from tb_featimp.importers.keras.config import MALFORMED, leaves
from tb_featimp.importers.keras.inputs import declared_inputs, make_inputs, matrices_among
from tb_featimp.importers.keras.layer import Layer, layer_tree
from tb_featimp.importers.keras.places import Place, model_places
from tb_featimp.importers.keras.records import Record, logged_record, saved_record
from tb_featimp.importers.keras.training import loss_of, optimizer_of
from tb_featimp.importers.keras.wiring import Wiring
from tb_featimp.importers.trace import MISSING_VOCABULARY, Fact, Sources, Trace
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError, NetworkBuilder
from tb_featimp.network.graph import Network, Output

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
_PREMADE = ("LinearModel", "WideDeepModel")
_RIVALS_COMPARED = 8


def trace_keras(sources: Sources) -> Trace | None:
    places = model_places(sources.saved)
    if not places:
        return None
    record = saved_record(sources.reader)
    return _trace(sources, record, places[0]) if record else _trace_logged(sources, places)


def _trace_logged(sources: Sources, places: list[Place]) -> Trace | None:
    outcomes = _logged_outcomes(sources, places)
    failure = None
    for outcome in outcomes:
        if isinstance(outcome, Trace):
            rivals = (other for other in islice(outcomes, _RIVALS_COMPARED) if isinstance(other, Trace))
            if any(_outline(rival) != _outline(outcome) for rival in rivals):
                note = (
                    "The event files hold several different Keras configs that fit these weights. The one "
                    "from the nearest run is used; save the whole model as .keras to be sure."
                )
                return replace(outcome, notes=(*outcome.notes, note))
            return outcome
        failure = failure or outcome
    if failure:
        raise MismatchError(f"the Keras config in the event files is not of this model ({failure})")
    return None


def _logged_outcomes(sources: Sources, places: list[Place]) -> Iterator[Trace | UnreadableError]:
    seen = set()
    for text in sources.logged_configs():
        if text not in seen:
            seen.add(text)
            for place in places:
                try:
                    trace = _trace(sources, logged_record(text), place)
                except UnreadableError as error:
                    yield error
                else:
                    yield from [trace] if trace.network else []


def _trace(sources: Sources, record: Record, place: Place) -> Trace:
    source = f"Traced from the Keras config {record.where}."
    try:
        model = layer_tree(record.model, place)
        if not model.is_model and model.kind not in _PREMADE:
            note = f"{model.kind} is a subclassed model: its config does not say how its layers are joined."
            return Trace(None, source, (note,), optimizer=optimizer_of(record.training))
        network = _network(sources, record, model)
        if not record.is_certain:
            _check_identity(sources, model)
        trained = [
            key
            for layer in model.walk()
            for name, key in layer.variables.items()
            if layer.is_trainable and name not in _NOT_LEARNT
        ]
        optimizer = optimizer_of(record.training)
        return Trace(
            network, source, _notes(network), None, _facts(model), tuple(dict.fromkeys(trained)), optimizer
        )
    except UnsupportedError as error:
        raise UnreadableError(
            str(error) or "the Keras config uses something that is not supported"
        ) from error
    except MemoryError as error:
        raise LimitError("the Keras config declares sizes that do not fit in memory") from error
    except MALFORMED as error:
        raise UnreadableError("the Keras config is not in a form that Keras writes") from error


def _network(sources: Sources, record: Record, model: Layer) -> Network:
    is_keras3 = any(
        "batch_shape" in layer.settings or "DTypePolicy" in str(layer.settings.get("dtype"))
        for layer in model.walk()
    )
    declared = declared_inputs(model, sources.shapes, is_keras3)

    def build(matrices: Collection[str], assume_shapes: bool) -> Network:
        builder = NetworkBuilder(sources.shapes)
        shop = Workshop(builder, sources.reader, is_keras3, partial(trace_call, assume_shapes=assume_shapes))
        results = shop.run(Call(shop, model, [make_inputs(model, declared, matrices, builder)]))
        named = zip(_output_names(model, results, is_keras3), leaves(results), strict=True)
        return builder.finish(
            [
                Output(name, t.node, loss=loss_of(record.training, name, i))
                for i, (name, t) in enumerate(named)
            ]
        )

    # The kernels that follow an unknown layer check the assumption that it keeps its input's shape.
    try:
        assume_shapes, whole = True, build((), True)
    except MismatchError:
        assume_shapes, whole = False, build((), False)
    matrices = matrices_among(declared, whole)
    return build(matrices, assume_shapes) if matrices else whole


def _output_names(model: Layer, results: Any, is_keras3: bool) -> list[str]:
    if isinstance(results, dict) and len(results) == len(list(leaves(results))):
        return sorted(results)
    if "output_layers" in model.settings:
        names = [reference.layer for reference in leaves(Wiring(model, is_keras3).outputs)]
    else:
        names = [(model.members or [model])[-1].name] * len(list(leaves(results)))
    return [f"{name}_{names[:i].count(name)}" if name in names[:i] else name for i, name in enumerate(names)]


def _check_identity(sources: Sources, model: Layer) -> None:
    """A config of the right model accounts for every weight, under the names that the checkpoint records."""
    claimed = {key for layer in model.walk() for key in layer.variables.values()}
    for key in model.place.everything():
        info = sources.reader.tensors[key]
        if key not in claimed and info.shape and "float" in info.dtype:
            raise MismatchError(f"no layer of it has the variable {key}")
    for layer in model.walk():
        if layer.variables and "name" in layer.settings and not layer.place.may_be_called(layer.name):
            raise MismatchError(f"its layer {layer.name!r} has another name in the checkpoint")


def _outline(trace: Trace) -> list[object]:
    """What two configs must share to give the same results."""
    nodes = trace.network.nodes if trace.network else ()
    return [
        (type(n.op), None if isinstance(n.op, ops.Constant | ops.Opaque) else vars(n.op), n.inputs)
        for n in nodes
    ]


def _facts(model: Layer) -> dict[str, Fact]:
    facts = {}
    for layer in model.walk():
        # Keras prefixes some of the enclosing models' names, depending on how the layer was built.
        scopes = [outer.name for outer in layer.lineage()]
        for name, key in layer.variables.items():
            if not name.isdigit():
                names = tuple("/".join([*scopes[i:], name]) for i in reversed(range(len(scopes))))
                facts[key] = Fact("other" if name in _NOT_LEARNT else "weight", names=names)
    return facts


def _notes(network: Network) -> tuple[str, ...]:
    unknown = dict.fromkeys(op.name for op in network.opaque.values() if op.name != MISSING_VOCABULARY)
    if not unknown:
        return ()
    return (
        f"Not understood: {', '.join(unknown)}. Weights and statistics still show; for importance through "
        "the whole model, measure it on data or train with the FeatureImportance callback.",
    )
