"""Logdirs of TensorFlow 0.12, 1.15 and 2.15, against what those releases computed."""

import numpy as np
import pytest
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from tb_featimp.importers.describe import describe
from tb_featimp.importers.graphdef import trace_graph
from tb_featimp.importers.trace import Sources
from tb_featimp.network import ops
from tb_featimp.network.description import Slot
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.runtime.weights import CheckpointWeights
from tests.graph_fixtures import NAMES, open_newest, run_rows, unpack
from tests.memory import MemoryReader

RUNNABLE = [name for name in NAMES if name != "recurrent"]
UNNAMED = {"queue_runner", "training_flags"}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder, loaded = tmp_path_factory.mktemp("graphs"), {}

    def load(name, dataset=None):
        if name not in loaded:
            case = unpack(name, folder)
            loaded[name] = case, open_newest(case.logdir)
        case, reader = loaded[name]
        return case, reader, describe(reader, dataset=dataset)

    yield load
    for _, reader in loaded.values():
        reader.close()


def parts(description):
    return {f.name: [(part.kind, part.rows) for part in f.parts] for f in description.features}


def feature(description, name):
    return next(feature for feature in description.features if feature.name == name)


@pytest.mark.parametrize("name", RUNNABLE)
def test_raw_rows_give_the_logits_that_tensorflow_gave(load, name):
    case, reader, description = load(name, dataset="validation.tfrecord")
    assert description.cannot_run is None
    assert name in UNNAMED or set(description.network.inputs) == set(case.rows)
    np.testing.assert_allclose(run_rows(description.network, reader, case.rows), case.outputs, atol=1e-4)


def test_rows_that_the_graph_holds_as_constants_give_the_distributions(load):
    case, _, description = load("constants_in_0_12")
    network = description.network
    [recorded] = network.nodes[network.inputs["z"]].op.recorded
    assert np.repeat(recorded.values, recorded.counts) == pytest.approx(sorted(case.rows["z"]))


def test_rows_follow_the_graph_where_it_does_not_sort_by_name(load):
    assert parts(load("contrib_dnn_regressor")[2]) == {
        "home": [("embedding", (0, 4))],
        "user": [("embedding", (4, 7))],
        "color": [("embedding", (7, 9))],
        "a": [("numeric", (9, 10))],
        "m": [("numeric", (10, 11))],
        "z": [("numeric", (11, 12))],
    }
    assert list(parts(load("string_handle")[2]))[:3] == ["z", "a", "m"]


def test_a_column_has_its_deep_part_before_its_wide_one(load):
    found = parts(load("wide_deep_partitioned")[2])
    assert found["color"] == [("one_hot", (1, 6)), ("one_hot", None)]
    assert found["age_X_item_X_work"] == [("crossed", None)]
    assert found["item"] == []


def test_shared_columns_have_one_whole_table_however_it_was_partitioned(load):
    _, reader, description = load("wide_deep_partitioned")
    (table,) = {feature(description, name).parts[0].table for name in ("home", "work")}
    assert reader.tensors[table].shape == (7, 2)


def test_buckets_are_labelled_by_range_and_hashes_not_at_all(load):
    description = load("wide_deep_partitioned")[2]
    assert feature(description, "age").parts[0].labels == {0: "< 3", 1: "3 to < 6", 2: "≥ 6"}
    assert feature(description, "age_X_item_X_work").parts[0].labels == {}
    assert feature(load("contrib_dnn_regressor")[2], "home").parts[0].labels == {}


def test_unknown_words_come_last_in_a_table_and_first_in_a_string_lookup(load):
    last = feature(load("wide_deep_partitioned")[2], "color").parts[0].labels
    first = feature(load("subclassed")[2], "color").parts[0].labels
    assert [last[row] for row in range(5)] == ["red", "green", "blue", "(unknown 1)", "(unknown 2)"]
    assert [first[row] for row in range(6)] == [
        "(empty)",
        "(unknown 1)",
        "(unknown 2)",
        "red",
        "green",
        "blue",
    ]


def test_labels_follow_their_ids_into_a_table_that_was_dealt_out(load):
    _, reader, description = load("recommender")
    part, network = feature(description, "home").parts[0], description.network
    words = np.array([[part.labels[row]] for row in range(7)], object)
    vectors = Evaluation(
        network, CheckpointWeights(reader), {network.inputs["home"]: words}, targets=[part.node]
    )
    assert words[:3, 0].tolist() == ["oslo", "kobe", "nice"]
    np.testing.assert_array_equal(vectors.output, reader.read(part.table))


def test_a_missing_vocabulary_file_keeps_the_layout_and_stops_runs(tmp_path):
    case = unpack("lists_tf2", tmp_path)
    (case.logdir / "cities.txt").unlink()
    with open_newest(case.logdir) as reader:
        description = describe(reader)
    part = feature(description, "home").parts[0]
    assert (part.kind, part.rows, part.labels) == ("embedding", (8, 10), {})
    assert "cities.txt" in " ".join(description.notes)
    assert "vocabulary for home" in description.cannot_run


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("contrib_dnn_regressor", [(None, "mean_squared_error")]),
        ("contrib_linear", [("sigmoid", "binary_crossentropy")]),
        ("exported_placeholders", [("sigmoid", None)]),
        ("factorization_machine", [("sigmoid", "binary_crossentropy")]),
        ("lists_exported_tf2", [("softmax", None)]),
        ("padded_batch", [(None, "huber")]),
        ("queue_runner", [(None, "mean_absolute_error")]),
        ("training_flags", [("softmax", "categorical_crossentropy")]),
        ("two_heads", [(None, "mean_squared_error"), ("softmax", "sparse_categorical_crossentropy")]),
    ],
)
def test_link_and_loss(load, name, expected):
    assert [(output.link, output.loss) for output in load(name)[2].network.outputs] == expected


