"""Named inputs that hold several numbers, which a file or a mapping may take apart into columns."""

from collections.abc import Collection
from dataclasses import replace

from tb_featimp.importers.preprocessors.splice import with_columns
from tb_featimp.network.builder import MAX_MATRIX_COLUMNS
from tb_featimp.network.description import Description, Feature

_OF_NUMBERS = ("numeric", "bucketized")


def blocks_of(description: Description) -> dict[str, int]:
    """Returns how many numbers each such input holds. A list of ids or words is none."""
    network = description.network
    if network is None:
        return {}
    numeric = {f.name for f in description.features if all(p.kind in _OF_NUMBERS for p in f.parts)}
    nodes = {name: network.nodes[i] for name, i in network.inputs.items() if name in numeric}
    return {
        name: node.width
        for name, node in nodes.items()
        if node.is_vector and node.dtype != "string" and 1 < node.width <= MAX_MATRIX_COLUMNS
        if not getattr(node.op, "matrix", None)  # A variable of a series has its place already.
    }


def split_blocks(description: Description, names: Collection[str]) -> Description:
    """Returns the description with each of these inputs as a matrix of `name[0]`, `name[1]` and so on."""
    if not names or description.network is None:
        return description
    split = with_columns(description, [description.network.inputs[name] for name in names])
    before = {feature.name: feature for feature in description.features}
    return replace(split, features=tuple(_labelled(own, before.get(own.name)) for own in split.features))


def _labelled(feature: Feature, before: Feature | None) -> Feature:
    """Gives back the labels that a mapping or a preprocessor had supplied."""
    if before is None or len(before.parts) != len(feature.parts):
        return feature
    pairs = zip(feature.parts, before.parts, strict=True)
    return replace(feature, parts=tuple(replace(old, node=new.node) for new, old in pairs))
