"""From a folder that Keras wrote to the answers, through the public calls."""

import numpy as np
import pytest

import tb_featimp
from tb_featimp.errors import CannotRunError
from tests.attribution.models import by_name, normal_columns
from tests.tensorboard_process import tensorboard


def saved(folder, layer):
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), layer, keras.layers.Dense(1)])
    model.save(folder / "model.keras")
    return model


def test_a_layer_that_numpy_lacks_is_run_by_tensorflow(tmp_path):
    import keras

    layer = keras.layers.GroupNormalization(2, gamma_initializer="random_normal")
    model, x = saved(tmp_path, layer), np.random.default_rng(0).normal(size=(50, 3))
    assert tb_featimp.predict(tmp_path, x).outputs == pytest.approx(model(x).numpy()[:, 0], abs=1e-4)
    live = by_name(tb_featimp.log_importance(tmp_path / "live", model, x, step=0))
    for feature in tb_featimp.measure_importance(tmp_path, x).features:
        assert feature.output_shift == pytest.approx(live[feature.name].output_shift, rel=1e-3)


def test_a_lambda_layer_is_refused_by_name(tmp_path):
    import keras

    saved(tmp_path, keras.layers.Lambda(lambda x: 2 * x))
    with pytest.raises(CannotRunError, match="Lambda"):
        tb_featimp.predict(tmp_path, np.ones((2, 3)))


def test_a_category_seen_six_times_is_marked_rare_and_not_put_first(tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    shops = np.random.default_rng(0).permutation(np.r_[np.arange(6000) % 4, [4] * 6])[:, None]
    shop = keras.Input((1,), name="shop", dtype="int32")
    table = keras.layers.Embedding(5, 2)
    model = keras.Model(
        shop, keras.layers.Dense(1, kernel_initializer="ones")(keras.layers.Flatten()(table(shop)))
    )
    table.set_weights([np.outer([0, 0.1, 0.2, 0.3, 3], [1, 1])])
    model.compile("adam", "mse")
    noise = np.random.default_rng(1).normal(size=shops.shape)
    model.fit(shops, model(shops).numpy() + noise, batch_size=64, verbose=0)
    model.save(tmp_path / "model.keras")
    categories = tb_featimp.inspect_feature(tmp_path, "shop").parts[0].page.categories
    assert max(categories, key=lambda category: category.norm).row == 4
    assert [category.row for category in categories if category.state == "rare"] == [4]
    assert categories[0].row != 4


@pytest.mark.parametrize("fast", ["true", "false"])
def test_both_of_tensorboards_loaders_read_what_training_logged(tmp_path, fast):
    for step in (10, 20):
        tb_featimp.log_importance(tmp_path, lambda x: x["b"], normal_columns("ab", 50), step=step)
    with tensorboard("--logdir", tmp_path, f"--load_fast={fast}") as board:
        [model] = board.get("overview")["models"]
        found = board.get("measurements", model=model["id"])["measurements"]
    assert [(one["step"], one["features"][0]["name"]) for one in found] == [(10, "b"), (20, "b")]
