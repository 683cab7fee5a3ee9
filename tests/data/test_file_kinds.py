"""Workbooks, Arrow files, archives and folders read as the same rows do from a CSV file."""

import pickle
import zipfile

import pytest

from tb_featimp.data.tables import read_table
from tb_featimp.errors import FeatimpError, UsageError
from tests.attribution.models import SHOP_OUTPUTS, SHOP_ROWS, shop
from tests.fuzzing import mutations


@pytest.fixture
def frame():
    import pandas as pd

    return pd.DataFrame(SHOP_ROWS)


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_stream(frame, path):
    import pyarrow as pa

    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write(table)


WRITERS = {
    "rows.xlsx": lambda frame, path: frame.to_excel(path),
    "titled.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "rows.feather": lambda frame, path: frame.to_feather(path),
    "rows.arrow": write_stream,
    "rows.csv.zip": lambda frame, path: frame.to_csv(path),
    "rows.csv.bz2": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "rows.csv.xz": lambda frame, path: frame.to_csv(path),
    "finder.zip": lambda frame, path: zipped(
        path, **{"a/rows.parquet": frame.to_parquet(), "__MACOSX/a/._rows.parquet": "", "README.md": "Hello"}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_reads_alike(tmp_path, frame, name):
    WRITERS[name](frame, tmp_path / name)
    assert shop().predict(tmp_path / name).outputs == pytest.approx(SHOP_OUTPUTS)


def test_a_parquet_folder_gives_the_columns_in_its_folders_names(tmp_path, frame):
    frame.to_parquet(tmp_path, partition_cols=["shelf"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "notes.txt").write_text("March")
    assert sorted(shop().predict(tmp_path).outputs) == pytest.approx(sorted(SHOP_OUTPUTS))
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(UsageError, match="hold old rows too"):
        read_table(tmp_path)


def test_the_sheet_that_was_read_is_named_and_so_is_a_bad_row(tmp_path, frame):
    import pandas as pd

    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        pd.DataFrame({"Prices in March": []}).to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="test", index=False)
        frame[:2].to_excel(book, sheet_name="train", index=False)
    result = shop().predict(tmp_path / "rows.xlsx")
    assert result.outputs == pytest.approx(SHOP_OUTPUTS)
    assert "'test' was read, and not 'train'" in result.notes[0]
    frame.assign(price=[1, "soon", 2]).to_excel(tmp_path / "rows.xlsx", startrow=3)
    with pytest.raises(UsageError, match="row 6: price holds 'soon'"):
        shop().predict(tmp_path / "rows.xlsx")


def test_what_is_not_read_is_named_with_the_way_out(tmp_path, frame):
    (tmp_path / "rows.pkl").write_bytes(pickle.dumps([1]))
    frame.to_csv(tmp_path / "rows.tar.gz")
    zipped(tmp_path / "two.zip", **{"train.csv": "a", "test.csv": "a"})
    messages = {"rows.pkl": "a pickle.*Save", "rows.tar.gz": "Unpack", "two.zip": "'test.csv'. Unpack"}
    for name, message in messages.items():
        with pytest.raises(UsageError, match=message):
            read_table(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_gives_an_answer_or_a_named_error(tmp_path, frame, name):
    WRITERS[name](frame, tmp_path / name)
    model, refused = shop(), 0
    for _, damaged in mutations((tmp_path / name).read_bytes(), default_runs=40, seed=0):
        (tmp_path / name).write_bytes(damaged)
        try:
            model.predict(tmp_path / name)
        except FeatimpError:
            refused += 1
    assert refused > 5
