"""Models that were trained on a prepared matrix, with and without the files that prepared it."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import joblib
import keras
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import (
    LabelEncoder,
    MinMaxScaler,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)

import tb_featimp
from tb_featimp.cli.main import main
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.service.catalog import Root
from tb_featimp.service.options import DataOptions, Options
from tb_featimp.service.queries import data as queries
from tb_featimp.service.workspace import Workspace
from tests.prepared_models import FEATURES, NUMBERS, dummies, loans, logits, shifts, trained

TRAIN, LABEL = loans(3200)
ROWS, ROWS_LABEL = loans(1500, 1)


def _setup(folder, fitted, encode):
    def prepare(rows):
        return fitted.transform(encode(rows))

    fitted.fit(encode(TRAIN))
    model = trained(prepare(TRAIN), LABEL)
    model.save(folder / "model.keras")
    return SimpleNamespace(
        file=folder / "model.keras",
        model=model,
        fitted=fitted,
        matrix=prepare(ROWS),
        logits=logits(model, prepare(ROWS)),
        shifts=shifts(model, prepare, ROWS),
    )


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    """pandas's dummies less the first, standardised with the numbers."""
    return _setup(tmp_path_factory.mktemp("scaled"), StandardScaler(), lambda rows: dummies(rows, True))


@pytest.fixture(scope="module")
def bounded(tmp_path_factory):
    """Numbers from 0 to 1, then all the dummies of `home`, then one of `smoker`."""
    parts = [("num", MinMaxScaler(), NUMBERS), ("cat", OneHotEncoder(drop="if_binary"), ["home", "smoker"])]
    return _setup(tmp_path_factory.mktemp("bounded"), ColumnTransformer(parts), lambda rows: rows)


@pytest.fixture
def folder(tmp_path):
    def make(setup, files=None, model="model.keras"):
        for name, content in {model: None, **(files or {})}.items():
            path = tmp_path / "logs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                shutil.copy(setup.file, path)
            elif isinstance(content, str):
                path.write_text(content)
            else:
                joblib.dump(content, path)
        return tmp_path / "logs"

    return make


def only(logdir, **options):
    (model,) = tb_featimp.report(logdir, **options).models
    return model


def names(model):
    return {feature.name for feature in model.features}


def assert_estimates(model, truth, factor, features=FEATURES - {"years"}):
    ratios = {f.name: f.importance / truth[f.name] for f in model.features if f.name in features}
    assert ratios.keys() == features
    assert all(1 / factor < ratio < factor for ratio in ratios.values()), ratios


def assert_predicts(logdir, setup, rows, **options):
    found = tb_featimp.predict(logdir, rows, **options)
    np.testing.assert_allclose(found.outputs, setup.logits, atol=2e-3)
    return " ".join(found.notes)


def test_a_scaler_gives_raw_features_and_their_categories(folder, scaled):
    logdir = folder(scaled, {"artifacts/a.pkl": scaled.fitted})
    model = only(logdir)
    assert (names(model), model.trust) == (FEATURES, "high")
    assert "artifacts/a.pkl" in model.source
    assert_estimates(model, scaled.shifts, 1.2)
    categories = tb_featimp.inspect_feature(logdir, "input[4]", order="positive").parts[0].page.categories
    assert [c.label for c in categories] == ["rent", "parents", "(the dropped category)", "owner"]
    assert categories[0].frequency == pytest.approx((TRAIN["home"] == "rent").mean(), abs=1e-4)


def test_a_column_transformer_gives_raw_features(folder, bounded):
    logdir = folder(bounded, {"pre.joblib": bounded.fitted})
    assert_estimates(only(logdir), bounded.shifts, 1.8)
    assert "taken as raw" in assert_predicts(logdir, bounded, ROWS)
    made = pd.DataFrame(bounded.matrix, columns=bounded.fitted.get_feature_names_out())
    for rows in (bounded.matrix, made, made[made.columns[::-1]]):
        assert "taken as prepared" in assert_predicts(logdir, bounded, rows)


