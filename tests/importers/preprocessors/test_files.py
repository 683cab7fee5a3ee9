"""Files are recognised by what they hold, and nothing in them is ever run."""

import json
import pickle
import random
from contextlib import suppress

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.preprocessing import LabelEncoder, StandardScaler

from tb_featimp import limits
from tb_featimp.errors import FeatimpError
from tb_featimp.files import pickles
from tb_featimp.files.folder import Folder
from tb_featimp.importers.preprocessors.contents import saved_in
from tb_featimp.importers.preprocessors.files import SavedFinder, read_saved
from tests.fixtures.preprocessors.make import preprocessors, table
from tests.fuzzing import mutations, runs
from tests.importers.preprocessors.test_scikit import spliced

NAMES = ["age", "größe", "home_rent", "home_owner", "net income"]


def found_in(folder):
    folder = Folder(str(folder))
    return SavedFinder(folder).find(folder.walk())


WRITERS = {
    "a.pkl": lambda path: path.write_bytes(pickle.dumps(NAMES)),
    "index.pkl": lambda path: path.write_bytes(pickle.dumps(pd.Index(["label", *NAMES])[1:])),
    "series.pkl": lambda path: pd.Series(NAMES, index=list("vwxyz")).to_pickle(path),
    "no_extension": lambda path: joblib.dump(pd.Index(NAMES, dtype=object), path, compress=("gzip", 3)),
    "a.json": lambda path: path.write_text(json.dumps({"epochs": 3, "data": {"columns": NAMES}})),
    "lines.txt": lambda path: path.write_text("\n".join(NAMES) + "\n", "utf-16"),
    "line.txt": lambda path: path.write_text(", ".join(NAMES)),
    "printed.txt": lambda path: path.write_text(str(NAMES)),
    "a.csv": lambda path: pd.Series(NAMES).to_csv(path, index=False),
    "text.npy": lambda path: np.save(path, np.array(NAMES)),
    "objects.npy": lambda path: np.save(path, np.array(NAMES, object)),
    "dict.npy": lambda path: np.save(path, {"features": NAMES}),
    "a.npz": lambda path: np.savez_compressed(path, rows=np.zeros((3, 5)), names=NAMES),
    "a.pt": lambda path: torch.save({"columns": NAMES}, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_lists_of_names(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert [saved.names for saved in found_in(tmp_path) if saved.names != tuple("vwxyz")] == [tuple(NAMES)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "\n".join(NAMES)),
        ("packages.txt", "\n".join(f"{name}==1.0" for name in NAMES)),
        ("class_names.json", json.dumps(NAMES)),
        ("top_features.json", json.dumps(NAMES)),
        ("config.json", json.dumps({"splits": ["train", "test"], "metrics": NAMES})),
        ("losses.txt", "0.5\n0.4\n0.3\n0.2\n0.1"),
    ],
)
def test_other_lists_are_not_taken_for_columns(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert found_in(tmp_path) == ()


def test_a_dict_of_everything(tmp_path):
    bundle = {
        "scaler": StandardScaler().fit([[1, 2], [3, 6]]),
        "encoders": {"sex": LabelEncoder().fit(["m", "f"])},
        "stats": {"x_mean": [2, 4], "x_std": np.array([1, 2]), "loss_mean": [1, 2], "loss_std": [1, 2]},
    }
    joblib.dump(bundle, tmp_path / "all.joblib")
    saved = {each.key: each for each in found_in(tmp_path)}
    assert saved.keys() == {"scaler", "encoders/sex", "stats/x_mean"}
    assert saved["encoders/sex"].classes == ("f", "m")
    assert saved["scaler"].preparation == saved["stats/x_mean"].preparation


class _Writer:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_that_would_write_a_file_does_not(tmp_path):
    scaler, target = StandardScaler().fit([[1.0], [3.0]]), tmp_path / "written"
    scaler.extra = _Writer(target)
    joblib.dump(scaler, tmp_path / "scaler.pkl")
    np.save(tmp_path / "columns.npy", np.array([_Writer(target)]))
    np.savez(tmp_path / "columns.npz", names=np.array([_Writer(target)]))
    assert [saved.path for saved in found_in(tmp_path) if saved.preparation] == ["scaler.pkl"]
    assert not target.exists()
    joblib.load(tmp_path / "scaler.pkl").extra.close()
    assert target.exists()


def test_only_so_many_files_are_opened_and_the_likeliest_first(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SIDE_FILES", 3)
    for name in ("a", "b", "c", "d", "z_columns"):
        (tmp_path / f"{name}.json").write_text(json.dumps(NAMES))
    assert [saved.path for saved in found_in(tmp_path)] == ["a.json", "b.json", "z_columns.json"]


def _fitted():
    train = table(50, 0)
    return {name: step.fit(train[columns]) for name, (step, columns) in preprocessors().items()}


def _use(found):
    for saved in found:
        with suppress(FeatimpError):
            if saved.preparation and saved.preparation.columns:
                spliced(saved.preparation)


@pytest.mark.parametrize("name", ["all.pkl", "objects.npy", "text.npy", "a.npz", "index.pkl", "a.json"])
def test_fuzzed_bytes_give_only_our_errors(tmp_path, name):
    WRITERS.get(name, lambda path: joblib.dump(_fitted(), path))(tmp_path / name)
    for _, data in mutations((tmp_path / name).read_bytes(), 40):
        (tmp_path / name).write_bytes(data)
        with suppress(FeatimpError):
            _use(read_saved(Folder(str(tmp_path)), name))


def test_fuzzed_attributes_give_only_our_errors(tmp_path):
    """Bytes that are changed seldom parse, so this changes the parsed objects."""
    joblib.dump(_fitted(), tmp_path / "all.pkl")
    root, chance = pickles.read_file(Folder(str(tmp_path)).source("all.pkl")), random.Random(0)
    odd = [
        None,
        -1,
        1 << 70,
        "x",
        0.0,
        np.nan,
        [],
        [[]],
        [None] * 3,
        {},
        np.zeros(3),
        np.ones((3, 3)),
        ("a", "b"),
    ]
    for _ in range(runs(400)):
        step = chance.choice(list(root.values()))
        parts = [value for _, value in pickles.walk(step)]
        holder = chance.choice(
            [p.attributes for p in parts if isinstance(p, pickles.Instance) and p.attributes]
        )
        key = chance.choice(list(holder))
        before, holder[key] = holder[key], chance.choice([*odd, chance.choice(parts)])
        _use(saved_in(step, "all.pkl"))
        holder[key] = before
