import pytest

from tb_featimp.service.links import link_runs


@pytest.mark.parametrize(
    ("models", "runs", "expected"),
    [
        ([["model.ckpt-1"]], [".", "eval"], [[".", "eval"]]),
        ([["saved/1/variables/variables", "saved/2/variables/variables"]], ["train"], [["train"]]),
        ([["a/ckpt/1.keras"], ["b/ckpt/1.keras"]], ["a/train", "b/train"], [["a/train"], ["b/train"]]),
        ([["train/model.ckpt-1"]], ["other", "train", "validation"], [["train", "validation"]]),
        ([["a/1.keras"], ["b/1.keras"]], ["b/train"], [[], ["b/train"]]),
        ([["1.keras"], ["sub/1.keras"]], ["train", "sub/train"], [["train"], ["sub/train"]]),
        ([["ckpt/a/1.keras"], ["ckpt/b/1.keras"]], ["logs/a", "logs/b"], [["logs/a"], ["logs/b"]]),
        ([["model.ckpt-1"], ["export/7/variables/variables"]], ["."], [["."], ["."]]),
    ],
)
def test_models_take_the_runs_nearest_to_them(models, runs, expected):
    assert link_runs(models, runs) == expected