@pytest.mark.parametrize("is_named", [True, False])
def test_rows_may_come_at_any_stage(folder, scaled, is_named):
    encoded = dummies(ROWS, True)
    scaler = scaled.fitted if is_named else StandardScaler().fit(dummies(TRAIN, True).to_numpy())
    logdir = folder(scaled, {"scaler.pkl": scaler})
    for rows in (encoded, encoded.to_numpy(), *[ROWS, ROWS[ROWS.columns[::-1]]] * is_named):
        assert "taken as raw" in assert_predicts(logdir, scaled, rows)
    for rows in (scaled.matrix, pd.DataFrame(scaled.matrix, columns=encoded.columns)):
        assert "taken as prepared" in assert_predicts(logdir, scaled, rows)
    for rows in (encoded[:1], scaled.matrix[:1]):
        assert tb_featimp.predict(logdir, rows).outputs[0] == pytest.approx(scaled.logits[0], abs=2e-3)
    twice = logits(scaled.model, (scaled.matrix - scaler.mean_) / scaler.scale_)
    np.testing.assert_allclose(
        tb_featimp.predict(logdir, scaled.matrix, rows="raw").outputs, twice, atol=2e-3
    )


def test_prepared_rows_measure_as_without_the_scaler_with_groups_added(folder, scaled):
    logdir = folder(scaled, {"scaler.pkl": scaled.fitted})
    rows = pd.DataFrame(scaled.matrix, columns=dummies(ROWS, True).columns).assign(late=ROWS_LABEL)
    options = {"label": "late", "groups": {"two": ["input[0]", "income"]}}
    before = tb_featimp.measure_importance(logdir, rows, preprocessor="none", **options)
    after = tb_featimp.measure_importance(logdir, rows, **options)
    assert after.features == before.features
    groups = {group.name: group for group in after.groups}
    assert groups["two"].columns == ("age", "income")
    assert groups["home"].output_shift == pytest.approx(scaled.shifts["home"], rel=0.1)


def test_what_if_is_in_raw_units_and_names_the_dropped_category(folder, scaled):
    options = Options(data=DataOptions(ROWS))
    with Workspace([Root(str(folder(scaled, {"scaler.pkl": scaled.fitted})))], options) as workspace:
        fields = {field.name: field for field in workspace.ask(None, queries.form, 0).fields}
        answer = workspace.ask(None, queries.what_if, 0, {"home": "boat", "input[0]": 70}, None, None)
    assert set(fields["home"].choices) == set(ROWS["home"])
    assert fields["income"].high == ROWS["income"].max()
    changed = pd.concat([ROWS[:1].assign(home="boat", age=70), ROWS])
    expected = logits(scaled.model, scaled.fitted.transform(dummies(changed, True)))[0]
    assert answer.outputs[0] == pytest.approx(expected, abs=2e-3)


def test_a_list_of_names_goes_with_a_scaler_of_some_columns(folder, bounded):
    columns = [*NUMBERS, *dummies(TRAIN[["home"]]), "smoker_yes"]
    logdir = folder(bounded, {"cols.json": json.dumps(columns), "s.pkl": MinMaxScaler().fit(TRAIN[NUMBERS])})
    assert_estimates(only(logdir), bounded.shifts, 1.8)
    assert_predicts(logdir, bounded, ROWS)


def test_an_order_that_the_optimizer_cannot_tell_is_not_guessed(folder, bounded):
    encoder = OneHotEncoder(drop="if_binary").fit(TRAIN[["home", "smoker"]])
    model = only(folder(bounded, {"s.pkl": MinMaxScaler().fit(TRAIN[NUMBERS]), "e.pkl": encoder}))
    assert "input[0]" in names(model)
    assert "nothing records their order" in model.notes[0]


def test_the_optimizer_tells_the_order_of_standardised_numbers_and_dummies(tmp_path):
    scaler, encoder = StandardScaler().fit(TRAIN[NUMBERS]), OneHotEncoder().fit(TRAIN[["home", "smoker"]])

    def prepare(rows):
        return np.hstack(
            [encoder.transform(rows[["home", "smoker"]]).toarray(), scaler.transform(rows[NUMBERS])]
        )

    model = trained(prepare(TRAIN), LABEL)
    model.save(tmp_path / "model.keras")
    joblib.dump([scaler, encoder], tmp_path / "steps.pkl")
    assert_predicts(tmp_path, SimpleNamespace(logits=logits(model, prepare(ROWS))), ROWS)


