"""The demo's rows: real flights, with two planted columns that carry no signal."""

import csv
import gzip
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = dict[str, NDArray[Any]]

LABEL = "late"
WORDS = ("carrier", "origin", "dest", "weekday")
HELD_BACK = 6000
TICKETS = 500


def load() -> tuple[Rows, Rows]:
    """The training rows, and those held back."""
    with gzip.open(Path(__file__).parent / "data" / "flights.csv.gz", "rt", newline="") as file:
        header, *records = csv.reader(file)
    types: dict[str, type] = {"month": np.int64, LABEL: np.int64, **dict.fromkeys(WORDS, object)}
    columns = zip(header, np.array(records).T, strict=True)
    rows = {name: values.astype(types.get(name, np.float32)) for name, values in columns}
    rng = np.random.default_rng(0)
    rows["lucky_number"] = rng.normal(50, 10, len(records)).round().astype(np.float32)
    rows["ticket_id"] = np.array([f"T{n:04}" for n in rng.integers(TICKETS, size=len(records))], object)
    return take(rows, slice(HELD_BACK, None)), take(rows, slice(HELD_BACK))


def take(rows: Rows, which: slice) -> Rows:
    return {name: values[which] for name, values in rows.items()}


def save(rows: Rows, path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(rows), *zip(*rows.values(), strict=True)])
