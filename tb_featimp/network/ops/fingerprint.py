"""FarmHash's Fingerprint64, by which TensorFlow hashes words. It serves where `cityhash` has no wheel."""

import struct

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MASK = (1 << 64) - 1
_SEED = 81


def fingerprint64(data: bytes) -> int:
    """Returns the hash of some bytes. Sums and products are cut to 64 bits only where the rest would tell."""
    size = len(data)
    factor = _K2 + 2 * size
    if size > 64:
        return _of_blocks(data)
    if size > 16:
        a, b, d, c = struct.unpack("<4Q", data[:16] + data[-16:])
        a *= _K2 if size > 32 else _K1
        left = _rotated(a + b, 43) + _rotated(c * factor, 30) + d * _K2
        state = _joined(left, a + _rotated(b + _K2, 18) + c * factor, factor)
        if size <= 32:
            return state
        e, f, g, h = struct.unpack("<4Q", data[16:32] + data[-32:-16])
        e, g, h = e * factor, (left + g) * factor, (state + h) * factor
        return _joined(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)
    if size >= 8:
        a, b = struct.unpack("<2Q", data[:8] + data[-8:])
        a += _K2
        return _joined(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    if size >= 4:
        a, b = struct.unpack("<2I", data[:4] + data[-4:])
        return _joined(size + (a << 3), b, factor)
    if size:
        a, b = data[0] + (data[size // 2] << 8), size + (data[-1] << 2)
        return _folded(a * _K2 ^ b * _K0) * _K2 & _MASK
    return _K2


def _of_blocks(data: bytes) -> int:
    """Hashes 64 bytes at a time. The last block ends with the data, so it may overlap the one before."""
    y = _SEED * _K1 + 113
    x, z = _SEED * _K2 + int.from_bytes(data[:8], "little"), _folded(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight, last = _K1, 1, len(data) - 64
    for start in (*range(0, last, 64), last):
        words = struct.unpack_from("<8Q", data, start)
        if start == last:
            factor, weight = _K1 + 2 * (z & 0xFF), 9
            w = w[0] + (len(data) - 1) % 64, w[1]
            v = v[0] + w[0], v[1]
            w = w[0] + v[0], w[1]
        x = _rotated(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotated(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _rotated(z + w[0], 33) * factor
        v, w = _mixed(words[:4], v[1] * factor, x + w[0]), _mixed(words[4:], z + w[1], y + words[2])
        x, z = z, x
    return _joined(
        _joined(v[0], w[0], factor) + _folded(y) * _K0 + z, _joined(v[1], w[1], factor) + x, factor
    )


def _mixed(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    start = a + words[0]
    total = start + words[1] + words[2]
    return (total + words[3]) & _MASK, (
        _rotated(b + start + words[3], 21) + _rotated(total, 44) + start
    ) & _MASK


def _joined(a: int, b: int, factor: int) -> int:
    return _folded((b ^ _folded((a ^ b) * factor)) * factor) * factor & _MASK


def _folded(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _rotated(value: int, places: int) -> int:
    value &= _MASK
    return (value >> places | value << 64 - places) & _MASK
