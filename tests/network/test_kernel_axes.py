"""Kernels own rows along whichever axis takes the input."""

import numpy as np
import pytest

from tb_featimp.attribution.categories import CategoryTable
from tb_featimp.attribution.methods import METHODS
from tb_featimp.network import ops
from tb_featimp.network.builder import MismatchError
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Output
from tb_featimp.runtime.weights import CheckpointWeights
from tests.worked import Model, scores, values

SIZES = {"t": 3, "d": 4, "h": 2, "k": 5, "u": 6}


def normal(letters, seed=0):
    return np.random.default_rng(seed).normal(size=[SIZES[letter] for letter in letters]).astype("float32")


@pytest.mark.parametrize(
    ("equation", "bias", "kind"),
    [
        ("d,du->u", "u", ops.Dense),
        ("d,ud->u", "u", ops.Dense),
        ("td,dhk->thk", "hk", ops.Dense),
        ("td,hdk->kth", "h", ops.Dense),
        ("td,tu->du", "du", ops.Dense),
        ("td,d->t", "t", ops.Dense),
        ("thk,hkd->td", "d", ops.Einsum),
        ("td,tdu->tu", "tu", ops.Einsum),
        ("t,td->td", "td", ops.Einsum),
        ("t,d->td", "d", ops.Contract),
    ],
)
def test_a_contraction_equals_numpys(equation, bias, kind):
    row, kernel, _ = equation.replace("->", ",").split(",")
    model = Model({"kernel": normal(kernel), "bias": normal(bias, 1)})
    column = model.column(ops.Input("x", "float"), normal(row).shape)
    network = model.finish([Output("y", model.contract(equation, column, "kernel", "bias"))])
    rows = np.stack([normal(row, seed) for seed in range(2, 5)])
    found = Evaluation(network, CheckpointWeights(model.reader), {0: rows}).values[network.outputs[0].node]
    wanted = [np.einsum(equation, each, normal(kernel)) + normal(bias, 1) for each in rows]
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert any(isinstance(node.op, kind) for node in network.nodes)


def test_an_equation_of_the_wrong_rank_is_a_mismatch():
    model = Model({"kernel": normal("du")})
    with pytest.raises(MismatchError, match="does not fit"):
        model.contract("td,du->tu", model.number("x", 4), "kernel")


def mixed_model(axis, categories):
    """A raw number, a one-hot and an embedding under Adam, with kernels stored either way round."""
    random, rows = np.random.default_rng(0), categories + 3
    frequencies = np.r_[900, random.dirichlet(np.ones(categories)), 1, 1] * (np.arange(rows) != 2)
    kernels = {
        "first": random.normal(size=(rows, 8)),
        "first:v": frequencies[:, None] * random.uniform(0.5, 1.5, (rows, 8)),
        "first:m": random.normal(size=(rows, 8)),
        "last": random.normal(size=(8, 2)),
    }
    others = {"bias": np.zeros(8), "bias:v": np.ones(8), "bias:m": np.ones(8), "table": normal("kh")}
    model = Model({key: value.T if axis else value for key, value in kernels.items()} | others)
    hot = model.add(ops.OneHot(categories, "any"), model.ids("shop"))
    joined = model.add(ops.Concat(), model.number("price"), hot, model.embed("table", model.ids("user")))
    hidden = model.add(ops.Apply("relu"), model.add(ops.Dense("first", "bias", axis), joined))
    return model.subject(model.add(ops.Dense("last", axis=axis), hidden))


@pytest.mark.parametrize("categories", [5, 400])
def test_a_transposed_kernel_gives_the_same_rows_evidence_scores_and_categories(categories):
    plain, transposed = mixed_model(0, categories), mixed_model(1, categories)
    parts = [feature.parts[0] for feature in transposed.description.features]
    stop = categories + 1
    assert [(p.rows, p.axis) for p in parts] == [((0, 1), 1), ((1, stop), 1), ((stop, stop + 2), 1)]
    assert transposed.inputs.usage(parts[1]).seen == categories - 1
    assert scores(transposed)["price"].basis == "scale from Adam's state"
    for method in METHODS:
        found, wanted = (np.array([*values(each, method).values()], float) for each in (transposed, plain))
        np.testing.assert_allclose(found, wanted, rtol=1e-4, err_msg=method)

    def effects(subject):
        shop = subject.description.features[1]
        table = CategoryTable(subject.description, subject.reader, subject.inputs, shop, shop.parts[0], 1)
        return [(c.effect, c.norm) for c in table.page("", "row", 0, 5).categories]

    np.testing.assert_allclose(effects(transposed), effects(plain), atol=1e-3)


def layout(model, output):
    features = model.subject(model.add(ops.Apply("tanh"), output)).description.features
    return {f.name: [(part.kernel, part.rows, part.axis) for part in f.parts] for f in features}


def test_each_token_owns_its_row_of_a_kernel_with_one_layer_per_token():
    model = Model({"tokenizer": normal("dt")})
    tokens = model.contract("t,dt->td", model.matrix("x", "float", (3,)), "tokenizer")
    assert layout(model, tokens) == {f"x[{i}]": [("tokenizer", (i, i + 1), 1)] for i in range(3)}


def test_tokens_that_share_a_layer_meet_its_kernel_but_own_none_of_it():
    model = Model({"a": normal("kd"), "b": normal("kd"), "query": normal("dhk")})
    tokens = model.add(ops.Concat(0), *(model.embed(name, model.ids(name), None) for name in "ab"))
    assert layout(model, model.contract("td,dhk->thk", tokens, "query")) == {
        name: [("query", None, 0)] for name in "ab"
    }
