"""Decodes the text files that users name, however they were saved."""

import codecs
from collections.abc import Iterable
from difflib import get_close_matches

from tb_featimp.errors import UsageError

# UTF-32's marks start with UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SAMPLE_BYTES = 1 << 16


def encoding_of(start: bytes) -> str:
    """The encoding of a file that starts with these bytes, which may end within a character."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    sample = start[:_SAMPLE_BYTES]
    if sample.count(0) > len(sample) // 4:
        return "utf-16-le" if sample[1::2].count(0) > sample[::2].count(0) else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start, final=len(start) < _SAMPLE_BYTES)
    except UnicodeDecodeError:
        return _legacy_encoding(start)
    return "utf-8"


def decode_text(data: bytes, name: str) -> str:
    """The text of the file called `name`, with "\\n" for every line end."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown word; empty if nothing comes close."""
    folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=0.5)
    return f" The nearest is {folded[close[0]]!r}." if close else ""


def _legacy_encoding(data: bytes) -> str:
    """Windows' Western code page wherever it reads well, since detectors mistake short files in it."""
    from charset_normalizer import from_bytes

    sample = b"\n".join(line for line in data[: 16 * _SAMPLE_BYTES].splitlines() if not line.isascii())
    if not sample or from_bytes(sample, cp_isolation=["cp1252"]).best():
        return "cp1252"
    best = from_bytes(sample).best()
    return best.encoding if best else "cp1252"
