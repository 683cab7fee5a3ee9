"""What a model's owner should know about it, in plain sentences with their evidence."""

from tb_featimp.diagnostics.findings import features, stability, tables
from tb_featimp.diagnostics.findings.history import History, Snapshot
from tb_featimp.results.importance import Finding

__all__ = ["History", "Snapshot", "find"]

_SEVERITIES = ("alarm", "advice", "note")


def find(history: History) -> tuple[Finding, ...]:
    """Returns at most one finding of each kind, most severe first."""
    if not history.snapshots:
        return ()
    found = [
        stability.non_finite(history),
        stability.exploding(history),
        features.constant_output(history),
        features.constant_inputs(history),
        features.large_scale(history),
        features.single_valued(history),
        features.ignored(history),
        stability.frozen(history),
        tables.mostly_unused(history),
        *tables.shapes(history),
        tables.large_constants(history),
        *features.swings(history),
    ]
    return tuple(sorted(filter(None, found), key=lambda finding: _SEVERITIES.index(finding.severity)))
