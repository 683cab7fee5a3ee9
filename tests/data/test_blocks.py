"""A named input that holds several numbers is scored by column, where rows or a mapping name those."""

import numpy as np
import pytest

from tb_featimp import log_importance
from tb_featimp.errors import UsageError
from tb_featimp.importers.mapping import apply_mapping, read_mapping
from tb_featimp.network import ops
from tests.attribution.models import Model, build, normal_columns


def model(*blocks):
    """Gives `age`, plus 3 and 0 times the first block's numbers, plus 5 and 7 times the second's."""

    def wire(net):
        inputs = [net.column(ops.Input(name, "float"), (2,)) for name in blocks]
        age = net.column(ops.Input("age", "float"), (1,))
        return net.add(ops.Dense("kernel"), net.add(ops.Concat(), age, *inputs))

    return build(wire, kernel=np.array([1, 3, 0, 5, 7])[: 1 + 2 * len(blocks), None])


def weights_found(result):
    return {feature.name: round(feature.output_shift / 2**0.5) for feature in result.features}


def test_the_spare_columns_fill_it_in_order():
    result = model("numbers").measure(normal_columns(["price", "age", "y", "weight"]), label="y")
    assert weights_found(result) == {"price": 3, "age": 1, "weight": 0}
    assert "in order, price and weight" in "".join(result.notes)


def test_a_column_of_lists_keeps_it_whole():
    data = {
        "numbers": np.column_stack(list(normal_columns("ab").values())),
        **normal_columns(["age"], seed=1),
    }
    assert weights_found(model("numbers").measure(data)) == {"numbers": 3, "age": 1}


def test_numbered_columns_say_which_of_several_they_fill():
    found = weights_found(model("u", "v").measure(normal_columns(["v_2", "a", "age", "v_1", "b"])))
    assert found == {"v_2": 7, "v_1": 5, "a": 3, "age": 1, "b": 0}
    with pytest.raises(UsageError, match="cannot say which input each fills"):
        model("u", "v").measure(normal_columns(["age", *"abcd"]))
    with pytest.raises(UsageError, match="input 'u' takes 2 unnamed columns in order, but The data has 3"):
        model("u").measure(normal_columns(["age", *"abc"]))


@pytest.mark.parametrize(
    "features",
    [
        "[age, price, weight]",
        "[{name: weight, column: 'numbers[1]'}, {name: price, column: 'numbers[0]'}]",
        "[{name: price, rows: [1, 2]}, {name: weight, rows: [2, 3]}]",
    ],
)
def test_a_mapping_splits_it(tmp_path, features):
    (tmp_path / "features.yaml").write_text(f"features: {features}")
    whole = model("numbers")
    split = Model(apply_mapping(read_mapping(tmp_path / "features.yaml"), whole.description), whole.reader)
    found = weights_found(split.measure(normal_columns(["weight", "other", "age", "price"])))
    assert found == {"price": 3, "age": 1, "weight": 0}


def test_a_tuple_of_matrices_takes_a_name_for_each_column(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 2000, 2))
    result = log_importance(
        tmp_path, lambda x: x[0] @ [1, 2] + x[1] @ [3, 0], ((x[0], x[1]),), step=0, feature_names=list("abcd")
    )
    assert weights_found(result) == {"a": 1, "b": 2, "c": 3, "d": 0}
