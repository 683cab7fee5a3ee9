"""Graphs and SavedModels that the installed TensorFlow writes."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_featimp.errors import CannotRunError
from tb_featimp.importers.describe import describe
from tb_featimp.runtime.worker.client import Worker
from tests.graph_fixtures import open_newest, run_rows

v1 = tf.compat.v1
RNG = np.random.default_rng(0)
X = RNG.normal(size=(6, 4)).astype("float32")
MATRIX = {f"column {i}": X[:, i].tolist() for i in range(4)}
COLORS = ["red", "blue", "odd", "green", "other", "red"]


def dense(x, units, name=None):
    kernel = v1.Variable(RNG.normal(size=(x.shape[-1], units)).astype("float32"), name=name)
    return x @ kernel + v1.Variable(tf.ones([units]))


def save(folder, build, feed=None, meta=True):
    """Saves the graph that `build` makes of a matrix. Gives its output for `X`, and its GraphDef."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, y = v1.placeholder(tf.float32, [None, 4], "x"), v1.placeholder(tf.float32, [None, 1], "y")
        output = build(x)
        tf.reduce_mean(tf.square(output - y))
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        v1.train.Saver().save(session, str(folder / "model.ckpt"), write_meta_graph=meta)
        return session.run(output, {x: X, **(feed or {})}), graph.as_graph_def(add_shapes=True)


def described(folder, **options):
    reader = open_newest(folder)
    return reader, describe(reader, **options)


def rows_by_name(description):
    return {feature.name: feature.parts[0].rows for feature in description.features}


BODIES = {
    "slices": lambda x: tf.concat([x[:, 2:], *tf.split(x, [1, -1], 1), x[:, ::-2]], 1),
    "stacks": lambda x: tf.transpose(tf.stack(tf.unstack(x, axis=1)[::-1])),
    "transposes": lambda x: tf.reshape(tf.transpose(tf.reshape(x, [-1, 2, 2]), [0, 2, 1]), [-1, 4]),
    "tiles": lambda x: tf.concat([tf.tile(x, [1, 2]), tf.tile([[1.0, 2.0]], [tf.shape(x)[0], 1])], 1),
    "gathers": lambda x: tf.gather(x, [3, 3, 0], axis=1),
    "chooses": lambda x: tf.where(x > 0, tf.math.log1p(tf.abs(x)), tf.clip_by_value(x, -0.5, 0.5)),
    "contracts": lambda x: tf.einsum("bi,bj->bij", x, x)[:, 1] + tf.nn.l2_normalize(x, 1),
    "reduces": lambda x: x - tf.reduce_max(x, 1, keepdims=True) + tf.nn.log_softmax(x),
    "branches": lambda x: tf.cond(v1.placeholder_with_default(False, []), lambda: 2 * x, lambda: x - 1),
    "calls": lambda x: tf.function(tf.function(tf.nn.gelu))(x),
}


@pytest.mark.parametrize("name", BODIES)
def test_operations_give_what_tensorflow_gives(tmp_path, name):
    expected, _ = save(tmp_path, lambda x: dense(BODIES[name](x), 1))
    reader, description = described(tmp_path)
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)


def test_a_matrix_is_split_into_columns_that_keep_their_rows_when_moved(tmp_path):
    save(tmp_path, lambda x: dense(tf.nn.relu(dense(tf.concat([x[:, 2:], x[:, :2]], 1), 3)), 1))
    expected = {"x[2]": (0, 1), "x[3]": (1, 2), "x[0]": (2, 3), "x[1]": (3, 4)}
    assert rows_by_name(described(tmp_path)[1]) == expected


def variable(*shape):
    return v1.Variable(RNG.normal(size=shape).astype("float32"), name="first")


# The first layer, and the axis of its kernel along which the columns lie.
KERNELS = {
    "transpose_b": (lambda x: tf.matmul(x, variable(3, 4), transpose_b=True), 1),
    "transposed variable": (lambda x: x @ tf.transpose(variable(3, 4)), 1),
    "einsum": (lambda x: tf.einsum("bi,ui->bu", x, variable(3, 4)), 1),
    "einsum, kernel first": (lambda x: tf.einsum("hik,...i->...kh", variable(2, 4, 3), x), 1),
    "tensordot": (lambda x: tf.tensordot(x, variable(3, 2, 4), [[1], [2]]), 2),
    "tensordot over two axes": (lambda x: tf.tensordot(tf.stack([x, x * x], 2), variable(4, 2, 3), 2), 0),
    "tokenizer": (lambda x: x[..., None] * variable(4, 3) + v1.Variable(tf.ones((4, 3))), 0),
    "tokenizer with a batch axis": (lambda x: variable(1, 4, 3) * tf.expand_dims(x, -1), 1),
}


