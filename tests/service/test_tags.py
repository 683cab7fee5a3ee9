import pytest

from tb_featimp.network.description import Description, Feature, Part, Variable
from tb_featimp.service.tags import TagMatcher


@pytest.fixture
def matcher():
    names = {"t0": "embedding_2/embeddings", "t1": "W", "k0": "dense/kernel", "k1": "dense_1/kernel"}
    variables = {key: Variable((4, 2), "float32", "weight", "", names=(name,)) for key, name in names.items()}
    features = [
        Feature(name, (Part("embedding", table=table),)) for name, table in (("user", "t0"), ("shop", "t1"))
    ]
    return TagMatcher(Description(variables, tuple(features), None, ""))


@pytest.mark.parametrize(
    ("tag", "variable", "feature"),
    [
        ("embedding_2/embeddings_0/histogram", "t0", "user"),
        ("weights/W", "t1", "shop"),
        ("embeddings/user", "t0", "user"),
        ("shop_embedding/norm", "t1", "shop"),
        ("sequential/dense_1/kernel:0", "k1", None),
        ("gradients/dense/kernel", None, None),
        ("user/shop", None, None),
        ("loss", None, None),
    ],
)
def test_a_tag_is_tied_only_where_one_answer_fits(matcher, tag, variable, feature):
    assert (matcher.variable(tag), matcher.feature(tag)) == (variable, feature)
