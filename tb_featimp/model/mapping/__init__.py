"""The mapping file, in which a user says what the checkpoint cannot: names, rows, vocabularies, layers."""

from tb_featimp.model.description import Description
from tb_featimp.model.mapping.reading import read_mapping
from tb_featimp.model.mapping.schema import FeatureMapping
from tb_featimp.model.mapping.starter import starter
from tb_featimp.model.mapping.traced import amend_traced
from tb_featimp.model.mapping.untraced import describe_untraced

__all__ = ["FeatureMapping", "apply_mapping", "read_mapping", "starter"]


def apply_mapping(mapping: FeatureMapping, description: Description) -> Description:
    """Raises `UsageError` where the mapping does not fit the model."""
    if description.network and not mapping.layers:
        return amend_traced(mapping, description, description.network)
    return describe_untraced(mapping, description)
