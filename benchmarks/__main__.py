"""Runs the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

ALL = (
    "scan",
    "memory",
    "growth",
    "live",
    "history",
    "estimate",
    "measure",
    "explain",
    "tab",
    "fidelity",
    "advice",
    "retraining",
    "fidelity.inferred",
    "fidelity.recorded",
)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(ALL):
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(ALL)}.")
    statuses = [subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]) for name in names or ALL]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
