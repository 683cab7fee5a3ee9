"""`tb-featimp measure`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from tb_featimp.cli.commands import ask_one_model
from tb_featimp.cli.nesting import nested
from tb_featimp.cli.terminal import TableCell, print_csv, print_json, print_table, say, warn
from tb_featimp.data.association import clusters
from tb_featimp.results.measurement import MeasuredFeature, Measurement
from tb_featimp.service.queries.measurements import measure

_TITLES = {
    "name": "feature",
    "output_shift": "output shift",
    "output_shift_error": "±",
    "loss_increase": "loss increase",
    "loss_increase_error": "±",
    "noise_floor": "noise floor",
    "train_loss_increase": "on training rows",
    "verdict": "verdict",
    "correlated_with": "correlated with",
    "columns": "members",
    "harm_bound": "harm at most",
    "rows_needed": "rows needed",
    "advice": "advice",
    "conditional_given": "given",
    "conditional_output_shift": "output shift",
    "conditional_output_shift_error": "±",
    "conditional_loss_increase": "loss increase",
    "conditional_loss_increase_error": "±",
    "conditional_verdict": "verdict",
    "direction": "direction",
}
"""By the CSV's column, in its order."""
_CONDITIONAL = [key for key in _TITLES if key.startswith("conditional_")]
_PLAIN = [key for key in _TITLES if key not in ("name", "correlated_with", *_CONDITIONAL)]


def run(flags: argparse.Namespace) -> bool:
    measurement = ask_one_model(flags, measure, flags.step)
    if flags.format == "json":
        print_json(measurement)
    elif flags.format == "csv":
        rows = (_row(measurement, feature) for feature in measurement.features + measurement.groups)
        print_csv(list(_TITLES), [list(row.values()) for row in rows])
        findings = (f"{f.severity.capitalize()}: {f.message} {f.evidence}" for f in measurement.findings)
        for line in (*_summary(measurement), *findings, *_remarks(measurement)):
            warn(line)
    else:
        say(measurement.checkpoint or "", "bold")
        print_measurement(measurement)
    return True


def print_measurement(measurement: Measurement) -> None:
    for line in _summary(measurement):
        say(line)
    for finding in measurement.findings:
        say(f"{finding.severity.capitalize()}: {finding.message}", "red")
        say(f"  {finding.evidence}", "dim")
    ranked, other_groups = _with_ties(measurement)
    for title, features, keys in (
        ("feature", ranked, [key for key in _PLAIN if key != "columns"]),
        ("group", other_groups, _PLAIN),
        ("what it adds", [f for f in measurement.features if f.conditional], _CONDITIONAL),
    ):
        if rows := [_row(measurement, feature) for feature in features]:
            shown = [key for key in keys if any(row[key] not in (None, "") for row in rows)]
            shown = [key for key in shown if measurement.loss or any(r[key] != "unknown" for r in rows)]
            say()
            print_table(
                [title, *(_TITLES[key] for key in shown)],
                [[row[key] for key in ("name", *shown)] for row in rows],
            )
    say()
    for line in _remarks(measurement):
        say(line)


def _with_ties(measurement: Measurement) -> tuple[list[MeasuredFeature], list[MeasuredFeature]]:
    """Returns the ranking with tied features under their group, and the groups that are not in it."""
    ties = clusters((feature.name, *feature.correlated_with) for feature in measurement.features)
    by_name = {feature.name: feature for feature in measurement.features}
    by_members = {tuple(sorted(g.columns)): g for g in measurement.groups if g.name not in by_name}
    tied = {by_members[tie].name: by_members[tie] for tie in ties if tie in by_members}
    by_name |= tied
    sizes = {n: (f.loss_increase if measurement.loss else f.output_shift) or 0 for n, f in by_name.items()}
    order = nested(sizes, {name: group.columns for name, group in tied.items()})
    ranked = [replace(by_name[name], name=label) for _, name, label in order]
    return ranked, [group for group in measurement.groups if group.name not in tied]


def _summary(measurement: Measurement) -> Iterator[str]:
    yield f"Measured on {measurement.rows:,} rows, with {measurement.repeats} shuffles per feature."
    if measurement.baseline_loss is not None:
        task = f"Task: {measurement.task}. " if measurement.task else ""
        metrics = "".join(f"; {name} {value:.3f}" for name, value in measurement.metrics.items())
        yield f"{task}{measurement.loss} before shuffling: {measurement.baseline_loss:.4g}{metrics}."
    if measurement.tolerance and measurement.tolerated_harm is not None:
        yield (
            f"A loss increase under {measurement.tolerated_harm:.2g} counts as harmless "
            f"(--tolerance {measurement.tolerance:g})."
        )


def _remarks(measurement: Measurement) -> Iterator[str]:
    if measurement.advice:
        yield measurement.advice.message
    yield from (f"Note: {note}" for note in measurement.notes)


def _row(measurement: Measurement, feature: MeasuredFeature) -> dict[str, TableCell]:
    dropped = measurement.advice.features if measurement.advice else ()
    conditional = vars(feature.conditional) if feature.conditional else {}
    values = {
        **vars(feature),
        **{f"conditional_{key}": value for key, value in conditional.items()},
        "advice": "drop" * all(name in dropped for name in feature.columns or [feature.name.lstrip()]),
    }
    cells = (values.get(key) for key in _TITLES)
    return {k: ", ".join(c) if isinstance(c, tuple) else c for k, c in zip(_TITLES, cells, strict=True)}
