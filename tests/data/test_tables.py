import gzip

import numpy as np
import pytest

from tb_featimp.data.tables import read_table
from tb_featimp.data.tables import table as table_module
from tb_featimp.errors import FeatimpError, UsageError
from tests.attribution.models import SHOP_OUTPUTS, SHOP_ROWS, linear, shop
from tests.fuzzing import mutations

CSV = 'price,city,tags,shelf\n1250.5,NA,"[""new"", ""sale""]",1\n3.25,007,[],0\n200,Zürich,"[""sale""]",4\n'
GERMAN = 'price;city;tags;shelf\n1.250,5;NA;["new", "sale"];1\n3,25;007;[];0\n200;Zürich;["sale"];4\n'

SAME = {
    "plain": CSV.encode(),
    "gzip": gzip.compress(CSV.encode()),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CSV.replace("\n", "\r").encode(),
    "UTF-16 with tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "Windows code page": CSV.encode("cp1252"),
    "semicolons and decimal commas": GERMAN.encode(),
    "Excel's separator line": f"sep=;\n{GERMAN}".encode(),
    "title rows": f"Prices, March\n\nExported by Ann\n{CSV}".encode(),
    "padded title and empty rows": f"Prices,,,\n,,,\n{CSV},,,\n\n".encode(),
    "names in another case": CSV.replace("price,city", " PRICE ,City").encode(),
    "words in another case": CSV.replace("Zürich", "ZÜRICH ").encode(),
    "spaces after separators": CSV.replace('1250.5,NA,"', '1250.5, NA, "')
    .replace("e,city,tags,", "e, city, tags, ")
    .encode(),
    "thousands and whole floats": CSV.replace("1250.5", '"1,250.50"').replace(",4\n", ",4.0\n").encode(),
    "Python's lists": CSV.replace('""', "'").encode(),
    "NumPy's lists": CSV.replace('""', "'").replace("', '", "' '").encode(),
    "index, extra and reordered columns": ",shelf,x,city,price,tags\n0,1,,NA,1250.5,\"['new','sale']\"\n"
    "1,0,,007,3.25,\n2,4,,Zürich,2e2,sale\n".encode(),
}

REFUSED = {
    "no column 'price'.*nearest is 'prize'": CSV.replace("price", "prize"),
    "either could be 'price'": CSV.replace("shelf", "price"),
    "line 3: price holds '3.2x', which is not a number": CSV.replace("3.25", "3.2x"),
    "line 2: price holds '1,250', which may mean 1250 or 1.250": GERMAN.replace("1.250,5", "1,250").replace(
        "3,25", "3"
    ),
    "line 3: 5 cell.s., where the first row has 4": CSV.replace("3.25", "3,25"),
    "line 4: shelf holds '4.5', which is not a whole number": CSV.replace(",4\n", ",4.5\n"),
    "line 3: tags holds '\\[x', which is not a JSON list": CSV.replace("[]", "[x"),
    "line 3: price holds 2 values, but the model takes 1": CSV.replace("3.25", '"[1, 2]"'),
    "is empty": "\n\n",
    "has no row": "price,city,tags,shelf\n",
    "is JSON": '{"price": 1}\n{"price": 2}\n',
}


def assert_same(source):
    assert shop().predict(source).outputs == pytest.approx(SHOP_OUTPUTS)


@pytest.mark.parametrize("variant", SAME)
def test_a_csv_reads_alike_however_it_was_saved(tmp_path, variant):
    (tmp_path / "rows.csv").write_bytes(SAME[variant])
    assert_same(tmp_path / "rows.csv")


@pytest.mark.parametrize("message", REFUSED)
def test_a_csv_that_cannot_be_understood_is_refused_with_the_cause(tmp_path, message):
    (tmp_path / "rows.csv").write_text(REFUSED[message], "utf-8")
    with pytest.raises(UsageError, match=message):
        shop().predict(tmp_path / "rows.csv")


def test_other_columns_settle_what_a_dot_means(tmp_path):
    (tmp_path / "rows.csv").write_text("a;b\n1.250;0,5\n")
    assert linear(a=1, b=1).predict(tmp_path / "rows.csv").outputs == (1250.5,)