def test_of_two_that_fit_the_user_chooses(folder, scaled):
    other = StandardScaler().fit(dummies(ROWS, True))
    logdir = folder(scaled, {"a.pkl": other, "b.pkl": {"scaler": scaled.fitted}})
    model = only(logdir)
    assert "input[0]" in names(model)
    assert "a.pkl; b.pkl#scaler" in model.notes[0]
    assert_predicts(logdir, scaled, ROWS, preprocessor="b.pkl#scaler")
    assert_predicts(logdir, scaled, ROWS, preprocessor=logdir / "b.pkl")
    with pytest.raises(UsageError, match=r"has no entry 'scalar'\. It has 'scaler'"):
        tb_featimp.predict(logdir, ROWS, preprocessor="b.pkl#scalar")


def test_copies_and_the_labels_scaler_are_no_rivals(folder, scaled):
    files = {
        "a.pkl": scaled.fitted,
        "copy.pkl": scaled.fitted,
        "scaler_y.pkl": StandardScaler().fit(scaled.matrix),
    }
    assert_predicts(folder(scaled, files), scaled, ROWS)


def test_labels_that_missed_their_scaler_get_no_verdicts(folder, scaled):
    rows = ROWS.assign(days=500 + 80 * scaled.logits)
    scaler = StandardScaler().fit(rows[["days"]])
    logdir = folder(scaled, {"a.pkl": scaled.fitted, "target.pkl": scaler})
    assert "target.pkl is taken for the label's scaler" in only(logdir).notes[0]
    for days, has_verdicts in ((rows["days"], False), (scaler.transform(rows[["days"]]), True)):
        measured = tb_featimp.measure_importance(
            logdir, rows.assign(days=days), label="days", task="regression"
        )
        assert any(feature.verdict != "unknown" for feature in measured.features) == has_verdicts


def test_another_models_scaler_is_named_and_not_applied(folder, scaled):
    logdir = folder(scaled, {"b/model.keras": None, "b/scaler.pkl": scaled.fitted}, model="a/model.keras")
    models = {model.checkpoint: model for model in tb_featimp.report(logdir).models}
    assert names(models["b/model.keras"]) == FEATURES
    assert "b/scaler.pkl lies nearer to the model in b" in models["a/model.keras"].notes[0]


def test_one_that_the_optimizer_contradicts_needs_the_flag_and_lowers_trust(folder, scaled):
    logdir = folder(scaled, {"scaler.pkl": MinMaxScaler().fit(dummies(TRAIN, True))})
    model = only(logdir)
    assert "input[0]" in names(model)
    assert "trained on standardised values" in model.notes[0]
    forced = only(logdir, preprocessor="scaler.pkl")
    assert ("age" in names(forced), forced.trust) == (True, "low")


def test_a_named_file_that_does_not_fit_stops_predictions(folder, scaled):
    logdir = folder(scaled, {"scaler.pkl": StandardScaler().fit(TRAIN[NUMBERS])})
    assert "scaler.pkl makes 3 columns, and the model takes 7" in only(logdir).notes[0]
    with pytest.raises(CannotRunError, match="was not applied"):
        tb_featimp.predict(logdir, scaled.matrix, preprocessor="scaler.pkl")


def test_an_unknown_step_keeps_the_names_and_takes_only_prepared_rows(folder, scaled):
    step = QuantileTransformer(n_quantiles=10, output_distribution="normal").fit(dummies(TRAIN, True))
    logdir = folder(scaled, {"step.pkl": step})
    assert "income" in names(only(logdir))
    with pytest.raises(CannotRunError, match="QuantileTransformer"):
        tb_featimp.predict(logdir, dummies(ROWS, True))
    assert_predicts(logdir, scaled, scaled.matrix)


