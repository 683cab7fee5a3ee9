"""Decodes the text files that users name, however they were saved."""

import codecs

from tb_featimp.errors import UsageError

# UTF-32's marks start with UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_SAMPLE_BYTES = 1 << 16  # An encoding shows early, so a large file is not searched whole.


def decode_text(data: bytes, name: str) -> str:
    """Returns the text of the file called `name`, with "\\n" for every line end."""
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return data.decode(encoding)
    sample = data[:_SAMPLE_BYTES]
    if sample.count(0) > len(sample) // 4:
        return data.decode("utf-16-le" if sample[1::2].count(0) > sample[::2].count(0) else "utf-16-be")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(_legacy_encoding(data))


def _legacy_encoding(data: bytes) -> str:
    """Guesses the encoding of text that is not Unicode.

    Windows' Western code page wins wherever it reads well, since detectors mistake short files in it.
    """
    from charset_normalizer import from_bytes

    sample = b"\n".join(line for line in data[: 16 * _SAMPLE_BYTES].splitlines() if not line.isascii())
    if not sample or from_bytes(sample, cp_isolation=["cp1252"]).best():
        return "cp1252"
    best = from_bytes(sample).best()
    return best.encoding if best else "cp1252"
