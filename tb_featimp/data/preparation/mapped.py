"""How a mapping file and the preprocessors beside a model go together."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.preparation import NearbyFiles, UserRows, prepare
from tb_featimp.data.preparation.expected import Expected, ExpectedSize
from tb_featimp.errors import UsageError
from tb_featimp.importers.describe import MAPPING_REFUSED
from tb_featimp.importers.mapping import FeatureMapping, apply_mapping
from tb_featimp.importers.mapping.schema import MappingEntry
from tb_featimp.importers.preprocessors.columns import STANDARDISED, Spread, bounds
from tb_featimp.network.description import Description, Doubt
from tb_featimp.phrases import listed

_MOST_SET = 1.6  # The mean squares of one column's dummies add up to 1, give or take the noise of gradients.
_LEAST_SET = 0.55  # Further below 1 than that noise explains, so a category is missing.


def prepare_mapped(
    describe: Callable[..., Description],
    mapping: FeatureMapping | None,
    reader: Reader,
    beside: NearbyFiles,
    rows: UserRows | None,
) -> Description:
    """Returns the description under both. `describe` takes a `mapping`, or none.

    A mapping of the model's own columns says all there is to say, so only a preprocessor that the user names
    goes with it. One that fits only the features which the files beside the model give applies to those.
    """
    description = describe(mapping=mapping)
    if not mapping or not mapping.features:
        return prepare(description, reader, beside, rows)
    if (description.cannot_run or "").startswith(MAPPING_REFUSED):
        with suppress(UsageError):  # The refusal stands.
            if (beside.saved or beside.stated) and (
                prepared := prepare(describe(), reader, beside, rows)
            ).aliases:
                return apply_mapping(mapping, prepared)
        return description
    if all(entry == MappingEntry(entry.name, entry.name) for entry in mapping.features):
        # An unchanged starter file asks only that the names stay, which a scaler of an array leaves alone.
        nameless = [s for s in beside.saved if (p := s.preparation) and p.keeps_columns and not p.is_named]
        return prepare(description, reader, replace(beside, saved=nameless), rows)
    claims = [e for e in mapping.features if e.mean is not None or (e.is_categorical and not e.table)]
    if (
        claims
        and description.aliases
        and (doubts := _contradictions(claims, description, Expected(describe(), reader)))
    ):
        facts = replace(description.row_facts, notes=tuple(doubt.reason for doubt in doubts))
        description = replace(description, doubts=(*description.doubts, *doubts), row_facts=facts)
    widths = {len(description.aliases), len(description.features)}
    passed_over = [s.title for s in beside.saved if s.preparation and len(s.preparation.columns) in widths]
    if passed_over and not beside.stated:
        titles = listed(passed_over, str, 4)
        note = f"{titles} is not applied with a mapping file, unless --preprocessor names it."
        description = replace(description, notes=(*description.notes, note))
    return prepare(description, reader, NearbyFiles(stated=beside.stated), rows)


def _contradictions(entries: list[MappingEntry], mapped: Description, expected: Expected) -> list[Doubt]:
    """Holds what the mapping says of dummies and of scaling against the optimizer's state."""
    if not (network := expected.description.network):
        return []
    nodes: dict[str, list[int]] = defaultdict(list)
    for column, name in mapped.aliases.items():
        nodes[name] += [network.inputs[column]] if network.inputs.get(column) in expected.sizes else []
    spreads: dict[int, Spread] = {}
    reasons: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        own = dict.fromkeys(nodes[entry.name], STANDARDISED if entry.mean is not None else bounds(0, 1))
        spreads |= own
        if reason := _of_dummies(entry, [expected.sizes[node] for node in own]):
            reasons[reason].append(entry.name)
    if not reasons and (instead := expected.contradiction(spreads)):
        reasons[f"the model {instead}. Check each `mean` and `variance`"] = [
            e.name for e in entries if nodes[e.name]
        ]
    return [
        Doubt("low", f"The checkpoint contradicts the mapping file about {listed(names, str, 4)}: {reason}.")
        for reason, names in reasons.items()
    ]


def _of_dummies(entry: MappingEntry, sizes: list[ExpectedSize]) -> str | None:
    if not entry.is_categorical or entry.mean is not None or all(size.is_rough for size in sizes):
        return None
    total = sum(size.value**2 for size in sizes)
    if total > _MOST_SET or all(size.is_standardised for size in sizes):
        return "the dummies were scaled in training. Give each column's `mean` and `variance`"
    if total < _LEAST_SET and len(sizes) > 1 and entry.drop_first is not True:
        return "many rows had none of the categories. List the dropped one first, with `drop_first: true`"
    return None
