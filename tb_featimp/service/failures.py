"""Turns any error into a sentence for the user."""

from tb_featimp.errors import FeatimpError, report_bug


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, FeatimpError) else report_bug(error)
