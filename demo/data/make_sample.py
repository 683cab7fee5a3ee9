"""Cuts flights.csv.gz out of the full table: python make_sample.py FLIGHTS_CSV"""

import sys
from pathlib import Path

import pandas as pd

ROWS = 66_000
COLUMNS = [
    "carrier",
    "origin",
    "dest",
    "month",
    "weekday",
    "hour",
    "dep_delay",
    "distance",
    "air_time",
    "late",
]


def main(source: str) -> None:
    flights = pd.read_csv(source).dropna(subset=["arr_delay"]).sample(ROWS, random_state=0)
    flights["weekday"] = pd.to_datetime(flights[["year", "month", "day"]]).dt.day_name().str[:3]
    flights["late"] = (flights["arr_delay"] > 15).astype(int)
    flights = flights[COLUMNS].astype({"dep_delay": int, "air_time": int})
    target = Path(__file__).with_name("flights.csv.gz")
    flights.to_csv(target, index=False, compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    main(sys.argv[1])
