"""Names what is wrong with a file that does not parse."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from tb_featimp import limits
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.source import Source

_LFS_POINTER = b"version https://git-lfs"
_ALWAYS_UNPACKED_BYTES = 64 << 20  # This much is harmless however well it was compressed, as zeros are.
_PARSE_ERRORS = (ValueError, LookupError, OverflowError, EOFError, struct.error, zlib.error)


def damaged(name: str, cause: str) -> UnreadableError:
    return UnreadableError(
        f"{name} is damaged: {cause}. If it is still being written, wait; otherwise copy or save it again."
    )


@contextmanager
def parsing(name: str, *library_errors: type[Exception]) -> Iterator[None]:
    """Turns what a parser raises on bad bytes into an error for users."""
    expected = _PARSE_ERRORS + library_errors
    try:
        yield
    except expected as error:
        raise damaged(name, f"its structure is broken ({error})") from error


def refuse_stand_in(source: Source) -> None:
    """Raises if the file is a mere stand-in for the real one."""
    if source.size == 0:
        raise UnreadableError(
            f"{source.name} is empty. If it is still being written, wait; otherwise copy or save it again."
        )
    if source.size < 1024 and source.read(0, source.size).startswith(_LFS_POINTER):
        raise UnreadableError(f"{source.name} is a Git LFS pointer, not the file. Run `git lfs pull`.")


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED_BYTES, packed * limits.MAX_EXPANSION_RATIO):
        raise LimitError(
            f"{name} would unpack from {packed:,} to {unpacked:,} bytes, over "
            f"{limits.MAX_EXPANSION_RATIO:,} times its size. If that is right, save it without compression."
        )
