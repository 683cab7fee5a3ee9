"""Raw values through graphs that TensorFlow 1.15 and 2.15 wrote, against those releases' own outputs."""

import csv
import json

import numpy as np
import pytest

from tb_featimp.attribution import whatif
from tb_featimp.errors import CannotRunError, UsageError
from tb_featimp.importers.describe import describe
from tests.attribution.models import Model, by_name
from tests.graph_fixtures import NAMES, open_newest, unpack


def load(name, folder, dataset=None):
    case = unpack(name, folder)
    reader = open_newest(case.logdir)
    return Model(describe(reader, dataset=dataset), reader), case


def what_if(model, rows, changes):
    return whatif.what_if(model.context(rows), 0, changes, None)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"recurrent", "two_datasets", "queue_runner"}))
def test_a_csv_of_raw_values_gives_the_frameworks_outputs(tmp_path, name):
    model, case = load(name, tmp_path)
    with open(tmp_path / "rows.csv", "w", newline="", encoding="utf-8") as file:
        cells = (
            [json.dumps(v) if isinstance(v, list) else v for v in values] for values in case.rows.values()
        )
        csv.writer(file).writerows([case.rows, *zip(*cells, strict=True)])
    outputs = np.reshape(model.predict(tmp_path / "rows.csv").outputs, case.outputs.shape)
    np.testing.assert_allclose(outputs, case.outputs, rtol=1e-3, atol=1e-4)
    assert max(feature.output_shift for feature in model.measure(case.rows).features) > 0
    answer = what_if(model, case.rows, {})
    explained = answer.baseline + sum(contribution.value for contribution in answer.contributions)
    assert explained == pytest.approx(case.outputs[0, answer.explained], abs=1e-3)


def test_what_if_takes_a_list_for_an_input_from_padded_batch(tmp_path):
    model, case = load("padded_batch", tmp_path)
    assert [
        field.name for field in whatif.form(model.context(case.rows).sample, 0).fields if field.is_list
    ] == ["history"]
    longest = int(np.argmax([len(history) for history in case.rows["history"]]))
    first_row = {name: values[:1] for name, values in case.rows.items()}
    typed = {"z": case.rows["z"][longest], "history": tuple(case.rows["history"][longest])}
    assert what_if(model, first_row, typed).outputs == pytest.approx(case.outputs[longest], abs=1e-4)


def test_ids_and_their_weights_change_only_together(tmp_path):
    model, case = load("lists_tf2", tmp_path)
    found = by_name(model.measure(case.rows))
    assert found["tags"].output_shift == found["shares"].output_shift > 0
    with pytest.raises(UsageError, match="shares and tags go together item by item"):
        what_if(model, case.rows, {"tags": ("new", "sale")})


def test_the_user_is_asked_which_of_two_different_datasets_to_use(tmp_path):
    model, case = load("two_datasets", tmp_path / "unsettled")
    with pytest.raises(CannotRunError, match=r"train\.tfrecord.*validation\.tfrecord"):
        model.predict(case.rows)
    chosen, _ = load("two_datasets", tmp_path, "validation.tfrecord")
    assert chosen.predict(case.rows).outputs == pytest.approx(case.outputs[:, 0], abs=1e-4)
