"""Turns any error into a sentence for the user."""

import logging

from tb_featimp.errors import FeatimpError

_LOG = logging.getLogger("tb_featimp")


def explain(error: Exception) -> str:
    if isinstance(error, FeatimpError):
        return str(error)
    _LOG.info("Unexpected error", exc_info=error)
    if isinstance(error, MemoryError):
        return "There was not enough memory for this. Close other programs and try again."
    return (
        f"tb-featimp failed unexpectedly ({type(error).__name__}: {error}). This is a bug: please report it "
        "with the output of `tb-featimp report --verbose`."
    )