def test_an_encoding_is_judged_by_the_whole_file(tmp_path):
    filler = "x" * 600_000
    text = f"price,city,tags,shelf,note\n0,NA,,0,{filler}\n0,NA,,0,{filler}\n0,Zürich,,0,\n"
    (tmp_path / "rows.csv").write_text(text, "cp1252")
    assert shop().predict(tmp_path / "rows.csv").outputs == (1, 1, 3)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.csv cannot be read: No such file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(UsageError, match="is a folder with no Parquet files"):
        read_table(tmp_path)


def test_frames_dicts_and_parquet_read_alike(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(SHOP_ROWS, index=[7, 3, 9]).astype({"city": "category", "shelf": "Int64"})
    frame.to_parquet(tmp_path / "rows.parquet")
    for source in (SHOP_ROWS, frame, tmp_path / "rows.parquet", (SHOP_ROWS, [0, 1, 0])):
        assert_same(source)


def test_npz_is_read_and_never_unpickled(tmp_path):
    np.savez(tmp_path / "rows.npz", **{**SHOP_ROWS, "tags": [["new", "sale"], ["x", "x"], ["sale", "sale"]]})
    assert_same(tmp_path / "rows.npz")
    np.savez(tmp_path / "objects.npz", city=np.array(["NA"], object))
    with pytest.raises(UsageError, match="never unpickled"):
        read_table(tmp_path / "objects.npz")


def test_a_damaged_file_gives_an_answer_or_a_named_error(tmp_path):
    import pandas as pd

    pd.DataFrame(SHOP_ROWS).to_parquet(tmp_path / "rows")
    np.savez(tmp_path / "rows.npz", price=[1.0], city=["NA"], tags=[["new"]], shelf=[1])
    model, refused = shop(), 0
    for whole in (CSV.encode(), (tmp_path / "rows").read_bytes(), (tmp_path / "rows.npz").read_bytes()):
        for _, damaged in mutations(whole, default_runs=100, seed=0):
            (tmp_path / "rows").write_bytes(damaged)
            try:
                model.predict(tmp_path / "rows")
            except FeatimpError:
                refused += 1
    assert refused > 100


def write_examples(path, compression=""):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for price, city, tags, shelf in zip(*SHOP_ROWS.values(), strict=True):
            example = tf.train.Example()
            features = example.features.feature
            features["price"].float_list.value.append(price)
            features["city"].bytes_list.value.append(city.encode())
            features["shelf"].int64_list.value.append(shelf)
            for tag in tags:
                features["tags"].bytes_list.value.append(tag.encode())
            writer.write(example.SerializeToString())
    return path


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_examples_written_by_tensorflow_are_read(tmp_path, compression):
    assert_same(write_examples(tmp_path / "rows", compression))


def test_damaged_examples_are_refused(tmp_path):
    data = write_examples(tmp_path / "rows").read_bytes()
    cases = {
        data[:-3]: "cut short|checksum",
        data + data[:5]: "cut short",
        data.replace(b"007", b"008"): "checksum",
    }
    for damaged, cause in cases.items():
        (tmp_path / "rows").write_bytes(damaged)
        with pytest.raises(UsageError, match=cause):
            shop().predict(tmp_path / "rows")


def test_datasets_are_read_batched_or_not():
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensor_slices({**SHOP_ROWS, "tags": tf.ragged.constant(SHOP_ROWS["tags"])})
    for source in (dataset, dataset.batch(2), dataset.batch(2).map(lambda x: (x, x["price"]))):
        assert_same(source)
    with pytest.raises(UsageError, match="repeats forever"):
        read_table(dataset.repeat())


def test_a_long_table_is_sampled_evenly_for_measuring_and_read_whole_for_predicting(monkeypatch):
    monkeypatch.setattr(table_module, "SAMPLE_ROWS", 500)
    monkeypatch.setattr(table_module, "CHUNK_ROWS", 300)
    data = {"a": np.arange(5000.0)}
    kept = read_table(data).sample.columns["a"]
    assert len(set(kept)) == 500
    assert np.histogram(kept, 5, (0, 5000))[0] == pytest.approx([100] * 5, abs=30)
    assert "has 5,000 rows; 500 were sampled" in linear(a=1).measure(data).notes[0]
    assert linear(a=1).predict(data).outputs == tuple(range(5000))


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(UsageError, match="'b' has 1 rows, but 'a' has 2"):
        read_table({"a": [1, 2], "b": [1]})
