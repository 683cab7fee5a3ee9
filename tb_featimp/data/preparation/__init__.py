"""Puts the preprocessors that lie beside a model before its network, as far as the user's rows need them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tb_featimp.checkpoints.reader import Reader
from tb_featimp.data.binding.columns import input_at, label_columns, name_columns
from tb_featimp.data.preparation.cells import Cells
from tb_featimp.data.preparation.choice import Choice, NearbyFiles, choose
from tb_featimp.data.preparation.expected import Expected
from tb_featimp.data.preparation.forms import AdaptedPlacement, PlacementMatcher
from tb_featimp.data.preparation.hints import naming_hint
from tb_featimp.data.preparation.labels import are_unscaled, label_scaler
from tb_featimp.data.preparation.scale_check import misscaling
from tb_featimp.data.tables import Table
from tb_featimp.errors import FeatimpError, UnreadableError
from tb_featimp.importers.preprocessors.columns import Preparation
from tb_featimp.importers.preprocessors.dummies import group_dummies
from tb_featimp.importers.preprocessors.splice import Placement, with_columns, with_preprocessing
from tb_featimp.network.description import Description, Doubt, RowFacts
from tb_featimp.phrases import listed
from tb_featimp.results.measurement import RowForm

__all__ = ["NearbyFiles", "UserRows", "prepare"]


@dataclass(frozen=True)
class UserRows:
    table: Table
    label: str | None = None
    form: RowForm | None = None
    """As the user states it. By default it is told from the values."""


def prepare(
    description: Description, reader: Reader, beside: NearbyFiles, rows: UserRows | None = None
) -> Description:
    """Returns the description with the preprocessing that fits it, named and checked by the rows if given."""
    if description.network is None:
        return description
    expected, choice = _chosen(description, reader, beside, rows)
    description = expected.description
    prepared = replace(description, notes=(*description.notes, *choice.notes))
    try:
        prepared = _applied(prepared, choice, expected, rows)
    except UnreadableError as error:
        note = f"{listed([s.title for s in choice.used], str)} could not be applied, because {error}."
        prepared, choice = replace(prepared, notes=(*prepared.notes, note)), Choice()
    if beside.stated and not any(file in choice.used for file in beside.stated):
        refusal = (
            f"{beside.stated[0].path} was not applied, because nothing in it alone fits this model's inputs."
        )
        prepared = replace(
            prepared, notes=(refusal, *prepared.notes), cannot_run=prepared.cannot_run or refusal
        )
    if rows:
        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            prepared = name_columns(prepared, rows.table, rows.label)
            prepared = _warned(prepared, misscaling(prepared, expected, rows.table, rows.label))
    prepared = _with_label_scaler(prepared, beside, rows)
    return replace(prepared, notes=(*prepared.notes, *naming_hint(prepared, beside.saved)))


def _warned(description: Description, warning: str | None) -> Description:
    """Returns the description with a warning about the rows' scale, if there is one, which stops verdicts."""
    facts = description.row_facts
    warned = replace(facts, notes=(warning, *facts.notes), are_misscaled=True) if warning else facts
    return replace(description, row_facts=warned)


def _with_label_scaler(description: Description, beside: NearbyFiles, rows: UserRows | None) -> Description:
    if not (found := label_scaler(beside, rows.label if rows else None)):
        return description
    file, scaler = found
    note = f"{file.title} is taken for the label's scaler, so outputs and scores are in its scaled units."
    facts = replace(description.row_facts, notes=(*description.row_facts.notes, note))
    description = replace(description, notes=(*description.notes, note), row_facts=facts)
    with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
        for label in label_columns(rows.table, rows.label) if rows else ():
            if rows and are_unscaled(scaler, Cells(rows.table, ()), label):
                warning = (
                    f"{label} has not been through {file.title}, so no verdicts are given. Scale it first."
                )
                return _warned(description, warning)
    return description


