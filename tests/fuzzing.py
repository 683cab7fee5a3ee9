"""Seeded damage to a file's bytes. `FUZZ_RUNS=20000 pytest -k fuzz` makes each fuzz test that long."""

import os
import random

EXTREMES = (b"\x00", b"\xff", b"\x7f", b"\x80", b"\xff" * 4, b"\xff" * 8, b"\xff" * 9 + b"\x01", bytes(8))


def runs(default):
    return int(os.environ.get("FUZZ_RUNS", default))


def mutations(data, default_runs, seed=0):
    """Yields (what was done, the damaged bytes). Each differs from `data`."""
    rng = random.Random(seed)
    for run in range(runs(default_runs)):
        damaged = data
        while damaged == data:
            damage, at = rng.choice(DAMAGES), _position(data, rng)
            damaged = damage(data, at, rng)
        yield f"run {run}: {damage.__name__} at {at}", damaged


def _position(data, rng):
    """Long runs of zeros are padding, where damage tests nothing."""
    for _ in range(8):
        at = rng.randrange(len(data))
        if any(data[max(0, at - 4) : at + 4]):
            break
    return at


def _overwrite(data, at, patch):
    return (data[:at] + patch + data[at + len(patch) :])[: len(data)]


def truncate(data, at, rng):
    return data[:at]


def zero_tail(data, at, rng):
    return data[:at].ljust(len(data), b"\0")


def flip_bit(data, at, rng):
    return _overwrite(data, at, bytes([data[at] ^ 1 << rng.randrange(8)]))


def scramble(data, at, rng):
    return _overwrite(data, at, rng.randbytes(rng.choice((1, 1, 2, 4, 16))))


def set_extreme(data, at, rng):
    return _overwrite(data, at, rng.choice(EXTREMES))


def copy_from_elsewhere(data, at, rng):
    start = _position(data, rng)
    return _overwrite(data, at, data[start : start + rng.choice((4, 8, 64))])


def cut_out(data, at, rng):
    return data[:at] + data[at + rng.randint(1, 32) :]


def repeat(data, at, rng):
    return data[: at + rng.randint(1, 32)] + data[at:]


DAMAGES = (truncate, zero_tail, cut_out, repeat, *(flip_bit, scramble, set_extreme, copy_from_elsewhere) * 3)
