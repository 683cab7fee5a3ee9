"""What a model's features are, whatever they are called, so that history outlives renaming and regrouping."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tb_featimp.attribution import methods
from tb_featimp.network import ops
from tb_featimp.network.description import Description, Feature, Part, RowFacts, Slot, Variable
from tb_featimp.network.graph import Output
from tb_featimp.results.report import StepUnit
from tb_featimp.runtime.backends import runnable
from tb_featimp.service.indexing.topics import Outline, VariableOutline
from tb_featimp.store.keys import digest
from tb_featimp.summaries.ours import LoggedPart

Layout: TypeAlias = Sequence[tuple[str, Sequence[LoggedPart]]]
"""Each feature's name and parts."""

_FOR_DISPLAY = (
    (Description, "source"),
    (Description, "notes"),
    (Description, "cannot_run"),
    (Description, "assumed"),
    (Description, "aliases"),
    (RowFacts, "notes"),
    (Variable, "explanation"),
    (Feature, "name"),
    (Feature, "sources"),
    (Part, "labels"),
    (Output, "classes"),
    (Output, "fits_as_logits"),
    (ops.Input, "name"),
    (ops.Input, "matrix"),
)


@dataclass(frozen=True)
class Described:
    """A description with its digests, which are taken from the whole object so that they can miss nothing."""

    description: Description
    setting: str
    """Stands for all that goes into a figure besides checkpoints and rows. Names are no part of it."""
    wording: str
    """Stands for the names and sentences, which matter to a result that is put into words."""

    @classmethod
    def of(cls, description: Description) -> "Described":
        shown: list[object] = [
            description,
            description.row_facts,
            *description.variables.values(),
            *description.features,
        ]
        shown += [part for feature in description.features for part in feature.parts]
        if network := description.network:
            shown += [*(node.op for node in network.nodes), *network.outputs]
        wording = [getattr(each, name) for each in shown for kind, name in _FOR_DISPLAY if type(each) is kind]
        can_run = runnable(network) if network else None
        setting = digest(description, can_run, methods.VERSION, without=_FOR_DISPLAY)
        return cls(description, setting, digest(wording))


def layout_of(description: Description) -> tuple[tuple[str, tuple[LoggedPart, ...]], ...]:
    return tuple(
        (f.name, tuple(LoggedPart(p.kind, p.kernel, p.rows, p.table, p.categories, p.axis) for p in f.parts))
        for f in description.features
    )


def outline_of(description: Description, unit: StepUnit | None, counts_saves: bool) -> Outline:
    variables = {
        key: VariableOutline(
            v.shape,
            v.dtype,
            v.role,
            v.explanation,
            v.slot.weight if v.slot else None,
            v.counts_updates,
            v.names,
        )
        for key, v in description.variables.items()
    }
    return Outline(layout_of(description), variables, description.source, unit, counts_saves)


def described_by(outline: Outline, *notes: str) -> Description:
    features = tuple(
        Feature(
            name, tuple(Part(p.kind, p.kernel, p.rows, p.table, p.categories, axis=p.axis) for p in parts)
        )
        for name, parts in outline.features
    )
    variables = {
        key: Variable(
            v.shape,
            v.dtype,
            v.role,
            v.explanation,
            Slot(v.slot_of, "other", None) if v.slot_of else None,
            v.counts_updates,
            v.names,
        )
        for key, v in outline.variables.items()
    }
    return Description(variables, features, None, outline.source, notes)


def match(now: Layout, then: Layout) -> list[int | None]:
    """Returns for each of today's features the position of the earlier one that had the same weights."""
    positions = {identity: i for i, identity in enumerate(_identities(then))}
    return [positions.get(identity) for identity in _identities(now)]


def _identities(layout: Layout) -> Iterable[Hashable]:
    """Yields each feature's tables and rows, with its name as well where those do not single it out."""
    weights = [
        frozenset(p.table if p.table and p.table != p.kernel else (p.kernel, p.rows, p.axis) for p in parts)
        for _, parts in layout
    ]
    owners = Counter(weights)
    return (
        own if own and owners[own] == 1 else (own, name)
        for own, (name, _) in zip(weights, layout, strict=True)
    )
