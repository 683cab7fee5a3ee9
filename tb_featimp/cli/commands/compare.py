"""`tb-featimp compare`."""

import argparse
from collections.abc import Iterator
from dataclasses import fields

from tb_featimp.cli.commands import warn_of
from tb_featimp.cli.terminal import TableCell, print_csv, print_json, print_table, say, warn
from tb_featimp.diagnostics.comparison.thresholds import Thresholds
from tb_featimp.errors import ThresholdError, UsageError
from tb_featimp.phrases import listed
from tb_featimp.results.comparison import Comparison, FeatureChange
from tb_featimp.service.catalog import Root
from tb_featimp.service.comparing import Source, compare_sources
from tb_featimp.service.flags import options_from
from tb_featimp.service.workspace import Workspace


def run(flags: argparse.Namespace) -> bool:
    before = Source(flags.before, flags.before_model, flags.before_step)
    after = Source(flags.after or flags.before, flags.after_model, flags.after_step)
    if flags.after is None and before == after:
        raise UsageError("Say what to compare: a second logdir, --before-step N or --before-model NAME.")
    options = options_from(flags)
    found = compare_sources(
        before,
        after,
        lambda logdir: Workspace([Root(logdir)], options),
        method=flags.method,
        output=flags.output,
        by=flags.by,
        noise=flags.noise,
        thresholds=Thresholds(flags.max_change, flags.fail_on),
    )
    if flags.format == "json":
        print_json(found)
    elif flags.format == "csv":
        rows = (vars(each) | {"members": ", ".join(each.members)} for each in found.features)
        print_csv([field.name for field in fields(FeatureChange)], [list(row.values()) for row in rows])
        for line in _remarks(found):
            warn(line)
    else:
        _print_tables(found)
    warn_of(found.problems)
    if found.failures:
        raise ThresholdError(f"The comparison failed. {' '.join(found.failures)}")
    return True


def _print_tables(found: Comparison) -> None:
    before, after = found.before, found.after
    say(f"From {before.name} to {after.name}", "bold")
    if found.is_comparable:
        what = (
            after.method.title
            + f" on {found.output}" * bool(found.output)
            + ", as shares" * (found.by == "share")
        )
        say(f"{what}. Trust: {', then '.join(dict.fromkeys([before.trust, after.trust]))}.")
    say()
    rows = [_row(each) for each in found.features]
    if shown := [
        title for title in (rows[0] if rows else ()) if any(row[title] not in (None, "") for row in rows)
    ]:
        print_table(shown, [[row[title] for title in shown] for row in rows])
        say()
    for title in ("rose", "fell", "came", "went", "flipped"):
        if names := getattr(found, title):
            say(f"{title.capitalize()}: {listed(names, repr)}.", "bold")
    if quiet := sum(each.outcome == "within_noise" for each in found.features):
        say(f"Within noise: {quiet:,}, which changed no more than a retraining could explain.")
    for line in _remarks(found):
        say(line)


def _row(each: FeatureChange) -> dict[str, TableCell]:
    return {
        "feature": each.name,
        "before": each.before,
        "after": each.after,
        "change": each.change,
        "noise": each.noise,
        "outcome": each.outcome.replace("_", " ") + ", flipped" * each.flipped,
        "rank": _from_to(each.rank_before, each.rank_after),
        "direction": _from_to(each.direction_before, each.direction_after),
    }


def _from_to(before: object, after: object) -> str:
    return f"{before} to {after}" if before and after and before != after else str(after or before or "")


def _remarks(found: Comparison) -> Iterator[str]:
    for finding in found.findings or ():
        severity = (
            f"New {finding.severity}" if finding in found.new_findings else finding.severity.capitalize()
        )
        yield f"{severity}: {finding.message}"
    yield from (f"Note: {note}" for note in found.notes)