@pytest.mark.parametrize("name", KERNELS)
def test_columns_own_rows_of_a_kernel_in_any_layout(tmp_path, name):
    first, axis = KERNELS[name]

    def build(x):
        hidden = tf.tanh(first(x))
        return dense(tf.reshape(hidden, [-1, hidden.shape[1:].num_elements()]), 1)

    expected, _ = save(tmp_path, build)
    reader, description = described(tmp_path)
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)
    parts = [feature.parts[0] for feature in description.features]
    assert [(p.kernel, p.rows, p.axis) for p in parts] == [("first", (i, i + 1), axis) for i in range(4)]


def test_of_two_logged_graphs_that_fit_the_one_that_covers_more_is_used(tmp_path):
    def tower(x):
        return dense(x, 1, "tower")

    _, part = save(tmp_path / "part", tower)
    _, whole = save(tmp_path / "whole", lambda x: tower(x) + dense(tf.tanh(x), 1, "other"), meta=False)
    logged = [graph.SerializeToString() for graph in (part, whole)]
    _, description = described(tmp_path / "whole", logged_graphs=lambda: logged)
    assert {part.table for part in description.features[0].parts} == {"tower", "other"}


def test_of_two_signatures_the_one_that_covers_more_is_used(tmp_path):
    module = tf.Module()
    module.first, module.last = tf.Variable(tf.ones((4, 3))), tf.Variable(tf.ones((3, 1)))
    spec = [tf.TensorSpec([None, 4], name="x")]
    signatures = {
        "embed": tf.function(lambda x: x @ module.first, input_signature=spec, autograph=False),
        "score": tf.function(lambda x: x @ module.first @ module.last, input_signature=spec, autograph=False),
    }
    tf.saved_model.save(module, str(tmp_path), signatures)
    reader, description = described(tmp_path)
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX)[:, 0], 3 * X.sum(1), atol=1e-4)


def test_an_exported_attention_model_needs_no_tensorflow(tmp_path):
    x = keras.Input((4,), name="x")
    tokens = keras.layers.EinsumDense("ab,bc->abc", (4, 3))(x)
    mixed = keras.layers.MultiHeadAttention(2, 2)(tokens, tokens)
    model = keras.Model(x, keras.layers.Dense(1)(keras.layers.Flatten()(mixed)))
    expected = model(X)
    model.export(tmp_path, verbose=False)
    reader, description = described(tmp_path)
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)


def test_a_column_keeps_its_name_when_given_an_axis_first(tmp_path):
    def build(_):
        raw = [v1.placeholder(tf.float32, [None])[:, None] for _ in range(2)]
        columns = []
        for name, values in zip(("size", "age"), raw, strict=True):
            with tf.name_scope(f"input_layer/{name}/"):
                columns.append(tf.reshape(values, [-1, 1]))
        feed.update({values.op.inputs[0]: X[:, 0] for values in raw})
        return dense(tf.nn.relu(dense(tf.concat(columns, 1), 3)), 1)

    feed = {}
    save(tmp_path, build, feed)
    assert rows_by_name(described(tmp_path)[1]) == {"size": (0, 1), "age": (1, 2)}


def test_dropout_and_noise_are_off_where_only_training_was_saved(tmp_path):
    def build(x):
        noisy = tf.nn.dropout(x + tf.random.normal(tf.shape(x)), 0.4)
        return noisy @ v1.Variable(tf.ones((4, 1)))

    save(tmp_path, build)
    reader, description = described(tmp_path)
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX)[:, 0], X.sum(1), atol=1e-5)


@pytest.mark.parametrize(
    ("body", "named"),
    [(lambda x: x - tf.reduce_mean(x, 0), "Mean"), (lambda x: x[::-1], "StridedSlice")],
)
def test_a_model_that_mixes_the_rows_of_a_batch_is_not_run(tmp_path, body, named):
    save(tmp_path, lambda x: dense(body(x), 1))
    assert named in described(tmp_path)[1].cannot_run


@pytest.mark.slow
def test_an_unknown_operation_runs_in_tensorflow_and_a_python_call_is_refused(tmp_path):
    def convolution(x):
        maps = tf.nn.conv2d(tf.reshape(x, [-1, 2, 2, 1]), v1.Variable(X.reshape(2, 2, 1, 6)), 1, "SAME")
        return dense(tf.reshape(tf.cumsum(maps, 3), [-1, 24]), 1)

    def python(x):
        return dense(tf.ensure_shape(v1.py_func(np.sin, [x], tf.float32), [None, 4]), 1)

    expected, _ = save(tmp_path / "a", convolution)
    save(tmp_path / "b", python)
    worker = Worker(120)
    try:
        reader, description = described(tmp_path / "a")
        assert [op.name for op in description.network.opaque.values()] == ["Conv2D", "Cumsum"]
        np.testing.assert_allclose(
            run_rows(description.network, reader, MATRIX, worker.run), expected, atol=1e-4
        )
        reader, description = described(tmp_path / "b")
        with pytest.raises(CannotRunError, match="PyFunc"):
            run_rows(description.network, reader, MATRIX, worker.run)
    finally:
        worker.stop()