def test_heads_have_their_own_names(load):
    assert [output.name for output in load("two_heads")[2].network.outputs] == ["y", "grade"]


@pytest.mark.parametrize(("name", "count"), [("training_flags", 4), ("two_heads", 1), ("subclassed", 1)])
def test_batch_norm_is_stated_as_standardization(load, name, count):
    assert sum(isinstance(node.op, ops.Standardize) for node in load(name)[2].network.nodes) == count


def test_a_padded_list_gives_the_same_logit_alone_as_in_any_batch(load):
    case, reader, description = load("padded_batch")
    short = min(range(len(case.outputs)), key=lambda i: len(case.rows["history"][i]))
    row = {name: values[short : short + 1] for name, values in case.rows.items()}
    assert description.network.nodes[description.network.inputs["history"]].shape == (None,)
    np.testing.assert_allclose(run_rows(description.network, reader, row)[0], case.outputs[short], atol=1e-5)


def test_datasets_that_preprocess_differently_show_the_layout_and_ask_which_to_run(load):
    description = load("two_datasets")[2]
    assert parts(description)["age"] == [("numeric", (3, 4))]
    assert "--dataset" in description.cannot_run
    assert "train.tfrecord, validation.tfrecord" in description.cannot_run
    assert "no dataset 'test'" in load("two_datasets", "test")[2].cannot_run


def test_the_chosen_dataset_decides_the_scaling(load):
    case, reader, description = load("two_datasets", "train.tfrecord")
    rows = {**case.rows, "age": [4.5 + (age - 4.5) * 2 / 5 for age in case.rows["age"]]}
    np.testing.assert_allclose(run_rows(description.network, reader, rows), case.outputs, atol=1e-4)


def test_datasets_that_preprocess_alike_need_no_choice(load):
    assert load("string_handle")[2].cannot_run is None


def test_a_recurrent_model_shows_its_features_and_says_why_it_cannot_run(load):
    description = load("recurrent")[2]
    assert parts(description) == {"history": [("embedding", (0, 4))], "z": [("numeric", (4, 5))]}
    assert "Loop" in description.cannot_run


@pytest.mark.parametrize(
    ("name", "key", "slot"),
    [
        ("string_handle", "dense/kernel/Adam_1", Slot("dense/kernel", "mean_square", "Adam", 0.0, 0.999)),
        ("string_handle", "W/Adam", Slot("W", "momentum", "Adam", 0.0, 0.9)),
        ("recommender", "items/Adam_1", Slot("items", "mean_square", "Adam", 0.0, 0.999)),
        ("factorization_machine", "z_vector/Adagrad", Slot("z_vector", "sum_square", "Adagrad", 0.25)),
        ("custom_model_fn", "dense/bias/Momentum", Slot("dense/bias", "momentum", "SGD", 0.0, 0.8)),
        ("sparse_placeholder", "table/Ftrl", Slot("table", "sum_square", "Ftrl", 0.1)),
        ("training_flags", "Variable/Adadelta", Slot("Variable", "mean_square", "Adadelta", 0.0, 0.95)),
        (
            "lists_tf1",
            "dnn/logits/kernel/RMSProp",
            Slot("dnn/logits/kernel", "mean_square", "RMSprop", 1.0, 0.9),
        ),
    ],
)
def test_slots_have_the_decay_and_initial_value_that_the_graph_states(load, name, key, slot):
    assert trace_graph(Sources(load(name)[1])).facts[key].slot == slot


@pytest.mark.parametrize("suffix", ["_embedding", "_indicator"])
@pytest.mark.parametrize(
    ("name", "column"),
    [("contrib_dnn_regressor", "home"), ("contrib_linear", "home"), ("wide_deep_partitioned", "color")],
)
def test_only_the_suffix_that_tensorflow_added_is_taken_off(load, name, column, suffix):
    case, reader, _ = load(name)

    def renamed(text):
        return text.replace(column, column + suffix)

    meta = MetaGraphDef.FromString(reader.record("meta_graph"))
    for node in meta.graph_def.node:
        node.name, node.input[:] = renamed(node.name), map(renamed, list(node.input))
        if "value" in node.attr:
            texts = node.attr["value"].tensor.string_val
            texts[:] = [renamed(text.decode("latin-1")).encode("latin-1") for text in texts]
    numbers = (key for key, info in reader.tensors.items() if info.numeric)
    other = MemoryReader({renamed(key): reader.read(key) for key in numbers})
    other.record = {"meta_graph": meta.SerializeToString()}.get
    assert set(describe(other).network.inputs) == set(map(renamed, case.rows))
