"""What stands in for the simulation where there is no network to run."""

from tb_featimp.analysis.methods import spread
from tb_featimp.analysis.methods.base import Estimates, Subject


def estimate(subject: Subject, reason: str) -> Estimates:
    return Estimates(spread.estimate(subject).features, (f"{reason}, so scores are the tables' spread.",))
