"""Results as strict JSON."""

import msgspec


def to_json(result: object) -> bytes:
    """Encodes a result as JSON, in which a number that is not finite becomes null."""
    return _ENCODER.encode(result)


def _plain(value: object) -> object:
    if hasattr(value, "item"):  # A NumPy scalar.
        return value.item()
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)
