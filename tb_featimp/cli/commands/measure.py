"""`tb-featimp measure`."""

import argparse

from tb_featimp.cli.commands import ask_one_model
from tb_featimp.cli.terminal import Cell, print_csv, print_json, print_table, say
from tb_featimp.results.measurement import MeasuredFeature, Measurement
from tb_featimp.service.queries.measurements import measure

_TITLES = {
    "name": "feature",
    "output_shift": "output shift",
    "output_shift_error": "±",
    "loss_increase": "loss increase",
    "loss_increase_error": "±",
    "noise_floor": "noise floor",
    "train_loss_increase": "on training rows",
    "verdict": "verdict",
    "correlated_with": "correlated with",
    "columns": "members",
}


def run(flags: argparse.Namespace) -> bool:
    measurement = ask_one_model(flags, measure, flags.step)
    if flags.format == "json":
        print_json(measurement)
    elif flags.format == "csv":
        print_csv(
            list(_TITLES),
            [[_cell(f, key) for key in _TITLES] for f in measurement.features + measurement.groups],
        )
    else:
        say(measurement.checkpoint or "", "bold")
        print_measurement(measurement)
    return True


def print_measurement(measurement: Measurement) -> None:
    say(f"Measured on {measurement.rows:,} rows, with {measurement.repeats} shuffles per feature.")
    if measurement.baseline_loss is not None:
        say(
            f"Task: {measurement.task}. {measurement.loss} before shuffling: {measurement.baseline_loss:.4g}."
        )
    for title, features in (("feature", measurement.features), ("group", measurement.groups)):
        if keys := [
            key for key in _TITLES if any(_cell(f, key) not in (None, "", "unknown") for f in features)
        ]:
            say()
            print_table(
                [title, *(_TITLES[key] for key in keys[1:])],
                [[_cell(f, key) for key in keys] for f in features],
            )
    say()
    if measurement.advice:
        say(measurement.advice.message)
    for note in measurement.notes:
        say(f"Note: {note}")


def _cell(feature: MeasuredFeature, key: str) -> Cell:
    value: Cell | tuple[str, ...] = getattr(feature, key)
    return ", ".join(value) if isinstance(value, tuple) else value
