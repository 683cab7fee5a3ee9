"""What `measure` and `report` print besides figures: notes, groups and the way out of a refusal."""

import csv
import io

import numpy as np
import pytest

from tb_featimp.cli.main import main

NOISE = [f"noise{i}" for i in range(10)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a model of `gain` + 10 × (`b` - `a`) that ignores ten columns, and rows where b is close to a."""
    import keras
    import pandas as pd

    folder, names = tmp_path_factory.mktemp("measure"), ["a", "b", "gain", *NOISE]
    inputs = {name: keras.Input((1,), name=name) for name in names}
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.concatenate(list(inputs.values()))))
    model.set_weights([np.array([-10, 10, 1, *[0] * 10])[:, None], np.zeros(1)])
    (folder / "logs").mkdir()
    model.save(folder / "logs" / "model.keras")
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 13)), columns=names)
    rows["b"] = rows["a"] + 0.05 * rows["b"]
    rows["gains"] = (rows["gain"] + 10 * (rows["b"] - rows["a"])).mask(rows.index < 100)
    rows.to_csv(folder / "rows.csv", index=False)
    rows.to_csv(folder / "bare.csv", index=False, header=False)
    return folder


def measure(folder, capsys, *flags, data="rows.csv", label="gains"):
    status = main(["measure", str(folder / "logs"), "--data", str(folder / data), "--label", label, *flags])
    return status, *capsys.readouterr()


def test_a_csv_has_the_advice_in_full_and_its_notes_on_standard_error(folder, capsys):
    _, out, err = measure(folder, capsys, "--format", "csv", "--tolerance", "0.02")
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(out))}
    assert sorted(name for name, row in rows.items() if row["advice"] == "drop") == NOISE
    assert float(rows["b"]["conditional_loss_increase"]) == pytest.approx(0.5, rel=0.25)
    assert "20% of the rows" in err
    assert "and 2 more adds less than" in err
    assert "--tolerance 0.02" in err


def test_the_notes_of_a_report_reach_standard_error_beside_a_csv(folder, capsys):
    main(["report", str(folder / "logs"), "--format", "csv"])
    out, err = capsys.readouterr()
    assert "Note: The files say little about the values" in err
    assert len(list(csv.DictReader(io.StringIO(out)))) == 13


def test_tied_columns_stand_under_their_group(folder, capsys):
    lines = measure(folder, capsys)[1].splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith("gain "))
    assert lines[start + 1].startswith("a and b ")
    assert {line[:4] for line in lines[start + 2 : start + 4]} == {"  a ", "  b "}


def test_a_file_with_no_header_is_told_so(folder, capsys):
    status, _, err = measure(folder, capsys, data="bare.csv")
    assert status == 2
    assert "It seems to have no header" in err


@pytest.mark.parametrize("label", ["gai", "gain"])
def test_a_wrong_label_names_the_flag_and_a_spare_column(folder, capsys, label):
    status, _, err = measure(folder, capsys, label=label)
    assert status == 2
    assert "--label (in TensorBoard, --featimp_label); the model does not take 'gains'." in err
    assert "nearest is 'gain'" not in err


def test_an_oversize_mapping_is_refused_once(folder, capsys, monkeypatch):
    monkeypatch.setattr("tb_featimp.importers.mapping.reading.MAX_MAPPING_BYTES", 1000)
    status = main(["report", str(folder / "logs"), "--features", str(folder / "rows.csv")])
    [message] = capsys.readouterr().err.splitlines()
    assert status == 2
    assert "Check that --features names a mapping file" in message
    assert "model.keras" not in message