def test_a_scaler_that_appears_or_changes_is_noticed(folder, scaled):
    logdir = folder(scaled)
    with Workspace([Root(str(logdir))], Options(data=DataOptions(dummies(ROWS, True)))) as workspace:
        answers = []
        for scaler in (None, StandardScaler().fit(dummies(ROWS, True)), scaled.fitted):
            if scaler:
                joblib.dump(scaler, logdir / "scaler.pkl")
            workspace.refresh()
            answers.append((workspace.ask(None, queries.predict, None).outputs[0], only(logdir).features))
    assert (
        len({output for output, _ in answers})
        == len({features[0].importance for _, features in answers})
        == 3
    )
    assert answers[-1][0] == pytest.approx(scaled.logits[0], abs=2e-3)


@pytest.mark.parametrize("has_optimizer", [True, False])
def test_raw_rows_with_no_scaler_get_a_warning_and_no_verdicts(folder, scaled, has_optimizer):
    logdir, rows = folder(scaled), dummies(ROWS, True).assign(late=ROWS_LABEL)
    if not has_optimizer:
        keras.Model(scaled.model.inputs, scaled.model.outputs[0]).save(logdir / "model.keras")
    assert "scaling of training" in tb_featimp.predict(logdir, rows, label="late").notes[0]
    measured = tb_featimp.measure_importance(logdir, rows, label="late")
    assert ({feature.verdict for feature in measured.features}, measured.advice) == ({"unknown"}, None)
    assert not any("scal" in note for note in tb_featimp.predict(logdir, scaled.matrix).notes)


def test_without_names_the_note_points_at_a_table_that_fits(folder, scaled):
    files = {
        "a.csv": ROWS.to_csv(index=False),
        "data/b.csv": dummies(ROWS, True).assign(y=1).to_csv(index=False),
    }
    (note,) = only(folder(scaled, files)).notes
    assert "Save their names" in note
    assert "data/b.csv would fit, with one more column for the label" in note


def test_flags_and_bounded_numbers_are_not_called_standardised(folder, bounded):
    by_name = {feature.name: feature for feature in only(folder(bounded)).features}
    assert not [f for f in by_name.values() if f.trust == "high" or "standardised" in f.basis]
    for name, raw in {"input[0]": "age", "input[7]": "smoker"}.items():
        assert 0.5 < by_name[name].importance / bounded.shifts[raw] < 2


def _mapping(tmp_path, features):
    (tmp_path / "mapping.json").write_text(json.dumps({"version": 1, "features": features}))
    return tmp_path / "mapping.json"


def test_a_mapping_states_standardised_dummies_or_is_contradicted(folder, scaled, tmp_path):
    def moments(places):
        return {"mean": scaled.fitted.mean_[places].tolist(), "variance": scaled.fitted.var_[places].tolist()}

    logdir, numbers = folder(scaled), [{"name": name, **moments(i)} for i, name in enumerate(NUMBERS)]
    home = {"name": "home", "vocabulary": ["boat", "owner", "parents", "rent"], "drop_first": True}
    smoker = {"name": "smoker", "vocabulary": ["yes"]}
    wrong = only(logdir, features=_mapping(tmp_path, [*numbers, home, smoker]))
    assert wrong.trust == "low"
    assert any("home and smoker: the dummies were scaled" in note for note in wrong.notes)
    right = _mapping(tmp_path, [*numbers, home | moments(slice(3, 6)), smoker | moments(6)])
    assert only(logdir, features=right).trust == "high"
    assert_estimates(only(logdir, features=right), scaled.shifts, 1.2)
    assert_predicts(logdir, scaled, ROWS, features=right)


def test_a_mapping_of_one_word_or_of_a_list_of_dummies(folder, bounded, tmp_path):
    home = {"name": "home", "column": [f"input[{i}]" for i in range(3, 7)]}
    mapping = _mapping(tmp_path, [*NUMBERS, home, {"name": "smoker", "vocabulary": ["yes"]}])
    model = only(folder(bounded), features=mapping)
    assert_estimates(model, bounded.shifts, 1.3, {"home", "smoker"})
    assert not [finding for finding in model.findings if "only one category" in finding.message]


def test_a_mapping_means_the_same_beside_a_scaler_and_may_rename_its_features(folder, scaled, tmp_path):
    logdir = folder(scaled, {"scaler.pkl": scaled.fitted})
    own = _mapping(tmp_path, list("abcdefg"))
    assert names(only(logdir, features=own)) == set("abcdefg")
    assert_predicts(logdir, scaled, pd.DataFrame(scaled.matrix, columns=list("abcdefg")), features=own)
    renaming = _mapping(tmp_path, [{"name": "pay", "column": "income"}])
    assert_predicts(logdir, scaled, ROWS.rename(columns={"income": "pay"}), features=renaming)


