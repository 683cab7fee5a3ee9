"""Errors meant for users: each message names the cause and the way out."""


class FeatimpError(Exception):
    """Base of every error that tb-featimp raises on purpose."""


class UnreadableError(FeatimpError):
    """A file is missing, damaged or in a form that cannot be read."""


class LimitError(UnreadableError):
    """A file or request is larger, deeper or more numerous than a stated limit."""


class UsageError(FeatimpError):
    """An argument, a request, or a data or mapping file is wrong."""


class CannotRunError(FeatimpError):
    """The model cannot be run from what the files record."""
