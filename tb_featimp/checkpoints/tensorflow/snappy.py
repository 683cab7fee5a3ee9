"""Snappy decompression, for the index blocks that early TensorFlow releases compressed."""


def decompress(body: bytes, size: int) -> bytes:
    """Decompresses a Snappy stream.

    `body` is what follows the stream's leading size. Raises `ValueError` or `IndexError` on bad input.
    """
    out, at = bytearray(), 0
    while at < len(body) and len(out) <= size:
        kind, length = body[at] & 3, body[at] >> 2
        extra = (max(0, length - 59), 1, 2, 4)[kind]
        operand = int.from_bytes(body[at + 1 : at + 1 + extra], "little")
        at += 1 + extra
        if kind == 0:
            length = (operand if extra else length) + 1
            out += body[at : at + length]
            at += length
            continue
        back, length = (length >> 3 << 8 | operand, (length & 7) + 4) if kind == 1 else (operand, length + 1)
        if not 0 < back <= len(out):
            raise ValueError("a compressed block refers to bytes before its start")
        pattern = out[len(out) - back : len(out) - back + length]
        out += (pattern * (length // back + 1))[:length]  # A copy may overlap its own output.
    if len(out) != size or at != len(body):
        raise ValueError("a compressed block has the wrong length")
    return bytes(out)
