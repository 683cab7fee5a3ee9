"""Describes a model whose files record no network: by an inferred one, or else by what is still known."""

from collections.abc import Mapping
from dataclasses import replace

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.errors import UnreadableError
from tb_featimp.importers.advice import STARTER_HINT, record_hint
from tb_featimp.importers.inferred.graphless import features_without_graph
from tb_featimp.importers.inferred.hints import Hints
from tb_featimp.importers.inferred.links import NoChainError
from tb_featimp.importers.inferred.stack import stack_network
from tb_featimp.importers.inferred.structure import infer_structure
from tb_featimp.network.description import Assumed, Description, Doubt, Variable
from tb_featimp.network.layout import derive_features

UNCONFIRMED = (
    "This model's structure is only assumed, which is good for a ranking and not for predictions. "
    "To confirm it, give labelled rows, or state its `activation` in a mapping file."
)
_UNWIRED = (
    "This model's structure is only assumed, down to the order of its inputs, so it makes no predictions. "
    "To confirm it, state each feature's `rows` and the `activation` in a mapping file."
)
_UNPLACED = (
    "The layers form a chain, but nothing tells which rows of the first kernel each table feeds. "
    "The state of Adam, saved with the model, usually does."
)


def describe_by_weights(variables: Mapping[str, Variable], reader: Reader, hints: Hints) -> Description:
    features, source, missing = features_without_graph(variables, hints)
    hint = record_hint(hints.framework)
    unjoined = f"The files do not record how this model's weights are joined, so it cannot be run. {hint}"
    known = Description(variables, features, None, source, missing, unjoined)
    if not any(variable.role == "weight" for variable in variables.values()):
        return known
    try:
        found = infer_structure(variables, reader, hints)
        network = None if found.tables is None else stack_network(found.layers, variables, found.tables)
    except (NoChainError, UnreadableError) as error:
        reason = f"No structure is assumed for this model: {str(error).rstrip('.')}. {hint}"
        return replace(known, notes=(*missing, reason))
    refusal = _UNWIRED if found.assumed_wiring else UNCONFIRMED
    assumed = Assumed(
        tuple(found.layers), found.open_activation, f"{refusal} {hint}", bool(found.assumed_wiring)
    )
    doubts = [Doubt(found.trust, f"The scores assume {_joined(found.assumed)}.")]
    if found.assumed_wiring:
        doubts.append(Doubt("low", f"They also assume that {found.assumed_wiring}. If not, they are wrong."))
    if network is None:
        return replace(known, notes=(*missing, f"{_UNPLACED} {hint}"), assumed=assumed, doubts=tuple(doubts))
    features, warnings = derive_features(network, {key: v.shape for key, v in variables.items()})
    source = f"No graph is recorded. Inferred from the weights: {_joined(found.inferred)}."
    note = f"The layers' activations are not certain. {STARTER_HINT}"
    return Description(
        variables, features, network, source, (*warnings, f"{note} {hint}"), None, tuple(doubts), assumed
    )


def _joined(phrases: list[str]) -> str:
    return "; ".join(phrases[:-1]) + "; and " + phrases[-1] if len(phrases) > 1 else phrases[0]
