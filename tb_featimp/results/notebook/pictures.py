"""Says what each kind of result shows of itself."""

from collections.abc import Iterable
from functools import singledispatch

from tb_featimp.results.categories import FeatureDetail
from tb_featimp.results.comparison import Comparison
from tb_featimp.results.effects import EffectCurve, Interactions
from tb_featimp.results.explanation import Explanation
from tb_featimp.results.importance import Finding
from tb_featimp.results.measurement import Measurement
from tb_featimp.results.notebook.markup import Markup, band_chart, bars, heading, joined, sentences, table
from tb_featimp.results.prediction import Predictions, RowSource
from tb_featimp.results.report import FeatureReport, GroupReport, ModelReport, Report

_ROWS_WITH_REASONS = 5


@singledispatch
def html_of(result: object) -> Markup:
    raise NotImplementedError  # A notebook then shows the plain text.


@html_of.register
def _report(report: Report) -> Markup:
    logged = (joined(heading(f"Logged in {run}"), html_of(each)) for run, each in report.logged.items())
    problems = sentences(f"{problem.path}: {problem.message}" for problem in report.problems)
    return joined(
        *map(html_of, report.models),
        *logged,
        problems,
        sentences(["No model was read."] * (not report.models)),
    )


@html_of.register
def _model(model: ModelReport) -> Markup:
    """Ranks tied features as their group, since each alone overstates its effect."""
    grouped = {name for group in model.groups for name in group.members}
    both: list[FeatureReport | GroupReport] = [
        *model.groups,
        *(f for f in model.features if f.name not in grouped),
    ]
    entries = sorted(both, key=lambda entry: -abs(entry.importance or 0))
    ways: dict[str, str | None] = {f.name: f.direction for f in model.features}
    ways |= {g.name: ", ".join(f"{n} {ways[n]}" for n in g.members if ways[n]) for g in model.groups}
    return joined(
        heading(f"{model.checkpoint}: {model.method.title.lower()}, with {model.trust} trust"),
        table(
            {
                "feature": [entry.name for entry in entries],
                "importance": bars([entry.importance for entry in entries]),
                "direction": [ways[entry.name] for entry in entries],
                "trust": [entry.trust for entry in entries],
            }
        ),
        _remarks(model.findings, model.notes),
        *([_measured(model.measurement)] if model.measurement else []),
    )


@html_of.register
def _measurement(measurement: Measurement) -> Markup:
    return joined(_measured(measurement), _remarks(measurement.findings, ()))


def _measured(measurement: Measurement) -> Markup:
    features, advice = (*measurement.features, *measurement.groups), measurement.advice
    return joined(
        heading(f"Measured by shuffling each feature in {measurement.rows:,} rows"),
        table(
            {
                "feature": [f.name for f in features],
                "output shift": bars([f.output_shift for f in features]),
                "loss increase": bars([f.loss_increase for f in features]),
                "direction": [f.direction for f in features],
                "verdict": [f.verdict.replace("_", " ") for f in features],
                "correlated with": [", ".join(f.correlated_with) for f in features],
            }
        ),
        sentences([*([advice.message] if advice else []), *measurement.notes]),
    )


@html_of.register
def _feature(detail: FeatureDetail) -> Markup:
    pieces = list(map(html_of, detail.effects[-1:]))
    for part in detail.parts:
        rows = part.page.categories
        pieces += [
            heading(f"Categories of {detail.name} ({part.kind})"),
            table(
                {
                    "category": [f"row {c.row}" if c.label is None else c.label for c in rows],
                    "effect": bars([c.effect for c in rows]),
                    "frequency": [c.frequency for c in rows],
                    "state": [c.state for c in rows],
                }
            ),
            sentences(part.page.notes),
        ]
    return joined(*pieces)


@html_of.register
def _curve(curve: EffectCurve) -> Markup:
    rows = zip(curve.values, curve.effects, curve.low, curve.high, strict=True)
    points = [
        (float(x), y, low, high) for x, y, low, high in rows if not (y is None or low is None or high is None)
    ]
    title = f"How {curve.feature} moves {curve.output_names[curve.output]}, and how that varies among rows"
    return joined(heading(title), *([band_chart(points)] if points else []), _source(curve.source))


@html_of.register
def _interactions(found: Interactions) -> Markup:
    pairs = found.pairs
    return joined(
        heading(found.summary),
        table(
            {
                "pair": [" × ".join(pair.features) for pair in pairs],
                "strength": bars([pair.strength for pair in pairs]),
                "of the variance": [f"{pair.share:.1%}" for pair in pairs],
            }
        ),
        _source(found.source),
    )


@html_of.register
def _explanation(found: Explanation) -> Markup:
    rows, first = [row for row in found.rows if row.contributions], found.rows[:_ROWS_WITH_REASONS]
    sizes = [sum(abs(row.contributions[name]) for row in rows) / max(len(rows), 1) for name in found.features]
    return joined(
        heading(f"Contributions to the raw output in {len(rows):,} rows"),
        table({"feature": found.features, "mean size": bars(sizes)}),
        table(
            {
                "row": range(len(first)),
                "of": [row.output_name for row in first],
                "probability": [row.probability for row in first],
                "raw output": [row.output for row in first],
                "reasons": ["; ".join(row.reasons) for row in first],
            }
        ),
        _source(found.source),
    )


@html_of.register
def _predictions(found: Predictions) -> Markup:
    shown = [
        ", ".join(f"{v:.3g}" for v in row if v is not None) if isinstance(row, tuple) else row
        for row in found.outputs
    ]
    link = [f"These are logits; a {found.link} turns them into probabilities."] * bool(found.link)
    return joined(table({"row": range(len(shown)), "raw output": shown}), sentences([*link, *found.notes]))


@html_of.register
def _comparison(found: Comparison) -> Markup:
    changes = found.features
    return joined(
        heading(f"From {found.before.name} to {found.after.name}"),
        table(
            {
                "feature": [c.name for c in changes],
                "before": [c.before for c in changes],
                "after": [c.after for c in changes],
                "change": bars([c.change for c in changes]),
                "outcome": [c.outcome.replace("_", " ") + ", flipped" * c.flipped for c in changes],
            }
        ),
        sentences(found.failures),
        _remarks(found.new_findings, found.notes),
    )


def _remarks(findings: Iterable[Finding], notes: Iterable[str]) -> Markup:
    return sentences([*(f"{each.severity.capitalize()}: {each.message}" for each in findings), *notes])


def _source(source: RowSource) -> Markup:
    simulated = [f"The rows are simulated from the checkpoint. Trust: {source.trust}."]
    return sentences([*simulated * (source.origin == "simulated"), *source.notes])
