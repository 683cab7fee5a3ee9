"""Mapping files as people write and save them."""

import re
from pathlib import Path

import pytest

from tb_featimp.errors import FeatimpError, UsageError
from tb_featimp.importers.mapping import read_mapping
from tests.fuzzing import mutations

FULL = """\
version: 1
kernel: dense/kernel
features:
  - name: größe
    rows: 0
    mean: 1.5
    variance: 4
  - name: country
    vocabulary: [NO, "01", true]
    takes_ids: true
  - {name: hour, edges: [6, 12.5]}
layers:
  - {kernel: dense/kernel, activation: relu}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mapping").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_mapping(tmp_path / "mapping")

    return read


def test_words_stay_text_and_numbers_are_read(read):
    size, country, hour = read(FULL).features
    assert (size.name, size.rows, size.mean) == ("größe", (0, 1), "1.5")
    assert (country.vocabulary, country.takes_ids, hour.edges) == (("NO", "01", "true"), True, (6, 12.5))


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n").encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.encode("cp1252"),
        FULL.replace("\n", "  \n\n"),
        FULL.replace("name:", "Name:").replace("takes_ids: true", "Takes IDs: Yes").replace("relu", "ReLU"),
        FULL.replace("1.5", "1,5"),
        FULL.replace("version: 1", "version:\xa01.0"),
        f"```yaml\n{FULL}```\n",
        FULL.replace("\n    ", "\n\t  ").replace("\n  - ", "\n\t- "),
    ],
)
def test_other_ways_of_saving_give_the_same_mapping(read, saved):
    assert read(saved) == read(FULL)


@pytest.mark.parametrize(
    "text",
    [
        "age\nnet pay\n\ncity\n",
        "age,net pay,city\n31,2.5,Oslo\n",
        'Export of March;;\n\n"age";"net pay";"city"\n31;2,5;Oslo\n',
        "sep=\t\nage\tnet pay\tcity",
        ",age,net pay,city\n0,31,2.5,Oslo\n",
        "age, net pay, city,,",
        "['age', 'net pay', 'city']",
        '{"features": ["age", "net pay", {"name": "city"}]}',
        '// columns\n{"features": ["age", "net pay", "city"]}',
        "- age\n- net pay\n- city",
    ],
)
def test_a_plain_list_of_names(read, text):
    assert [entry.name for entry in read(text).features] == ["age", "net pay", "city"]


def test_the_digest_follows_a_vocabulary_file(read, tmp_path):
    def with_words(words):
        (tmp_path / "words.txt").write_bytes(words)
        return read("features: [{name: a, vocabulary_file: words.txt}]")

    assert with_words(b"x\r\ny\r\n").features[0].vocabulary == ("x", "y")
    assert with_words(b"x\ny") != with_words(b"y\nx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must list its features"),
        ("version: 2\nfeatures: [a]", "version 2"),
        ("features:\n- name: a\n  vocabluary: [x]", "no field 'vocabluary'. The nearest is 'vocabulary'"),
        ("features:\n- name: a\n  name: b", "given twice"),
        ("features:\n- name: a\n rows: 1", "Line 3 is not valid YAML"),
        ("features: [{name: a, rows: [3, 3]}]", "rows must be"),
        ("features: [{name: a, rows: 3-5}]", "rows must be"),
        ("features: [{name: a, edges: [2, 1]}]", "must rise"),
        ("features: [{name: a, vocabulary: [x, x]}]", "'x' twice"),
        ("features: [{name: a, vocabulary_file: gone.txt}]", "gone.txt cannot be read"),
        ("features:\n- name: a\n  mean: 1,234\n  variance: 1", "decimals or thousands"),
        ("features: [a]\nlayers: [{kernel: k}]", "needs its activation"),
        ("features: [&a x, *a]", "aliases"),
        ("a\nb\na", "'a' is listed twice"),
        ("1.5,2,3\n4,5,6", "numbers, not column names"),
        ("[" * 20 + "]" * 20, "nested more than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(FeatimpError, match=message):
        read(text)


def test_the_examples_in_the_manual_can_be_read(read, tmp_path):
    (tmp_path / "shops.txt").write_text("north\nsouth\n")
    manual = (Path(__file__).parents[3] / "docs/mapping.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(?:yaml|csv)\n(.*?)```", manual, re.DOTALL)
    assert [len(read(example).features) for example in examples] == [4, 3, 1, 2, 2, 4]


def test_fuzzed_files_are_read_or_refused(read):
    refused = 0
    for _, damaged in mutations(FULL.encode(), 200):
        try:
            assert read(damaged).features
        except UsageError:
            refused += 1
    print(refused, "refused")
    assert refused
