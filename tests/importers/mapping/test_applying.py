"""What a mapping does to a model's description."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers, ops

from tb_featimp.importers.describe import describe
from tb_featimp.importers.mapping import apply_mapping, read_mapping, starter
from tests.importers.keras.helpers import KERAS2, layout, opened, outputs, part_of, save, scrambled
from tests.keras_models import features_of, matrix_model, tabular_model, tabular_rows

ROWS = tabular_rows(12)
COLOURS = np.array(["red", "green", "blue"])


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.shop_embedding, self.bonus_embedding = layers.Embedding(20, 2), layers.Embedding(20, 1)
        self.hidden, self.norm, self.last = layers.Dense(4), layers.BatchNormalization(), layers.Dense(1)

    def call(self, x):
        shop, hot = x["shop"][:, 0], ops.cast(x["colour"] == COLOURS, "float32")
        joined = ops.concatenate([(x["z"] - 50) / 10, self.shop_embedding(shop), hot], -1)
        return self.last(ops.tanh(self.norm(self.hidden(joined)))) + self.bonus_embedding(shop)


CHAIN = """
features:
  - {name: z, mean: 50, variance: 100}
  - {name: shop, table: shop_embedding/embeddings}
  - {name: colour, vocabulary: [red, green, blue]}
  - {name: shop, table: bonus_embedding/embeddings, kind: one_hot}
layers:
  - {kernel: hidden/kernel, bias: hidden/bias, activation: linear}
  - mean: norm/moving_mean
    variance: norm/moving_variance
    scale: norm/gamma
    offset: norm/beta
    activation: tanh
  - {kernel: last/kernel, bias: last/bias, activation: linear}
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """By name, a model and the folder that holds it."""
    subclassed = Subclassed()
    subclassed(features_of(ROWS))
    models = {
        "matrix": (matrix_model(5), "model.keras"),
        "stack": (matrix_model(5), "model.weights.h5"),
        "tabular": (tabular_model(ROWS), "model.keras"),
        "logged": (tabular_model(ROWS), "model.weights.h5"),
        "subclassed": (subclassed, "checkpoint"),
    }
    return {
        name: (model, save(scrambled(model), tmp_path_factory.mktemp(name), file))
        for name, (model, file) in models.items()
    }


@pytest.fixture
def mapped(saved, tmp_path):
    def mapped(name, text, rows=None):
        """The description or, given rows, the outputs."""
        model, folder = saved[name]
        (tmp_path / "mapping").write_text(text or "")
        mapping = text and read_mapping(tmp_path / "mapping")
        logged = [model.to_json().encode()] if name == "logged" else []
        with opened(folder) as reader:
            description = describe(reader, mapping=mapping, logged_configs=lambda: logged)
            return description if rows is None else outputs(description, reader, rows)

    return mapped


def outline(description):
    return [
        (feature.name, [(p.kind, p.kernel, p.rows, p.table, p.categories, p.labels) for p in feature.parts])
        for feature in description.features
    ]


@pytest.mark.parametrize("name", ["matrix", "stack", "tabular", "logged", "subclassed"])
def test_the_starter_reads_back_to_the_same_layout(name, mapped):
    before = mapped(name, None)
    after = mapped(name, starter(before))
    assert "mapping file" in after.source
    assert outline(after) == outline(before)


def test_the_starter_of_a_model_with_crosses_reads_back(tmp_path):
    with opened(KERAS2 / "feature_columns/saved") as reader:
        before = describe(reader)
        (tmp_path / "mapping").write_text(starter(before))
        after = describe(reader, mapping=read_mapping(tmp_path / "mapping"))
    assert (outline(after), after.cannot_run) == (outline(before), None)


def test_renaming_columns_keeps_the_record_of_large_constants(mapped, tmp_path):
    plain, constants = mapped("matrix", None), {"vectors": 1 << 20}
    before = replace(plain, network=replace(plain.network, large_constants=constants))
    (tmp_path / "mapping").write_text("z,a,m,c,b")
    after = apply_mapping(read_mapping(tmp_path / "mapping"), before)
    assert (list(after.network.inputs), after.network.large_constants) == (list("zamcb"), constants)


def test_the_starters_layers_make_a_network_once_their_activations_are_given(mapped, saved):
    head, _, tail = starter(mapped("stack", None)).partition("# layers:")
    tail = tail.replace("\n# ", "\n").replace("unknown", "relu", 1).replace("unknown", "linear")
    values = np.random.default_rng(0).normal(size=(4, 5))
    actual = mapped("stack", f"{head}layers:{tail}", {f"input[{i}]": values[:, i] for i in range(5)})
    np.testing.assert_allclose(actual, saved["stack"][0](values), rtol=1e-4)


@pytest.mark.parametrize("name", ["matrix", "stack"])
def test_a_list_names_the_columns_of_a_matrix_in_its_own_order(name, mapped):
    assert layout(mapped(name, "z,a,m,c,b")) == {n: [("numeric", (i, i + 1))] for i, n in enumerate("zamcb")}