def test_a_large_constant_serves_as_a_table_without_being_copied(tmp_path):
    table = RNG.normal(size=(70_000, 4)).astype("float32")

    def build(x):
        ids = tf.cast(tf.abs(x[:, 0]) * 1000, tf.int32)
        return dense(tf.gather(tf.constant(table, name="vectors"), ids), 1)

    expected, _ = save(tmp_path, build)
    reader, description = described(tmp_path)
    assert description.network.large_constants == {"vectors": table.nbytes}
    assert not description.network.constants["vectors"].flags.owndata
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)


def test_a_vocabulary_that_does_not_fit_its_table_gives_a_warning_and_no_labels(tmp_path):
    def build(_):
        words = tf.lookup.KeyValueTensorInitializer(["a", "b", "c"], tf.range(3, dtype=tf.int64))
        ids = tf.lookup.StaticVocabularyTable(words, 2).lookup(v1.placeholder(tf.string, [None], "word"))
        return dense(tf.gather(v1.Variable(tf.ones((9, 2))), ids), 1)

    save(tmp_path, build, {"word:0": COLORS})
    description = described(tmp_path)[1]
    assert description.features[0].parts[0].labels == {}
    assert "word has 5 ids but 9 rows" in " ".join(description.notes)


def test_a_step_variable_is_no_weight_even_if_it_is_trainable(tmp_path):
    def build(x):
        output = dense(x, 1)
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(output), v1.Variable(0, name="n"))
        return output

    save(tmp_path, build)
    step = described(tmp_path)[1].variables["n"]
    assert (step.role, step.counts_updates) == ("other", True)


def test_a_loader_in_python_gives_the_inputs(tmp_path):
    def build(_):
        rows = tf.data.Dataset.range(6).map(
            lambda i: tf.numpy_function(lambda i: (X[i], X[i, :1]), [i], [tf.float32] * 2)
        )
        x, _ = v1.data.make_one_shot_iterator(rows.batch(6)).get_next()
        return dense(tf.reshape(x, [-1, 4]), 1)

    expected, _ = save(tmp_path, build)
    reader, description = described(tmp_path)
    assert "A Python function loads the rows" in description.notes[0]
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)


def test_preprocessing_that_cannot_be_followed_is_pointed_out(tmp_path):
    def build(_):
        rows = tf.data.Dataset.from_tensor_slices(X).map(lambda x: 2 * x).scan(0, lambda s, x: (s, x))
        return dense(v1.data.make_one_shot_iterator(rows.batch(6)).get_next(), 1)

    save(tmp_path, build)
    assert "before the input pipeline's Scan stage" in described(tmp_path)[1].notes[0]


@pytest.mark.parametrize("rescale", [tf.identity, tf.math.log1p])
def test_a_rescaled_label_is_pointed_out(tmp_path, rescale):
    def build(x):
        output = dense(x, 1)
        tf.square(output - rescale(v1.placeholder(tf.float32, [None, 1])))
        return output

    save(tmp_path, build)
    notes = " ".join(described(tmp_path)[1].notes)
    assert ("rescales the label" in notes) == (rescale is not tf.identity)


def test_of_two_unconnected_models_the_last_is_shown_with_a_note(tmp_path):
    def build(x):
        earlier = dense(v1.placeholder(tf.float32, [None, 2]), 1)
        tf.square(earlier - v1.placeholder(tf.float32, [None, 1]))
        return dense(x, 1)

    save(tmp_path, build)
    description = described(tmp_path)[1]
    assert len(description.features) == 4
    assert "2 unconnected models" in description.notes[0]


@pytest.mark.parametrize("place", ["events", "graph.pbtxt"])
def test_with_no_meta_file_a_graph_is_used_only_if_it_fits_the_checkpoint(tmp_path, place):
    _, other = save(tmp_path / "other", lambda x: dense(dense(x, 5), 1))
    expected, own = save(tmp_path / "own", lambda x: dense(dense(x, 3), 1), meta=False)

    def with_graph(graph):
        if place == "events":
            return described(tmp_path / "own", logged_graphs=lambda: [b"\xff", graph.SerializeToString()])
        tf.io.write_graph(graph, str(tmp_path / "own"), place)
        return described(tmp_path / "own")

    assert with_graph(other)[1].network is None
    reader, description = with_graph(own)
    assert place.removesuffix("s") in description.source
    np.testing.assert_allclose(run_rows(description.network, reader, MATRIX), expected, atol=1e-4)


