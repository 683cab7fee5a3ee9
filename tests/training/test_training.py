import json
import logging

import numpy as np
import pytest

from tb_featimp.errors import UsageError
from tb_featimp.results.statistics import Block
from tb_featimp.summaries import ours
from tb_featimp.training.logger import log_importance
from tests import keras_models
from tests.attribution.models import by_name, normal_columns


def logged(log_dir):
    """By step, as TensorBoard's own loader reads the files."""
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    events = EventAccumulator(
        str(log_dir / "feature_importance"), tensor_size_guidance={ours.PLUGIN_NAME: 0}
    ).Reload()
    [(tag, content)] = events.PluginTagToContent(ours.PLUGIN_NAME).items()
    return {
        e.step: ours.decode(content, np.array(e.tensor_proto.string_val[0], object))
        for e in events.Tensors(tag)
    }


def fit(model, x, y, callback, epochs=1):
    return model.fit(x, y, epochs=epochs, batch_size=32, shuffle=False, verbose=0, callbacks=[callback])


@pytest.fixture
def callback():
    from tb_featimp.training.callback import FeatureImportance

    return FeatureImportance


def test_the_callback_logs_what_the_checkpoint_measures(tmp_path, callback):
    import keras

    from tb_featimp.attribution.measurement.experiment import Experiment
    from tb_featimp.data.tables import read_table
    from tb_featimp.importers.describe import describe
    from tb_featimp.importers.keras.live import LiveReader

    rows, held = keras_models.tabular_rows(512), keras_models.tabular_rows(300, seed=1)
    model = keras_models.tabular_model(rows, keras.optimizers.Adam(0.02))
    pair = keras_models.features_of(held), held["y"]
    fit(model, keras_models.features_of(rows), rows["y"], callback(tmp_path, pair, every=2), epochs=3)

    steps = logged(tmp_path)
    assert list(steps) == [1, 2]
    last, reader = steps[2], LiveReader(model)
    assert last.step_unit == "epoch"
    assert [feature.name for feature in last.measurement.features[:2]] == ["z", "colour"]
    direct = by_name(Experiment(describe(reader), read_table(held), label="y").measure(reader, "", 2))
    for name, feature in by_name(last.measurement).items():
        assert feature.loss_increase == pytest.approx(direct[name].loss_increase, abs=1e-4)
    [shop] = last.parts["shop"]
    table = model.get_layer("shop_embedding").get_weights()[0]
    assert (shop.rows, last.shapes[shop.table]) == ((9, 13), (30, 4))
    assert last.weights[Block(shop.table)].statistics.std == pytest.approx(table.std(), rel=1e-2)
    assert sum(last.weights[Block(shop.kernel, shop.rows)].histogram.counts) == 4 * 16


def test_a_matrix_is_named_by_a_frame_or_by_feature_names(tmp_path, callback):
    import pandas as pd

    frame = pd.DataFrame(normal_columns(["z", "y", "a"], 100))
    x, model = frame[["z", "a"]].to_numpy(), keras_models.matrix_model(2)
    fit(model, x, frame["y"].to_numpy(), callback(tmp_path, frame, label="y"))
    by_frame = logged(tmp_path)[0]
    assert {name: parts[0].rows for name, parts in by_frame.parts.items()} == {"z": (0, 1), "a": (1, 2)}
    by_names = log_importance(tmp_path, model, (x, frame["y"]), step=0, feature_names=["z", "a"])
    assert by_names == by_frame.measurement


def test_a_subclassed_classifier_is_measured_on_a_dataset(tmp_path, callback):
    import keras
    import tensorflow as tf

    class Recommender(keras.Model):
        def __init__(self):
            super().__init__()
            self.users, self.top = keras.layers.Embedding(50_000, 8), keras.layers.Dense(1, "sigmoid")

        def call(self, x):
            return self.top(self.users(x["user"]))

    users, model = np.arange(256) % 4, Recommender()
    dataset = tf.data.Dataset.from_tensor_slices(
        ({"user": users, "hour": np.arange(256.0)}, users % 2)
    ).batch(32)
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy")
    fit(model, dataset, None, callback(tmp_path, dataset, tables={"user": model.users}))
    last = logged(tmp_path)[0]
    assert [(f.name, f.verdict) for f in last.measurement.features] == [
        ("user", "useful"),
        ("hour", "not_useful"),
    ]
    assert last.measurement.baseline_loss == pytest.approx(model.evaluate(dataset, verbose=0), abs=1e-4)
    assert last.weights[Block(last.parts["user"][0].table)].statistics.count == 400_000
    assert sum(file.stat().st_size for file in tmp_path.rglob("events.*")) < 10_000