@pytest.mark.parametrize(
    "colour",
    [
        "{name: colour, vocabulary: [red, green, blue]}",
        "{name: colour, vocabulary: [red, green, blue], rows: [1, 4]}",
        "{name: colour, vocabulary: [red, green, blue], column: ['input[1]', 'input[2]', 'input[3]']}",
    ],
)
def test_columns_grouped_into_a_one_hot_take_the_raw_word(colour, mapped, saved):
    text = f"features: [a, {colour}, {{name: z, mean: 50, variance: 100}}]"
    description = mapped("matrix", text)
    assert layout(description)["colour"] == [("one_hot", (1, 4))]
    assert part_of(description, "colour").labels == dict(enumerate(COLOURS))
    matrix = np.hstack([ROWS["a"], ROWS["colour"] == COLOURS, (ROWS["z"] - 50) / 10])
    np.testing.assert_allclose(mapped("matrix", text, ROWS), saved["matrix"][0](matrix), rtol=1e-4, atol=1e-6)


def test_renaming_and_labelling_a_traced_feature(mapped):
    shops = [f"shop {i}" for i in range(29)]
    text = "features: [{name: age, column: z}, {name: store, table: shop_embedding/embeddings, %s}]"
    for takes_ids, dtype in (("yes", "int"), ("no", "string")):
        description = mapped(
            "tabular", text % f"vocabulary: {shops}, unknown_last: 1, takes_ids: {takes_ids}"
        )
        assert list(layout(description)) == ["age", "a", "m", "colour", "store"]
        assert part_of(description, "store").labels == dict(enumerate([*shops, "(unknown)"]))
        assert description.network.nodes[description.network.inputs["store"]].dtype == dtype


def test_a_supplied_vocabulary_lets_the_model_run(mapped, saved):
    model = saved["logged"][0]
    assert "no vocabulary for colour" in mapped("logged", None).cannot_run
    words = next(map(str, w) for layer in model.layers if (w := getattr(layer, "get_vocabulary", list)()))
    text = f"features: [{{name: colour, vocabulary: {list(words)}}}]"
    assert mapped("logged", text).notes == ()
    np.testing.assert_allclose(mapped("logged", text, ROWS), model(features_of(ROWS)), rtol=1e-4)


def test_a_subclassed_model_runs_from_its_mapping(mapped, saved):
    assert mapped("subclassed", CHAIN).notes == ()
    assert layout(mapped("subclassed", CHAIN))["shop"] == [("embedding", (1, 3)), ("one_hot", None)]
    expected = saved["subclassed"][0](features_of(ROWS))
    np.testing.assert_allclose(mapped("subclassed", CHAIN, ROWS), expected, rtol=1e-4, atol=1e-6)


def test_weights_that_the_layers_leave_out_are_named(mapped):
    assert "last/bias" in mapped("subclassed", CHAIN.replace("bias: last/bias, ", "")).notes[0]


def test_rows_without_layers_leave_the_other_tables_in_place(mapped):
    text = "kernel: hidden/kernel\nfeatures: [{name: store, table: shop_embedding/embeddings, rows: [1, 3]}]"
    assert layout(mapped("subclassed", text)) == {
        "store": [("embedding", (1, 3))],
        "bonus": [("embedding", None)],
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("matrix", "a,b,c,d,e,label", "names 6 columns, but the model's input has 5"),
        ("matrix", "a,b,c", "names 3 columns"),
        ("stack", "a,b,c", "take 3 rows, but layers/dense/vars/0 has 5"),
        ("matrix", "[{name: a, rows: [0, 2]}, {name: b, rows: 1}]", "'a' and 'b' overlap"),
        ("stack", "[{name: a, rows: [0, 2]}, {name: b, rows: 1}]", "'a' and 'b' overlap"),
        ("stack", "[{name: a, rows: 7}]", "beyond the 5"),
        ("matrix", "[{name: a, rows: [0, 3], vocabulary: [x, y]}]", "makes 2 rows, but the model has 3"),
        ("tabular", "[{name: shop, vocabulary: [x, y]}]", "makes 2 rows, but the model has 30"),
        ("tabular", "[color]", "The nearest is 'colour'"),
        ("tabular", "[{name: a, column: z}]", "would have this name"),
        ("tabular", "[{name: x, rows: [2, 4]}]", "not the rows of whole columns"),
        (
            "subclassed",
            "[{name: x, table: shop_embeding}]",
            "The nearest is 'model/shop_embedding/_embeddings'",
        ),
        ("subclassed", "[a, b]", "nothing says where it enters"),
        ("subclassed", CHAIN.replace("embeddings}", "embeddings, rows: unknown}"), "rows"),
        ("subclassed", CHAIN.replace("embeddings}", "embeddings, rows: [1, 4]}"), "2 wide"),
        ("subclassed", CHAIN.replace("last/kernel", "hidden/kernel"), "Layer 3 does not fit the 4 values"),
        ("subclassed", CHAIN.replace("tanh", "tahn"), "no activation 'tahn'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mapping_that_does_not_fit_is_refused_with_the_cause(name, text, message, mapped):
    description = mapped(name, text)
    assert message in description.notes[0]
    assert description.cannot_run == description.notes[0]
    assert outline(description) == outline(mapped(name, None))