def test_numbers_through_a_scaler_and_ids_through_label_encoders(tmp_path):
    scaler, encoders = (
        StandardScaler().fit(TRAIN[NUMBERS]),
        {n: LabelEncoder().fit(TRAIN[n]) for n in ("home", "smoker")},
    )

    def prepare(rows):
        ids = {
            "home_input": encoders["home"].transform(rows["home"]) + 1,
            "smoker": encoders["smoker"].transform(rows["smoker"]),
        }
        return {
            "numbers": scaler.transform(rows[NUMBERS]),
            **{name: own[:, None] for name, own in ids.items()},
        }

    inputs = {
        name: keras.Input(own.shape[1:], name=name, dtype=own.dtype.name)
        for name, own in prepare(ROWS).items()
    }
    vectors = [
        keras.layers.Flatten()(keras.layers.Embedding(n, 3)(inputs[name]))
        for name, n in (("home_input", 5), ("smoker", 2))
    ]
    model = keras.Model(
        inputs, keras.layers.Dense(1)(keras.layers.concatenate([inputs["numbers"], *vectors]))
    )
    model.compile("adam", "mse")
    model.fit(prepare(TRAIN), LABEL.to_numpy(), batch_size=128, verbose=0)
    model.save(tmp_path / "model.keras")
    joblib.dump({"scaler": scaler, "encoders": encoders}, tmp_path / "all.pkl")
    expected = SimpleNamespace(logits=np.asarray(model(prepare(ROWS))).ravel())
    assert names(only(tmp_path)) == FEATURES
    assert_predicts(tmp_path, expected, ROWS)
    assert_predicts(tmp_path, expected, prepare(ROWS))
    assert "input" not in str(tb_featimp.measure_importance(tmp_path, ROWS).features)
    assert {c.label for c in tb_featimp.inspect_feature(tmp_path, "home").parts[0].page.categories} >= set(
        ROWS["home"]
    )


def test_a_pytorch_checkpoint_may_hold_its_own_names_and_means(tmp_path, scaled):
    model = torch.nn.Sequential(torch.nn.Linear(7, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
    moments = {
        "mean": torch.tensor(scaled.fitted.mean_).float(),
        "std": torch.tensor(scaled.fitted.scale_).float(),
    }
    torch.save({"model": model, "columns": list(dummies(ROWS, True)), **moments}, tmp_path / "model.pt")
    expected = model(torch.tensor(scaled.matrix).float()).detach().numpy().ravel()
    assert names(only(tmp_path)) == FEATURES
    assert_predicts(tmp_path, SimpleNamespace(logits=expected), ROWS)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_starter_mapping_that_states_the_activation_keeps_the_scaler(tmp_path, scaled, capsys, is_named):
    model = torch.nn.Sequential(torch.nn.Linear(7, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    torch.save(model.state_dict(), tmp_path / "model.pt")
    train = dummies(TRAIN, True)
    joblib.dump(StandardScaler().fit(train if is_named else train.to_numpy()), tmp_path / "scaler.pkl")
    assert main(["mapping", str(tmp_path)]) == 0
    (tmp_path / "mapping.yaml").write_text(
        capsys.readouterr().out.replace("# activation: relu", "activation: tanh")
    )
    expected = SimpleNamespace(logits=model(torch.tensor(scaled.matrix).float()).detach().numpy().ravel())
    assert_predicts(
        tmp_path, expected, ROWS if is_named else dummies(ROWS, True), features=tmp_path / "mapping.yaml"
    )


def test_scikit_learn_is_not_needed(folder, bounded):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'joblib', 'pandas', 'scipy']))\n"
        "import tb_featimp; print(*(f.name for f in tb_featimp.report(sys.argv[1]).models[0].features))"
    )
    logdir = folder(bounded, {"pre.joblib": bounded.fitted})
    assert set(subprocess.check_output([sys.executable, "-c", code, logdir], text=True).split()) == FEATURES
