"""Keras 3's preprocessing layers, from raw values, and the labels of their rows."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from tests.importers.keras.helpers import assert_same_outputs, described, layout, part_of, save

WORDS = ["red", "green", "blue"]
ROWS = {
    "word": np.array([["red"], ["mauve"], ["blue"], [""], ["green"], ["crème"], ["red"]], object),
    "code": np.array([[7], [0], [-3], [12], [7], [5], [30]]),
    "size": np.array([[2.9], [3], [5], [6], [9], [-1], [4]], "float32"),
    "tags": np.array([["red", "red"], ["blue", ""], ["teal", "green"]] * 2 + [["", ""]], object),
}


def model_on(columns, encode):
    x = {n: keras.Input(ROWS[n].shape[1:], name=n, dtype=tf.constant(ROWS[n]).dtype.name) for n in columns}
    encoded = [layers.Flatten()(keras.ops.cast(values, "float32")) for values in encode(x)]
    return keras.Model(x, layers.Dense(1)(layers.Dense(3, "tanh")(keras.ops.concatenate(encoded, -1))))


def check(columns, encode, folder):
    return assert_same_outputs(model_on(columns, encode), {name: ROWS[name] for name in columns}, folder)


def adapted(layer, values):
    layer.adapt(tf.constant(values))
    return layer


@pytest.mark.parametrize("mode", ["int", "one_hot", "multi_hot", "count"])
def test_lookups_and_hashing_match_keras(mode, tmp_path):
    def encode(x):
        return [
            layers.StringLookup(vocabulary=WORDS, output_mode=mode, num_oov_indices=3)(x["word"]),
            layers.StringLookup(vocabulary=WORDS, output_mode=mode, mask_token="")(x["tags"]),
            adapted(layers.StringLookup(output_mode=mode), ROWS["word"][2:])(x["word"]),
            adapted(layers.IntegerLookup(output_mode=mode, num_oov_indices=2), [7, 7, 5])(x["code"]),
            layers.IntegerLookup(vocabulary=[12, 7], output_mode=mode, mask_token=0)(x["code"]),
            layers.Hashing(5, output_mode=mode)(x["code"]),
            layers.Hashing(5, mask_value="", output_mode=mode)(x["word"]),
            layers.Discretization([3, 6], output_mode=mode)(x["size"]),
        ]

    check(ROWS, encode, tmp_path)


def test_other_encodings_match_keras(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS) + "\n")

    def encode(x):
        ids = layers.Hashing(4)(x["tags"])
        return [
            *(layers.CategoryEncoding(4, mode)(ids) for mode in ("one_hot", "multi_hot", "count")),
            layers.HashedCrossing(7, output_mode="one_hot")([x["word"], x["code"]]),
            layers.StringLookup(vocabulary=str(tmp_path / "words.txt"))(x["word"]),
            layers.StringLookup(6, vocabulary=WORDS, output_mode="count", pad_to_max_tokens=True)(x["tags"]),
            adapted(layers.StringLookup(output_mode="tf_idf"), ROWS["tags"][:3])(x["tags"]),
            adapted(layers.Discretization(num_bins=3), ROWS["size"])(x["size"]),
        ]

    check(ROWS, encode, tmp_path / "logs")


def test_buckets_are_labelled_by_range_and_hashed_ones_are_not(tmp_path):
    def encode(x):
        return [
            layers.Discretization([3, 6], output_mode="one_hot")(x["size"]),
            layers.Hashing(4, output_mode="one_hot")(x["word"]),
            layers.HashedCrossing(5, output_mode="one_hot")([x["word"], x["code"]]),
        ]

    description = check(["size", "word", "code"], encode, tmp_path)
    assert part_of(description, "size").labels == {0: "< 3", 1: "3 to < 6", 2: "≥ 6"}
    hashed, crossed = part_of(description, "word"), part_of(description, "code_X_word")
    assert (hashed.categories, hashed.labels) == (4, {})
    assert (crossed.kind, crossed.rows, crossed.labels) == ("crossed", (7, 12), {})


def embedded_words(rows):
    return lambda x: [
        layers.Embedding(rows, 2)(layers.StringLookup(vocabulary=WORDS, num_oov_indices=2)(x["word"]))
    ]


def test_unknown_rows_come_first_in_a_string_lookup(tmp_path):
    labels = part_of(check(["word"], embedded_words(5), tmp_path), "word").labels
    assert labels == {0: "(unknown 1)", 1: "(unknown 2)", 2: "red", 3: "green", 4: "blue"}


def test_a_table_of_another_size_than_its_vocabulary_gets_a_warning_and_no_labels(tmp_path):
    description = check(["word"], embedded_words(7), tmp_path)
    assert part_of(description, "word").labels == {}
    assert "5 ids but 7 rows" in description.notes[0]


def test_a_vocabulary_that_no_file_holds_is_reported_and_the_layout_stays(tmp_path):
    model = model_on(
        ["word", "size"],
        lambda x: [x["size"], adapted(layers.StringLookup(output_mode="one_hot"), WORDS)(x["word"])],
    )
    description = described(save(model, tmp_path, "model.weights.h5"), model.to_json())
    assert layout(description) == {"size": [("numeric", (0, 1))], "word": [("one_hot", (1, 5))]}
    assert "no vocabulary for word" in description.cannot_run


@pytest.mark.parametrize("as_layer", [False, True])
def test_a_feature_space_matches_keras(as_layer, tmp_path):
    space = keras.utils.FeatureSpace
    rows = {name: ROWS[name] for name in ("word", "code", "size")}
    rows |= {"area": ROWS["size"] ** 2, "band": -ROWS["size"], "id": ROWS["code"] + 1}
    features = {
        "word": "string_categorical",
        "size": "float_normalized",
        "code": "integer_categorical",
        "area": "float_normalized",
        "band": space.float_discretized(3),
        "id": space.integer_hashed(2),
    }
    encoder = space(features, crosses=[("word", "code")], crossing_dim=4)
    encoder.adapt(tf.data.Dataset.from_tensor_slices(rows).batch(8))
    head = [layers.Dense(3, "tanh"), layers.Dense(1)]
    if as_layer:
        model = keras.Sequential([encoder, *head])
    else:
        model = keras.Model(encoder.get_inputs(), head[1](head[0](encoder.get_encoded_features())))
    description = assert_same_outputs(model, rows, tmp_path)
    assert list(layout(description)) == ["area", "band", "code", "id", "size", "word", "code_X_word"]
    assert part_of(description, "word").labels[1] == "red"
