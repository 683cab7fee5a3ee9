"""The ways in which a recorded model can be more than an importer handles. Anything else is our bug."""

from tb_featimp.errors import UnreadableError


class UnsupportedError(Exception):
    """A layer or operation has no counterpart in the network, but its framework can run it row by row."""


class CrossesRowsError(UnsupportedError):
    """A result for one row depends on the other rows of the batch."""


class MalformedError(UnreadableError):
    """A record holds a value of a type, size or number that its framework never writes there."""
