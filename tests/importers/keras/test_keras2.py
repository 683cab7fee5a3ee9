"""Keras 2 models in each format, against what Keras 2 predicted for them."""

import json
import shutil

import numpy as np
import pytest

from tb_featimp.importers.describe import describe
from tests.importers.keras.helpers import KERAS2, described, layout, opened, outputs, part_of


def alone(case, file, folder):
    """A folder with one of a case's files; "weights" is an object-based checkpoint."""
    if file == "saved":
        return KERAS2 / case / file
    for path in (KERAS2 / case).glob("weights.[id]*" if file == "weights" else file):
        shutil.copy(path, folder)
    return folder


@pytest.mark.parametrize(
    ("case", "file"),
    [
        *(("functional", file) for file in ("model.h5", "model.keras", "saved", "weights", "weights.h5")),
        ("lookups", "model.keras"),
        ("lookups", "saved"),
        ("feature_columns", "saved"),
        ("wide_deep", "saved"),
        *((case, f) for case in ("wide_deep_columns", "adapted_buckets") for f in ("model.keras", "weights")),
        *(("attention", file) for file in ("model.h5", "model.keras", "weights")),
        ("experimental", "model.h5"),
        ("standalone", "model.h5"),
        ("with_lambda", "saved"),
    ],
)
def test_outputs_match_keras_2(case, file, tmp_path):
    expected = json.loads((KERAS2 / case / "expected.json").read_text())
    with opened(alone(case, file, tmp_path)) as reader:
        description = describe(reader, logged_configs=lambda: [(KERAS2 / case / "logged.json").read_bytes()])
        actual = outputs(description, reader, expected["rows"])
    # A SavedModel's graph knows what a Lambda does.
    assert ("graph" if case == "with_lambda" else "Keras config") in description.source
    np.testing.assert_allclose(actual, expected["outputs"], rtol=1e-4, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("file", ["model.h5", "saved"])
def test_dense_features_sorts_its_columns_and_puts_unknown_rows_last(file, tmp_path):
    description = described(alone("feature_columns", file, tmp_path))
    assert [(name, *parts[0]) for name, parts in layout(description).items() if parts][:6] == [
        ("colour_X_kiosk_X_z", "crossed", (0, 7)),
        ("colour", "one_hot", (7, 12)),
        ("pair", "numeric", (12, 14)),
        ("shop", "embedding", (14, 16)),
        ("tags", "embedding", (16, 18)),
        ("z", "bucketized", (18, 21)),
    ]
    labels = part_of(description, "colour").labels
    assert [labels[row] for row in range(5)] == ["red", "green", "blue", "(unknown 1)", "(unknown 2)"]


def test_buckets_that_count_an_edge_downwards_are_labelled_so():
    labels = part_of(described(KERAS2 / "experimental"), "size").labels
    assert list(labels.values()) == ["≤ 2", "> 2 to 4", "> 4"]


def test_a_cross_of_a_column_whose_type_is_not_recorded_is_not_run(tmp_path):
    assert "'kiosk'" in described(alone("feature_columns", "model.h5", tmp_path)).cannot_run


@pytest.mark.parametrize("file", ["model.h5", "model.keras", "saved", "weights"])
def test_each_weight_has_adams_three_slots(file, tmp_path):
    description = described(
        alone("functional", file, tmp_path), (KERAS2 / "functional/logged.json").read_text()
    )
    variables = description.variables
    weights = [key for key, variable in variables.items() if variable.role == "weight"]
    assert len(weights) == 13
    for key in weights:
        slots = [v.slot for v in variables.values() if v.slot and v.slot.weight == key]
        assert sorted((slot.optimizer, slot.kind) for slot in slots) == [
            ("Adam", "mean_square"),
            ("Adam", "momentum"),
            ("Adam", "other"),
        ]
    assert sum(variable.counts_updates for variable in variables.values()) == 1


def test_numbered_slots_agree_with_the_named_ones_of_the_same_model(tmp_path):
    def slots(file):
        (tmp_path / file).mkdir()
        with opened(alone("lookups", file, tmp_path / file)) as reader:
            variables = describe(reader).variables
            return {v.explanation: reader.read(key).tolist() for key, v in variables.items() if v.slot}

    numbered = slots("model.keras")
    assert len(numbered) == 15
    assert numbered == slots("saved")


@pytest.mark.parametrize("file", ["model.h5", "saved"])
def test_a_legacy_optimizers_slots_have_their_initial_value(file, tmp_path):
    description = described(alone("feature_columns", file, tmp_path))
    _, slot = description.slot(part_of(description, "shop").table, "sum_square")
    assert (slot.optimizer, slot.initial) == ("Adagrad", 0.25)


def test_the_nameless_slots_of_stand_alone_keras_are_tied_in_order():
    variables = described(KERAS2 / "standalone").variables
    slots = [variables[f"optimizer_weights/training/Adam/Variable_{i}:0"] for i in (2, 4)]
    assert [slot.explanation.partition(":")[0] for slot in slots] == [
        "Adam's first moment for the output layer's kernel",
        "Adam's second moment for the first layer's kernel",
    ]


def test_an_unknown_layer_of_unrecorded_shape_leaves_the_layout(tmp_path):
    config = (KERAS2 / "functional/logged.json").read_text().replace("math.log1p", "math.bessel_i0")
    bare = json.loads(
        config, object_hook=lambda entry: {k: v for k, v in entry.items() if k != "build_config"}
    )
    description = described(alone("functional", "weights.h5", tmp_path), json.dumps(bare))
    assert layout(description)["pair"] == [("numeric", (7, 9))]
    assert "math.bessel_i0" in description.cannot_run
