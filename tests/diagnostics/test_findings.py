"""Each rule on planted weights or on a model trained to have the fault, through the whole report."""

import dataclasses

import numpy as np
import pytest

import tb_featimp
from tb_featimp.data.inference import Inputs, RowUsage
from tb_featimp.diagnostics.findings import History, Snapshot, find
from tb_featimp.diagnostics.scan import scan_checkpoint
from tb_featimp.network.description import Description, Feature, Part, Variable
from tb_featimp.results.importance import Ranking, Score
from tb_featimp.results.statistics import Block
from tests.memory import MemoryReader

FEATURES = (
    Feature("age", (Part("numeric", "kernel", (0, 1)),)),
    Feature("price", (Part("numeric", "kernel", (1, 2)),)),
    Feature("city", (Part("embedding", "kernel", (2, 18), "table", 400),)),
)


def healthy(count=4):
    random = np.random.default_rng(0)
    shapes = {"kernel": (18, 8), "bias": (8,), "table": (400, 16)}
    return [{key: random.normal(size=shape) for key, shape in shapes.items()} for _ in range(count)]


def history(checkpoints, importance=None, *, features=FEATURES, seen=None, trust="high", steps=None):
    variables = {key: Variable(v.shape, "float32", "weight", "") for key, v in checkpoints[-1].items()}
    description = Description(variables, features, None, "planted")
    blocks = [*map(Block, variables), *(block for f in features for block in description.blocks(f))]
    snapshots = []
    for index, arrays in enumerate(checkpoints):
        values = importance[index] if importance else [1.0] * len(features)
        scores = [
            Score(feature.name, value, value / sum(values), 0.0, "planted", trust)
            for feature, value in zip(features, values, strict=True)
        ]
        statistics = {b: d.statistics for b, d in scan_checkpoint(MemoryReader(arrays), blocks).items()}
        step = steps[index] if steps else 100 * (index + 1)
        snapshots.append(Snapshot(step, Ranking("planted", tuple(scores), trust), statistics))
    usages = {Block("table"): RowUsage(seen, np.arange(seen), np.full(seen, 1 / seen), True)} if seen else {}
    return History(description, Inputs(usages, None, ""), MemoryReader(checkpoints[-1]), "step", snapshots)


def only(planted, kind):
    (finding,) = find(planted)
    assert finding.kind == kind
    return finding


def test_healthy_weights_give_no_finding():
    assert find(history(healthy(), seen=300)) == ()


def test_one_nan_names_the_feature_and_the_first_bad_step_even_when_the_files_are_gone():
    checkpoints = healthy()
    checkpoints[1]["kernel"][1, 3] = np.nan
    for later in checkpoints[2:]:
        later["kernel"][:] = later["table"][:] = np.nan
    finding = only(dataclasses.replace(history(checkpoints), inputs=None, newest=None), "non_finite")
    assert (finding.severity, finding.feature, finding.step) == ("alarm", "price", 200)
    assert "All were finite at step 100" in finding.message
    assert finding.evidence == "price: 1 of 8 values."


def test_a_nan_outside_any_feature_names_the_variable_and_a_recovery():
    checkpoints = healthy()
    checkpoints[0]["bias"][0] = np.inf
    finding = only(history(checkpoints), "non_finite")
    assert (finding.feature, finding.variable) == (None, "bias")
    assert "newest checkpoint has none" in finding.message


def test_exploding_weights_name_the_feature_and_the_first_step():
    checkpoints = healthy()
    checkpoints[2]["kernel"][0] *= 1e3
    checkpoints[3]["kernel"] *= 1e7
    finding = only(history(checkpoints), "exploding")
    assert (finding.severity, finding.feature, finding.step) == ("alarm", "age", 300)
    assert "price" not in finding.message


def test_weights_that_grow_steadily_to_the_labels_scale_raise_no_alarm():
    checkpoints, steps = healthy(), [0, 10, 1_000, 100_000]
    for arrays, step in zip(checkpoints, steps, strict=True):
        arrays["kernel"][1] = 0.5 * step
    finding = only(history(checkpoints, steps=steps), "large_weights")
    assert (finding.severity, finding.feature) == ("advice", "price")


@pytest.mark.parametrize(("since", "steps"), [(0, [100]), (1, [200]), (2, [])])
def test_an_embedding_is_frozen_if_it_never_moved_or_stood_still_twice(since, steps):
    checkpoints = healthy()
    for arrays in checkpoints[since:]:
        arrays["table"] = checkpoints[since]["table"]
    assert [(f.kind, f.step) for f in find(history(checkpoints))] == [("frozen", step) for step in steps]


def test_one_checkpoint_saved_twice_is_not_frozen():
    assert find(history(healthy(1) * 2)) == ()


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 1), (1e-9, 0), (0, 0)])
def test_a_collapsed_embedding_is_an_alarm(scale, offset):
    checkpoints = healthy()
    checkpoints[-1]["table"] = checkpoints[-1]["table"] * scale + offset
    assert only(history(checkpoints), "collapsed").feature == "city"


def test_a_large_table_of_zeros_with_one_trained_row_has_not_collapsed():
    (arrays,) = healthy(1)
    arrays["table"] = np.zeros((200_000, 2))
    arrays["table"][7] = 1
    assert find(history([arrays])) == ()


def test_a_mostly_unused_table_states_the_saving():
    finding = only(history(healthy(), seen=60), "unused_rows")
    assert "5,440 of the model's 6,552 parameters" in finding.message
    assert "60 of 400 rows" in finding.evidence


def test_width_is_judged_on_the_looked_up_rows():
    checkpoints = healthy()
    checkpoints[-1]["table"][:300, 2:] *= 0.01
    assert "5,600 of" in only(history(checkpoints, seen=300), "too_wide").message
    assert find(history(checkpoints)) == ()