class Module(tf.Module):
    def __init__(self, words, hidden=5):
        self.words = tf.lookup.StaticVocabularyTable(words, 2)
        shapes = [(5, 4), (5, hidden), (hidden, 1)]
        self.table, self.kernel, self.top = (tf.Variable(RNG.normal(size=s).astype("f")) for s in shapes)

    def compute(self, z, color):
        return self.of_ids(z, self.words.lookup(color))

    def of_ids(self, z, color):
        return tf.tanh(tf.concat([z[:, None], tf.gather(self.table, color)], 1) @ self.kernel) @ self.top


def listed_words():
    return tf.lookup.KeyValueTensorInitializer(["red", "green", "blue"], tf.range(3, dtype=tf.int64))


@pytest.mark.parametrize("has_signature", [True, False])
@pytest.mark.parametrize("in_asset", [True, False])
def test_a_module_gives_what_it_computes(tmp_path, has_signature, in_asset):
    (tmp_path / "words.txt").write_text("red\ngreen\nblue\n")
    index = tf.lookup.TextFileIndex
    file = (str(tmp_path / "words.txt"), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    module = Module(tf.lookup.TextFileInitializer(*file) if in_asset else listed_words())
    specs = [tf.TensorSpec([None]), tf.TensorSpec([None], tf.string)] if has_signature else None
    module.predict = tf.function(module.compute, input_signature=specs)
    expected = module.predict(tf.constant(X[:, 0]), tf.constant(COLORS))
    tf.saved_model.save(module, str(tmp_path / "saved"))
    reader, description = described(tmp_path / "saved")
    assert rows_by_name(description) == {"z": (0, 1), "color": (1, 5)}
    assert description.features[1].parts[0].labels[2] == "blue"
    rows = {"color": COLORS, "z": X[:, 0].tolist()}
    np.testing.assert_allclose(run_rows(description.network, reader, rows), expected, atol=1e-4)


@pytest.mark.parametrize(("hidden", "can_tell"), [(3, True), (4, False)])
def test_a_logged_function_is_tied_to_variables_only_where_no_two_could_be_swapped(
    tmp_path, hidden, can_tell
):
    module, arguments = (
        Module(listed_words(), hidden),
        (tf.constant(X[:, 0]), tf.constant([0, 1, 2, 3, 4, 0])),
    )
    graph = tf.function(module.of_ids).get_concrete_function(*arguments).graph.as_graph_def(add_shapes=True)
    tf.train.Checkpoint(model=module).save(str(tmp_path / "ckpt"))
    reader, description = described(tmp_path, logged_graphs=lambda: [graph.SerializeToString()])
    assert (description.network is not None) == can_tell
    if can_tell:
        rows = {"z": X[:, 0].tolist(), "color": [0, 1, 2, 3, 4, 0]}
        np.testing.assert_allclose(
            run_rows(description.network, reader, rows), module.of_ids(*arguments), atol=1e-4
        )


def test_a_keras_export_gives_what_the_model_gives(tmp_path):
    layers = keras.layers
    z, color = keras.Input((1,), name="z"), keras.Input((1,), name="color", dtype="string")
    words = layers.StringLookup(vocabulary=["red", "green", "blue"], num_oov_indices=2)(color)
    pieces = [
        layers.Flatten()(layers.Embedding(5, 2)(words)),
        layers.Normalization(mean=0.5, variance=2.0)(z),
        layers.Discretization([0.0], output_mode="one_hot")(z),
    ]
    hidden = layers.Dropout(0.5)(layers.Dense(4, "gelu")(layers.Concatenate()(pieces)))
    logits = layers.Dense(3)(layers.LayerNormalization()(layers.BatchNormalization()(hidden)))
    keras.Model([z, color], layers.Softmax()(logits)).export(str(tmp_path), verbose=False)
    expected = keras.Model([z, color], logits)([tf.constant(X[:, :1]), tf.constant(COLORS)[:, None]])
    reader, description = described(tmp_path)
    assert rows_by_name(description) == {"color": (0, 2), "z": (2, 3)}
    assert description.features[0].parts[0].labels[2] == "red"
    assert description.network.outputs[0].link == "softmax"
    rows = {"z": X[:, 0].tolist(), "color": COLORS}
    np.testing.assert_allclose(run_rows(description.network, reader, rows), expected, atol=1e-4)