def test_a_subclassed_model_gets_a_frame_as_the_matrix_that_keras_makes_of_it(tmp_path):
    import keras
    import pandas as pd

    class Difference(keras.Model):
        def call(self, x):
            return x[:, 0] - 3 * x[:, 1]

    frame, model = pd.DataFrame(normal_columns("ab", 100)), Difference()
    model.predict_on_batch(frame.to_numpy())
    assert [feature.name for feature in log_importance(tmp_path, model, frame, step=0).features] == ["b", "a"]


def test_unnamed_inputs_go_in_order_and_labels_to_the_outputs_of_their_name(tmp_path):
    import keras

    inputs = [keras.Input((2,)), keras.Input((1,))]
    joined = keras.layers.concatenate(inputs)
    heads = [
        keras.layers.Dense(1, name="delay")(joined),
        keras.layers.Dense(3, "softmax", name="grade")(joined),
    ]
    x, y = [np.ones((60, 2)), np.arange(60.0)], {"grade": np.arange(60) % 3, "delay": np.zeros(60)}
    result = log_importance(tmp_path, keras.Model(inputs, heads), (x, y), step=0, feature_names=list("abc"))
    assert "delay against delay and grade against grade" in "".join(result.notes)
    assert {name: parts[0].rows for name, parts in logged(tmp_path)[0].parts.items()} == {
        "a": (0, 1),
        "b": (1, 2),
        "c": (2, 3),
    }


def test_a_failure_never_stops_training(tmp_path, callback, caplog):
    x = np.zeros((8, 2))
    with caplog.at_level(logging.WARNING):
        history = fit(keras_models.matrix_model(2), x, x[:, 0], callback(tmp_path, "gone.csv"), epochs=2)
        assert log_importance(tmp_path, lambda rows: 1 / 0, x, step=1) is None
    assert history.epoch == [0, 1]
    assert "gone.csv cannot be read" in caplog.text
    assert "ZeroDivisionError" in caplog.text


def test_a_wrong_option_is_refused_before_training_starts(tmp_path, callback):
    with pytest.raises(UsageError, match="no task"):
        callback(tmp_path, {}, task="ranking")


def test_any_function_is_logged_step_by_step_in_one_file(tmp_path):
    data = normal_columns("ab", 500)
    for step in (100, 200):
        log_importance(tmp_path, lambda x, step=step: step * x["b"], data, step=step)
    shifts = {step: one.measurement.features[0].output_shift for step, one in logged(tmp_path).items()}
    assert shifts == pytest.approx({100: 141, 200: 283}, rel=0.1)
    assert logged(tmp_path)[100].step_unit == "step"
    assert len(list(tmp_path.rglob("events.*"))) == 1


def test_a_function_gets_a_frame_with_its_types(tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"size": pd.Categorical(["s", "l"] * 50, ["s", "l"]), "y": [0.0, 5.0] * 50})
    result = log_importance(tmp_path, lambda rows: 5.0 * rows["size"].cat.codes, frame, step=0, label="y")
    assert (result.baseline_loss, result.features[0].verdict) == (0, "useful")


def test_a_function_gets_typed_columns_from_a_csv(tmp_path):
    (tmp_path / "rows.csv").write_text('id,x,word,ids\n1,1.5,NA,"[1, 2]"\n2,,b,[3]\n')
    batches = []
    log_importance(tmp_path, lambda rows: batches.append(rows) or rows["id"], tmp_path / "rows.csv", step=0)
    first = {name: values.tolist() for name, values in batches[0].items()}
    assert (
        json.dumps(first) == '{"id": [1, 2], "x": [1.5, NaN], "word": ["NA", "b"], "ids": [[1, 2], [3, 0]]}'
    )


def test_probabilities_are_turned_back_into_logits(tmp_path):
    data = normal_columns("a", 500)
    data["y"] = data["a"] > 0
    logits = log_importance(tmp_path, lambda x: x["a"], data, step=0, label="y")
    chances = log_importance(tmp_path, lambda x: 1 / (1 + np.exp(-x["a"])), data, step=0, label="y")
    assert chances.features[0].output_shift == pytest.approx(logits.features[0].output_shift, rel=1e-4)
    assert chances.baseline_loss == pytest.approx(logits.baseline_loss, rel=1e-4)
