"""What is read from a pickle turns rows into the very matrix that scikit-learn makes."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline

from tb_featimp.data.binding.inputs import Binding
from tb_featimp.data.tables import read_table
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files import pickles
from tb_featimp.files.folder import Folder
from tb_featimp.importers.preprocessors.files import read_saved
from tb_featimp.importers.preprocessors.scikit import preparation_of
from tb_featimp.importers.preprocessors.splice import Placement, with_preprocessing
from tb_featimp.network.builder import NetworkBuilder
from tb_featimp.network.description import Description
from tb_featimp.network.evaluation import Evaluation
from tb_featimp.network.graph import Output
from tb_featimp.network.ops.base import NO_WEIGHTS
from tests.fixtures.preprocessors.make import dense, preprocessors, table

FIXTURES = Path(__file__).parents[2] / "fixtures" / "preprocessors"
TRAIN, ROWS = table(200, 0), table(12, 1)
ALL, NUMBERS, WORDS = list(TRAIN), ["income", "rooms", "debt"], ["home", "sex", "rooms"]


def read_live(fitted):
    return preparation_of(pickles.read_next(io.BytesIO(pickle.dumps(fitted)), "fitted"))


def spliced(preparation):
    """Returns the description of a network that does nothing but the preprocessing."""
    builder, width = NetworkBuilder({}), len(preparation.columns)
    network = builder.finish([Output("matrix", builder.matrix("input", "float", (width,)))])
    return with_preprocessing(Description({}, (), network, ""), [Placement(preparation, tuple(range(width)))])


def transformed(preparation, rows):
    binding = Binding(spliced(preparation), read_table(rows), None)
    feeds, flaws = binding.read(binding.table.sample)
    assert not [flaw for flaw in flaws if flaw.is_fatal]
    return Evaluation(binding.network, NO_WEIGHTS, feeds).output


@pytest.mark.parametrize("release", sorted(path.stem for path in FIXTURES.glob("*.json")))
def test_earlier_releases(release):
    answers = json.loads((FIXTURES / f"{release}.json").read_text())
    saved = {each.key: each for each in read_saved(Folder(str(FIXTURES)), f"{release}.joblib")}
    assert saved.keys() == answers.keys()
    for name, answer in answers.items():
        found = transformed(saved[name].preparation, ROWS[answer["columns"]])
        np.testing.assert_allclose(found, answer["matrix"], atol=1e-4, err_msg=name)


def _columns(*parts, **options):
    return ColumnTransformer([(f"part{i}", *part) for i, part in enumerate(parts)], **options)


def _dense_one_hot(**options):
    return pre.OneHotEncoder(sparse_output=False, **options)


CASES = preprocessors() | {
    "uncentred": (pre.StandardScaler(with_mean=False), NUMBERS),
    "unscaled": (pre.StandardScaler(with_std=False), NUMBERS),
    "clipped": (pre.MinMaxScaler((0.2, 0.4), clip=True), NUMBERS),
    "half robust": (pre.RobustScaler(with_centering=False, unit_variance=True), NUMBERS),
    "box cox": (pre.PowerTransformer("box-cox"), ["income", "rooms"]),
    "log": (make_pipeline(pre.FunctionTransformer(np.log1p), pre.StandardScaler()), ["income", "rooms"]),
    "zero is missing": (SimpleImputer(missing_values=2, add_indicator=True), NUMBERS),
    "named drop": (pre.OneHotEncoder(drop=["rent", "m", 2]), WORDS),
    "infrequent and dropped": (pre.OneHotEncoder(max_categories=3, drop="first"), WORDS),
    "infrequent ordinal": (pre.OrdinalEncoder(min_frequency=0.1), WORDS),
    "scaled dummies": (make_pipeline(_dense_one_hot(drop="first"), pre.StandardScaler()), WORDS),
    "scaled codes": (make_pipeline(pre.OrdinalEncoder(), pre.MinMaxScaler()), WORDS),
    "codes to dummies": (make_pipeline(pre.OrdinalEncoder(), pre.OneHotEncoder()), WORDS),
    "selector": (_columns((pre.OneHotEncoder(), make_column_selector(dtype_exclude="number"))), ALL),
    "pandas index": (_columns((pre.StandardScaler(), TRAIN.columns[4:])), ALL),
    "slice and mask": (
        _columns(("passthrough", slice(4, 6)), (pre.OrdinalEncoder(), TRAIN.columns == "sex")),
        ALL,
    ),
    "used twice": (_columns((pre.StandardScaler(), ["rooms"]), (pre.OneHotEncoder(), ["rooms"])), ALL),
    "weights": (_columns((pre.OneHotEncoder(), ["sex"]), transformer_weights={"part0": 3}), ALL),
    "nested": (
        make_pipeline(
            _columns((_dense_one_hot(), ["home"]), ("passthrough", NUMBERS)).set_output(transform="pandas"),
            _columns((pre.StandardScaler(), ["part1__income"]), remainder="passthrough"),
        ),
        ALL,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_installed_release(name):
    step, columns = CASES[name]
    expected = dense(step.fit(TRAIN[columns]).transform(ROWS[columns]))
    np.testing.assert_allclose(transformed(read_live(step), ROWS[columns]), expected, atol=1e-4)


@pytest.mark.parametrize(
    "step",
    [
        pre.OneHotEncoder(handle_unknown="ignore"),
        pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=3),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
        make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")),
        make_pipeline(SimpleImputer(strategy="constant"), pre.OneHotEncoder(handle_unknown="ignore")),
    ],
)
def test_gaps_and_unknown_words(step):
    train = pd.DataFrame({"pet": np.array(["cat"] * 5 + ["dog"] * 4 + ["eel"] + [np.nan] * 3, object)})
    rows = pd.DataFrame({"pet": np.array(["dog", np.nan, "yak", "eel"], object)})
    np.testing.assert_allclose(transformed(read_live(step.fit(train)), rows), dense(step.transform(rows)))


def test_columns_of_an_array_keep_their_places_though_some_are_dropped():
    step = _columns((pre.MinMaxScaler(), [2]), ("passthrough", [0])).fit(TRAIN[NUMBERS].to_numpy())
    expected = step.transform(ROWS[NUMBERS].to_numpy())
    np.testing.assert_allclose(transformed(read_live(step), ROWS[NUMBERS]), expected, atol=1e-5)


def test_a_final_estimator_is_left_out():
    pipeline = make_pipeline(pre.StandardScaler(), LinearRegression()).fit(TRAIN[NUMBERS], TRAIN["debt"])
    expected = pipeline[0].transform(ROWS[NUMBERS])
    np.testing.assert_allclose(transformed(read_live(pipeline), ROWS[NUMBERS]), expected, atol=1e-5)


def test_an_unknown_step_keeps_what_names_it_can_and_stops_predictions():
    step = _columns(
        (pre.QuantileTransformer(n_quantiles=10), ["income"]),
        (PCA(1), NUMBERS),
        (pre.OneHotEncoder(), ["sex"]),
    )
    description = spliced(read_live(step.fit(TRAIN)))
    assert sorted(description.network.inputs) == ["income", "input[1]", "sex"]
    assert "QuantileTransformer and PCA" in description.cannot_run


def test_one_that_was_never_fitted_is_refused():
    with pytest.raises(UnreadableError, match="before it was fitted"):
        read_live(_columns((pre.StandardScaler(), ["age"])))


def test_a_pipeline_within_itself_is_refused():
    pipeline = Pipeline([])
    pipeline.steps = [("again", pipeline)] * 2
    with pytest.raises(LimitError):
        read_live(pipeline)
