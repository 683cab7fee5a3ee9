"""Applies a mapping to a model whose layers were inferred: what it states replaces what was assumed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tb_featimp.errors import UsageError
from tb_featimp.importers.advice import STARTER_HINT
from tb_featimp.importers.inferred.describe import UNCONFIRMED
from tb_featimp.importers.inferred.variants import with_activation
from tb_featimp.importers.mapping.chain import build_network, checked_activation
from tb_featimp.importers.mapping.encoding import Variables, with_labels
from tb_featimp.importers.mapping.schema import FeatureMapping
from tb_featimp.importers.mapping.traced import amend_traced
from tb_featimp.importers.mapping.untraced import SOURCE, describe_untraced, place_all
from tb_featimp.network import ops
from tb_featimp.network.description import Assumed, Description, Feature
from tb_featimp.network.layout import derive_features

_CONTRADICTED = (
    "Results may be wrong: the optimizer's state puts the tables at other rows than the mapping file does. "
    "`tb-featimp mapping`, run without that file, prints those rows."
)


def amend_assumed(mapping: FeatureMapping, description: Description, assumed: Assumed) -> Description:
    amended = _with_features(mapping, description, assumed) if mapping.features else description
    if mapping.activation is None:
        return amended
    if amended.network is None or (amended.assumed and amended.assumed.is_wiring_open):
        raise UsageError("With `activation`, list every feature with its `rows` of the first kernel.")
    op = checked_activation(mapping.activation, "At the top")
    if not isinstance(op, ops.Apply) or any(layer.slope in description.variables for layer in assumed.layers):
        raise UsageError("One `activation` does not describe this model. List its `layers`.")
    if op.function == "leaky_relu":
        op = replace(op, arguments=(Variables(description.variables).usual_slope,))
    return replace(
        amended,
        network=with_activation(amended.network, op),
        source=f"{amended.source} The mapping file confirms the layers, with {mapping.activation}.",
        notes=_without_hint(amended),
        doubts=(),
        assumed=None,
    )


def _with_features(mapping: FeatureMapping, description: Description, assumed: Assumed) -> Description:
    network, variables = description.network, Variables(description.variables)
    if network and any(entry.column for entry in mapping.features):
        return amend_traced(mapping, description, network)
    kernel = next(layer.kernel for layer in assumed.layers if layer.kernel)
    stated = FeatureMapping(mapping.features, mapping.kernel or kernel)
    if any(entry.table for entry in mapping.features):
        with suppress(UsageError):  # It may place only some of the features.
            network, _ = build_network(assumed.layers, place_all(stated, variables, description), variables)
            features = with_labels(derive_features(network, variables.shapes)[0], mapping.features)
            source = f"{SOURCE} The layers are inferred from the weights."
            notes = _without_hint(description)
            if (
                description.network
                and not assumed.is_wiring_open
                and _rows(features) != _rows(description.features)
            ):
                notes = (_CONTRADICTED, *notes)
            wired = replace(assumed, is_wiring_open=False, refusal=UNCONFIRMED)
            doubts = description.doubts[:1]  # The second, if any, is about the wiring.
            return Description(variables.all, features, network, source, notes, None, doubts, wired)
    if network and _agrees(mapping, description, variables):
        with suppress(UsageError):  # Without a network, more can be stated, and the errors speak of rows.
            return amend_traced(mapping, description, network)
    return describe_untraced(mapping, description)


def _agrees(mapping: FeatureMapping, description: Description, variables: Variables) -> bool:
    """Tells whether each table's stated rows are those that were inferred."""
    rows = _rows(description.features)
    stated = (entry for entry in mapping.features if entry.table and isinstance(entry.rows, tuple))
    return all(rows.get(variables.find(entry.table or "", "table")) == entry.rows for entry in stated)


def _rows(features: Sequence[Feature]) -> dict[str, tuple[int, int] | None]:
    return {part.table: part.rows for feature in features for part in feature.parts if part.table}


def _without_hint(description: Description) -> tuple[str, ...]:
    return tuple(note for note in description.notes if STARTER_HINT not in note)
