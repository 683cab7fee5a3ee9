"""Timing and printing shared by the benchmarks. Each runs as `python -m benchmarks.NAME`."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

COMMAND = str(Path(sys.executable).with_name("tb-featimp"))


@dataclass(frozen=True)
class Timing:
    """Seconds on the clock, and of processor time over this process and the commands that it ran."""

    wall: float
    cpu: float


def timed(work: Callable[[], object]) -> Timing:
    wall, cpu = time.perf_counter(), _processor_time()
    work()
    return Timing(time.perf_counter() - wall, _processor_time() - cpu)


def _processor_time() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def command(*arguments: object) -> None:
    subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, Timing]:
    """Each one's fastest round. They take turns, so that a busy spell on the machine hits them alike."""
    results = [{name: timed(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: min((result[name] for result in results), key=lambda t: t.wall) for name in contenders}


def at_least(value: float, target: float, unit: str = "×") -> str:
    return f"{value:.3g}{unit} (at least {target:g}{unit}: {'met' if value >= target else 'MISSED'})"


def at_most(value: float, target: float, unit: str = "×") -> str:
    return f"{value:.3g}{unit} (at most {target:g}{unit}: {'met' if value <= target else 'MISSED'})"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, with floats to three figures, under a title that names the machine."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(Text(f"{cell:.3g}" if isinstance(cell, float) else str(cell)) for cell in row))
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{title} ({machine})")
    Console(width=200).print(table)
