"""`tb-featimp report`."""

import argparse
import posixpath

from tb_featimp.cli.commands import open_workspace, warn_of
from tb_featimp.cli.nesting import nested
from tb_featimp.cli.progress import progress_bar
from tb_featimp.cli.terminal import TableCell, bar, print_csv, print_json, print_table, print_utf8, say, warn
from tb_featimp.results.measurement import MeasuredFeature, Measurement
from tb_featimp.results.report import FeatureReport, GroupReport, ModelReport, Report
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.report import build_report

_CSV_HEADER = (
    "model", "checkpoint", "rank", "feature", "method", "importance", "error", "share",
    "trust", "basis", "kind", "kernel_rows", "rows_seen", "parameters", "group", "group_importance",
    "direction", "measured_output_shift", "loss_increase", "verdict",
)  # fmt: skip


def run(flags: argparse.Namespace) -> bool:
    with open_workspace(flags) as workspace:
        with progress_bar(Goal.of(flags.method)) as progress:
            report = build_report(workspace, flags.method, progress.follow)
        if flags.format == "html":
            from tb_featimp.service.html_report import html_report

            print_utf8(html_report(workspace, report, posixpath.basename(flags.logdir.rstrip("/"))))
    if flags.format == "json":
        print_json(report)
    elif flags.format == "csv":
        print_csv(_CSV_HEADER, [row for model in report.models for row in _csv_rows(model)])
        _warn_of_remarks(report)
    elif flags.format == "table":
        _print_tables(report)
    warn_of(report.problems)
    if not report.models and not report.logged:
        warn(
            f"No model was read under {flags.logdir}. Save checkpoints there, with "
            "torch.save, or the ModelCheckpoint callback of Keras or Lightning."
        )
    return bool(report.models or report.logged)


def _warn_of_remarks(report: Report) -> None:
    """Says on standard error what a CSV has no place for."""
    for model in report.models:
        of = f" on {model.name}" * (len(report.models) > 1)
        for finding in model.findings:
            warn(f"{finding.severity.capitalize()}{of}: {finding.message}")
        for note in model.notes:
            warn(f"Note{of}: {note}")


def _print_tables(report: Report) -> None:
    for model in report.models:
        _print_model(model)
        if model.measurement:
            _print_measured("Measured on the rows", model.measurement)
    for run, measurement in report.logged.items():
        _print_measured(f"Logged during training, in {run}", measurement)


def _print_measured(title: str, measurement: Measurement) -> None:
    from tb_featimp.cli.commands.measure import print_measurement

    say(title, "bold")
    print_measurement(measurement)


def _print_model(model: ModelReport) -> None:
    when = f", {model.step_unit} {model.step:,} ({len(model.steps):,} in the history)" if model.steps else ""
    say(f"{model.checkpoint}{when}", "bold")
    say(f"{model.method.title}, from the checkpoint alone. Trust: {model.trust}.")
    say(model.method.meaning, "dim")
    say(model.source, "dim")
    say()
    if rows := _ranked_rows(model):
        print_table(
            ["#", "feature", "importance", "", "direction", "kind", "kernel rows", "rows seen", "rests on"],
            rows,
        )
        say()
    for finding in model.findings:
        say(
            f"{finding.severity.capitalize()}: {finding.message}",
            "red" if finding.severity == "alarm" else "",
        )
        say(f"  {finding.evidence}", "dim")
    for note in model.notes:
        say(f"Note: {note}")
    say()


def _ranked_rows(model: ModelReport) -> list[list[TableCell]]:
    """Returns a row for each feature and group. A group's members follow it, with no rank and no bar."""
    both: list[FeatureReport | GroupReport] = [*model.features, *model.groups]
    entries = {entry.name: entry for entry in both}
    sizes = {name: -1 if e.importance is None else abs(e.importance) for name, e in entries.items()}
    order = list(nested(sizes, {group.name: group.members for group in model.groups}))
    largest = max((sizes[name] for rank, name, _ in order if rank), default=0)
    rows: list[list[TableCell]] = []
    for rank, name, label in order:
        own = entries[name]
        parts = _described(own) if isinstance(own, FeatureReport) else ["", "group", "", ""]
        drawn = bar(own.importance, largest) if rank else "(alone)"
        number = rank if rank and own.importance is not None else ""  # With no score, order means nothing.
        rows.append([number, label, own.importance, drawn, *parts, own.basis])
    return rows


def _described(feature: FeatureReport) -> list[str]:
    direction = "by class" if feature.directions else feature.direction or ""
    return [direction, _kinds(feature), _rows(feature), _seen(feature)]


def _measured(feature: MeasuredFeature | None) -> list[TableCell]:
    return [feature.output_shift, feature.loss_increase, feature.verdict] if feature else [None] * 3


def _csv_rows(model: ModelReport) -> list[list[TableCell]]:
    groups = {name: (g.name, g.importance) for g in model.groups for name in g.members}
    measured = {f.name: f for f in model.measurement.features} if model.measurement else {}
    return [
        [
            *(model.name, model.checkpoint, None if f.importance is None else rank, f.name),
            *(model.method.name, f.importance, f.error, f.share),
            *(f.trust, f.basis, _kinds(f), _rows(f), _seen(f), f.parameters),
            *groups.get(f.name, (None, None)),
            *(f.direction, *_measured(measured.get(f.name))),
        ]
        for rank, f in enumerate(model.features, 1)
    ]


def _kinds(feature: FeatureReport) -> str:
    return ", ".join(dict.fromkeys(part.kind for part in feature.parts))


def _rows(feature: FeatureReport) -> str:
    return " ".join(f"[{part.rows[0]}, {part.rows[1]})" for part in feature.parts if part.rows)


def _seen(feature: FeatureReport) -> str:
    known = (part for part in feature.parts if part.rows_seen is not None and part.categories)
    return ", ".join(f"{part.rows_seen} of {part.categories}" for part in known)
