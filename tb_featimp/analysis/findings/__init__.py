"""What a model's owner should know about it, in plain sentences with their evidence."""

from tb_featimp.analysis.findings.history import History, Snapshot
from tb_featimp.results.importance import Finding

__all__ = ["History", "Snapshot", "find"]


def find(history: History) -> tuple[Finding, ...]:
    """The findings, most severe first."""
    for snapshot in history.snapshots:
        for block, statistics in snapshot.statistics.items():
            if statistics.non_finite:
                message = f"{block.variable} holds NaN or infinite values."
                evidence = f"{statistics.non_finite} of {statistics.count} values."
                return (Finding("non_finite", "alarm", message, evidence, step=snapshot.step),)
    return ()
