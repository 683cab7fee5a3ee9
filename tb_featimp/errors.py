"""Errors meant for users: each message names the cause and the way out."""

import logging

_LOG = logging.getLogger("tb_featimp")


class FeatimpError(Exception):
    """Base of every error that tb-featimp raises on purpose."""


class UnreadableError(FeatimpError):
    """A file is missing, damaged or in a form that cannot be read."""


class LimitError(UnreadableError):
    """A file or request is larger, deeper or more numerous than a stated limit."""


class UsageError(FeatimpError):
    """An argument, a request, or a data or mapping file is wrong."""


class ThresholdError(FeatimpError):
    """A comparison crossed a threshold that the user set."""


class CannotRunError(FeatimpError):
    """The model cannot be run from what the files record."""


class BackendFailedError(CannotRunError):
    """A back end did not start, crashed or timed out, which says nothing about the model."""


def report_bug(error: Exception) -> str:
    """Logs the traceback of an error that we did not raise on purpose, and returns what to tell the user."""
    _LOG.info("Unexpected error", exc_info=error)
    if isinstance(error, MemoryError):
        return "There was not enough memory for this. Close other programs and try again."
    return (
        f"tb-featimp failed unexpectedly ({type(error).__name__}: {error}). This is a bug: please report it "
        "with the output of `tb-featimp report --verbose`."
    )
