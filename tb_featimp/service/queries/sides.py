"""One checkpoint's ranking, estimated or measured, as a side of a comparison."""

from tb_featimp.data.association import clusters
from tb_featimp.diagnostics.comparison.changes import Ranked
from tb_featimp.phrases import listed
from tb_featimp.results.comparison import ComparedSide
from tb_featimp.results.importance import Finding, Method, Ranking, Score, Trust
from tb_featimp.results.measurement import Measurement
from tb_featimp.service.entries import Entry
from tb_featimp.service.model import Model
from tb_featimp.service.queries.importance import findings, rankings, step_notes, with_measured
from tb_featimp.service.queries.measurements import measure

MEASURED = Method(
    "measured_on_data",
    "Output shift on data",
    "How far the raw output moves (root mean square) when the feature is shuffled in real rows.",
    "It shows what the model uses, not what is useful; `tb-featimp measure` tells that.",
)


def estimated_side(model: Model, method: str | None, step: int | None, is_one_model: bool) -> Ranked:
    """Returns the ranking by the method or, where the model does not offer that, by its own default."""
    chosen, entry = model.method(method if method in model.methods else None), model.entry(step)
    scored = rankings(model, chosen.name)
    unscored = (
        Score(f.name, None, None, None, "its files are gone", "low") for f in model.description.features
    )
    ranking = scored[entry].ranking if entry in scored else Ranking(chosen.name, tuple(unscored), "low")
    notes = step_notes(model, chosen.name, scored)[entry]
    side = _side(model, entry, is_one_model, ranking.stand_in or chosen, ranking.trust, notes)
    return Ranked(side, ranking.scores + ranking.groups, ranking.outputs, _findings_at(model, entry))


def measured_side(model: Model, step: int | None, is_one_model: bool) -> Ranked:
    entry, found = model.entry(step), measure(model, step)
    side, own = _side(model, entry, is_one_model, MEASURED, "high", found.notes), _findings_at(model, entry)
    return Ranked(side, measured_scores(found), (), None if own is None else with_measured(own, found))


def measured_scores(found: Measurement) -> list[Score]:
    """Returns each feature's output shift, and that of each set of correlated columns."""
    ties = clusters((feature.name, *feature.correlated_with) for feature in found.features)
    named = [(feature.name, (), feature) for feature in found.features]
    groups = [
        (listed(tie, str, limit=4), tie, g) for g in found.groups if (tie := tuple(sorted(g.columns))) in ties
    ]
    basis = f"measured on {found.rows:,} rows"
    return [
        Score(
            name,
            each.output_shift,
            None,
            each.output_shift_error,
            basis,
            "high",
            members=members,
            direction=each.direction,
        )
        for name, members, each in [*named, *groups]
    ]


def _side(
    model: Model, entry: Entry, is_one_model: bool, method: Method, trust: Trust, notes: tuple[str, ...]
) -> ComparedSide:
    step, unit, name = entry.step if model.numbered else None, model.timeline.unit, model.title
    if step is not None:
        name = f"{unit} {step:,}" if is_one_model else f"{name} at {unit} {step:,}"
    return ComparedSide(name, entry.path or None, step, unit, method, trust, notes)


def _findings_at(model: Model, entry: Entry) -> tuple[Finding, ...] | None:
    return findings(model) if entry == model.newest else None
