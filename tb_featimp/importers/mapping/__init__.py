"""The mapping file, in which a user says what the checkpoint cannot: names, rows, vocabularies, layers."""

from tb_featimp.errors import UsageError
from tb_featimp.importers.mapping.assumed import amend_assumed
from tb_featimp.importers.mapping.reading import read_mapping
from tb_featimp.importers.mapping.schema import FeatureMapping
from tb_featimp.importers.mapping.starter import starter
from tb_featimp.importers.mapping.traced import amend_traced
from tb_featimp.importers.mapping.untraced import describe_untraced
from tb_featimp.network.description import Description

__all__ = ["FeatureMapping", "apply_mapping", "read_mapping", "starter"]


def apply_mapping(mapping: FeatureMapping, description: Description) -> Description:
    """Raises `UsageError` where the mapping does not fit the model."""
    if description.assumed and not mapping.layers:
        return amend_assumed(mapping, description, description.assumed)
    if mapping.activation:
        raise UsageError("An `activation` at the top confirms inferred layers, and this model has none.")
    if description.network and not mapping.layers:
        return amend_traced(mapping, description, description.network)
    return describe_untraced(mapping, description)
