"""What the tests of stored results share."""

import json
import os
import tempfile
from unittest.mock import patch

import tb_featimp
from tb_featimp.service.catalog import Root
from tb_featimp.service.options import DataOptions, Options
from tb_featimp.service.workspace import Workspace

EPOCHS = (1, 2, 3, 4, 5)
COLOURS = ("red", "green", "blue")
NAMES = ["size", "noise", "is_red", "is_green", "is_blue"]


def only_model(logdir, **options):
    (model,) = tb_featimp.report(logdir, **options).models
    return model


def with_empty_store(function, *arguments, **options):
    with tempfile.TemporaryDirectory() as store, patch.dict(os.environ, TB_FEATIMP_CACHE=store):
        return function(*arguments, **options)


def epoch(project, number):
    return project / "logs" / "saved" / f"epoch-{number}.keras"


def delete(project, *numbers):
    for number in numbers:
        epoch(project, number).unlink()


def curves(model):
    """Each feature's history, by its first row of the kernel, which no renaming changes."""
    return {feature.parts[0].rows[0]: feature.history for feature in model.features}


def write_mapping(project, features):
    path = project / "features.yaml"
    path.write_text(json.dumps({"version": 1, "features": features}))
    return path


def colour_mapping(project, words=COLOURS):
    """Joins the three dummies into one feature."""
    (project / "colours.txt").write_text("\n".join(words))
    return write_mapping(project, ["size", "noise", {"name": "colour", "vocabulary_file": "colours.txt"}])


def workspace(project, rows=None, features=None):
    """The logdir as TensorBoard holds it open."""
    data = rows and DataOptions(str(project / rows), "y")
    return Workspace([Root(str(project / "logs"))], Options(features and str(features), data=data))
