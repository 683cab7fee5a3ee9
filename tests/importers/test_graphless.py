import numpy as np
import pytest

from tb_featimp.importers.describe import describe
from tests.importers.keras.helpers import layout
from tests.memory import MemoryReader


def of_shapes(shapes):
    return describe(MemoryReader({key: np.zeros(shape, "float32") for key, shape in shapes.items()}))


def test_each_table_is_a_feature_whose_rows_are_not_guessed():
    description = of_shapes(
        {
            "dnn/input_layer/shop_embedding/embedding_weights": (9, 4),
            "user_emb": (50, 2),
            "linear/linear_model/shop/weights": (9, 1),
            "linear/linear_model/age_bucketized/weights": (3, 1),
            "linear/linear_model/age_bucketized_X_shop/weights": (20, 1),
            "linear/linear_model/price/weights": (1, 1),
            "linear/linear_model/bias_weights": (1,),
            "dnn/hiddenlayer_0/kernel": (6, 3),
        }
    )
    assert layout(description) == {
        "shop": [("embedding", None), ("one_hot", None)],
        "user": [("embedding", None)],
        "age": [("bucketized", None)],
        "age_X_shop": [("crossed", None)],
        "price": [("numeric", None)],
    }
    assert description.network is None
    assert "mapping file" in description.notes[0]


def test_a_linear_branch_is_not_taken_for_the_first_layer():
    assert not of_shapes({"wide/kernel": (2, 1), "deep/kernel": (1, 3), "out/kernel": (3, 1)}).features


def test_tables_with_the_same_short_name_stay_apart():
    description = of_shapes({"left/embedding/embeddings": (9, 4), "right/embedding/embeddings": (5, 4)})
    assert [len(feature.parts) for feature in description.features] == [1, 1]


@pytest.mark.parametrize(
    ("shapes", "first"),
    [
        ({"z_in/kernel": (3, 8), "mid/kernel": (8, 8), "a_out/kernel": (8, 1)}, "z_in/kernel"),
        ({"dense/kernel": (3, 2), "dense_1/kernel": (2, 3)}, "dense/kernel"),
        ({"dense/kernel": (3, 3), "dense_1/kernel": (3, 1)}, "dense/kernel"),
        ({"decoder/kernel": (2, 3), "encoder/kernel": (3, 2)}, None),
        ({"left/kernel": (3, 4), "right/kernel": (5, 4), "top/kernel": (8, 1)}, None),
        ({"conv/kernel": (3, 3, 1, 4), "dense/kernel": (3, 1)}, None),
        ({"lstm/kernel": (3, 8), "lstm/recurrent_kernel": (2, 8), "dense/kernel": (2, 1)}, None),
    ],
)
def test_a_stack_gives_unnamed_columns_only_where_its_first_kernel_is_certain(shapes, first):
    description = of_shapes(shapes)
    parts = [(part.kernel, part.rows) for feature in description.features for part in feature.parts]
    assert parts == ([(first, (i, i + 1)) for i in range(3)] if first else [])
    assert (description.network is not None) == bool(first)


def test_an_empty_checkpoint():
    assert of_shapes({}).features == ()


def test_a_feature_column_keeps_the_suffix_that_its_user_gave_it():
    tables = {
        "dnn/input_layer/home_embedding_embedding/embedding_weights": (9, 4),
        "linear/linear_model/home_embedding/weights": (9, 1),
        "linear/linear_model/dining_table/weights": (3, 1),
    }
    assert list(layout(of_shapes(tables))) == ["home_embedding", "dining_table"]