def test_no_parameter_is_saved_twice():
    checkpoints = healthy()
    checkpoints[-1]["table"][:, 2:] *= 0.01
    unused, wide = find(history(checkpoints, seen=100))
    assert (f"up to {300 * 16:,} " in unused.message, f"up to {100 * 14:,} " in wide.message) == (True, True)


def test_a_feature_is_called_ignored_only_on_a_trusted_ranking():
    importance = [[1, 0.004, 0.02]] * 4
    finding = only(history(healthy(), importance), "ignored")
    assert finding.evidence == "price: 0.4% of the top feature's estimated effect."
    assert find(history(healthy(), importance, trust="low")) == ()


def test_no_effect_at_all_is_called_ignored_only_where_the_weights_are_zero():
    checkpoints, importance = healthy(1), [[0, 0, 1]]
    checkpoints[0]["kernel"][1] = 0
    assert only(history(checkpoints, importance), "ignored").evidence == "price: its weights are all zero."


def test_a_feature_with_one_category_in_training_is_not_called_ignored():
    found = {finding.kind: finding for finding in find(history(healthy(), [[1, 1, 0]] * 4, seen=1))}
    assert found["single_valued"].evidence == "city: only row 0 was looked up."
    assert "ignored" not in found


def test_a_thousand_ignored_features_are_one_short_finding():
    features = tuple(Feature(f"{{x{i}}}", (Part("numeric"),)) for i in range(1001))
    finding = only(history(healthy(1), [[1] + [1e-3] * 1000], features=features), "ignored")
    assert "“{x4}” and 996 more" in finding.message
    assert len(finding.message + finding.evidence) < 500


def test_a_late_rise_is_noted_without_blaming_the_features_whose_share_it_takes():
    finding = only(history(healthy(), [[1, 1, 0.2], [1, 1, 0.2], [1, 1, 2], [1, 1, 8]]), "rose")
    assert finding.evidence == "city: 9.1% of all importance at step 200, 80% at step 400."


def test_a_fall_is_noted_but_not_the_settling_after_the_first_checkpoint():
    assert only(history(healthy(), [[1, 1, 1]] * 3 + [[1, 0.1, 1]]), "fell").feature == "price"
    assert find(history(healthy(), [[1, 1, 1]] + [[1, 0.1, 1]] * 3)) == ()


def trained(folder, *, optimizer="adam", price_scale=1, rows=30, frozen=False, epochs=3, batch_size=32):
    """The findings, by kind, of a Keras model whose label depends on all its inputs."""
    import keras

    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    age, price, city = random.normal(size=(2048, 1)), random.normal(size=(2048, 1)), np.arange(2048) % 30
    label = age + price + random.normal(size=(30, 1))[city]
    inputs = [keras.Input((1,), name="age"), keras.Input((1,), name="price")]
    inputs.append(keras.Input((), dtype="int32", name="city"))
    embedded = keras.layers.Embedding(rows, 4, trainable=not frozen)(inputs[2])
    hidden = keras.layers.Dense(16, "relu")(keras.layers.Concatenate()([*inputs[:2], embedded]))
    model = keras.Model(inputs, keras.layers.Dense(1)(hidden))
    model.compile(optimizer, "mse")
    saver = keras.callbacks.ModelCheckpoint(f"{folder}/epoch-{{epoch}}.keras")
    model.fit([age, price * price_scale, city], label, batch_size, epochs, verbose=0, callbacks=[saver])
    (report,) = tb_featimp.report(str(folder)).models
    return {finding.kind: finding for finding in report.findings}


def test_a_healthy_trained_model_gets_no_finding(tmp_path):
    assert trained(tmp_path) == {}


def test_a_raw_column_and_an_oversized_table_are_found_in_a_trained_model(tmp_path):
    found = trained(tmp_path, price_scale=500, rows=1000)
    assert found["large_scale"].message.startswith("“price” enters")
    assert "30 of 1,000 rows" in found["unused_rows"].evidence
    assert all(finding.severity != "alarm" for finding in found.values())


def test_a_barely_trained_model_is_not_told_to_shrink_its_table(tmp_path):
    assert trained(tmp_path, rows=1000, epochs=1, batch_size=2048) == {}


def test_a_diverged_run_gets_one_alarm_and_nothing_inferred_from_its_weights(tmp_path):
    found = trained(tmp_path, optimizer="sgd", price_scale=1e6, rows=1000)
    assert [(kind, finding.step) for kind, finding in found.items()] == [("non_finite", 1)]


def test_an_untrainable_embedding_is_found_in_a_trained_model(tmp_path):
    assert trained(tmp_path, frozen=True)["frozen"].feature == "city"


@pytest.mark.parametrize("as_initial_value", [False, True])
def test_a_large_constant_in_the_graph_is_advised_against(tmp_path, as_initial_value):
    import tensorflow as tf

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table = tf.constant(np.random.default_rng(0).random((50_000, 64), np.float32), name="vectors")
        table = v1.Variable(table, name="table") if as_initial_value else table
        vectors = tf.nn.embedding_lookup(table, v1.placeholder(tf.int64, [None], "word"))
        output = vectors @ v1.get_variable("kernel", (64, 1))
        loss = tf.reduce_mean(tf.square(output - v1.placeholder(tf.float32, [None, 1], "label")))
        v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{tmp_path}/model.ckpt-100")
    (report,) = tb_featimp.report(str(tmp_path)).models
    (finding,) = (finding for finding in report.findings if finding.kind == "large_constant")
    assert "placeholder" in finding.message
    assert "12.8 MB" in finding.evidence