def _chosen(
    description: Description, reader: Reader, beside: NearbyFiles, rows: UserRows | None
) -> tuple[Expected, Choice]:
    """Makes the choice. A named input of many numbers is split only if a file describes it."""
    network, saved = description.network, (*beside.stated, *beside.saved)
    assert network
    if not saved or description.has_preprocessing:
        return Expected(description, reader), Choice()
    widths = {len(each.preparation.columns if each.preparation else each.names or ()) for each in saved}
    vectors = [
        i
        for name, i in network.inputs.items()
        if network.nodes[i].is_vector
        and network.nodes[i].dtype == "float"
        and network.nodes[i].width in widths - {1}
        if not (rows and name in rows.table.columns)
    ]
    while True:
        expected = Expected(with_columns(description, vectors) if vectors else description, reader)
        choice, split = choose(beside, expected), expected.description.network
        assert split
        filled = {input_at(split, placement.nodes[0]).matrix for placement in choice.placements}
        if all(input_at(network, i).name in filled for i in vectors):
            return expected, choice
        vectors = [i for i in vectors if input_at(network, i).name in filled]


def _applied(
    description: Description, choice: Choice, expected: Expected, rows: UserRows | None
) -> Description:
    if not choice.placements:
        return description
    forms = [AdaptedPlacement(_grouped(placement, expected)) for placement in choice.placements]
    if rows:
        with suppress(FeatimpError):  # The views that run the model report what is wrong with the data.
            forms = _forms(choice.placements, expected, rows)
    titles = listed(list(dict.fromkeys(_shown(file.title, choice) for file in choice.used)), str)
    columns = [column for form in forms for column in form.placement.preparation.columns]
    what = "Columns and preprocessing" if any(c.steps or c.categories for c in columns) else "Columns"
    spliced = with_preprocessing(description, [form.placement for form in forms])
    notes = tuple(dict.fromkeys(_form_note(form, titles) for form in forms if form.name))
    unknown = [spliced.cannot_run] if spliced.cannot_run and not description.cannot_run else []
    return replace(
        spliced,
        source=f"{description.source} {what} from {titles}.",
        notes=(*spliced.notes, *unknown),
        doubts=(*spliced.doubts, *(Doubt("low", sentence) for sentence in choice.contradictions)),
        row_facts=RowFacts(
            (*description.row_facts.notes, *choice.contradictions, *notes),
            {k: v for f in forms for k, v in f.groups.items()},
        ),
    )


def _shown(title: str, choice: Choice) -> str:
    """Names a dict of many encoders once."""
    path = title.partition("#")[0]
    return path if sum(file.path == path for file in choice.used) > 1 else title


def _grouped(placement: Placement, expected: Expected, raw_names: Sequence[str] = ()) -> Placement:
    preparation = placement.preparation
    unscaled = (
        (place, expected.share_of_ones(node))
        for place, (node, column) in enumerate(zip(placement.nodes, preparation.columns, strict=True))
        if "_" in (column.name or "") and (column.share is not None or not column.is_scaled)
    )
    columns = group_dummies(
        preparation.columns, {at: p for at, p in unscaled if p is not None}, set(raw_names)
    )
    renamed = {old.source: new.source for old, new in zip(preparation.columns, columns, strict=True)}
    sources = dict.fromkeys(renamed.get(source, source) for source in preparation.sources)
    return replace(
        placement, preparation=Preparation(tuple(s for s in sources if s is not None), tuple(columns))
    )


def _forms(placements: Sequence[Placement], expected: Expected, rows: UserRows) -> list[AdaptedPlacement]:
    network = expected.description.network
    assert network
    cells = Cells(rows.table, label_columns(rows.table, rows.label))
    grouped = [_grouped(placement, expected, cells.columns) for placement in placements]
    forms = []
    for placement in grouped:
        others = [name for name, i in network.inputs.items() if i not in placement.nodes]
        others += [str(s) for other in grouped if other is not placement for s in other.preparation.sources]
        taken = set(map(cells.find, others))
        own_names = [input_at(network, node).name for node in placement.nodes]
        spare = [column for column in cells.columns if column not in taken]
        forms.append(PlacementMatcher(placement, cells, spare, own_names).form(rows.form))
    return forms


def _form_note(form: AdaptedPlacement, titles: str) -> str:
    reason = f", since {form.reason}" if form.reason else ""
    outcome, other = (f"go through {titles}", "prepared") if form.name == "raw" else ("go straight in", "raw")
    taken = f"The rows are taken as {form.name}{reason}, and {outcome}."
    return f"{taken} If they are {other}, add --rows {other}."
