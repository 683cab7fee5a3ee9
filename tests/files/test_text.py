import pytest

from tb_featimp.errors import UsageError
from tb_featimp.files.text import decode_text
from tb_featimp.phrases import nearest


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, line_end):
    assert decode_text(f"größe{line_end}café".encode(encoding), "names.txt") == "größe\ncafé"


def test_another_script_in_its_own_code_page():
    text = "возраст\nдоход за последний месяц\nгород проживания\nколичество детей в семье"
    assert decode_text(text.encode("cp1251"), "names.txt") == text


def test_a_binary_file_is_refused_by_name():
    with pytest.raises(UsageError, match=r"names\.xlsx is not text"):
        decode_text(b"PK\x03\x04\x14\x00\x06\x00\x08 and so on, at some length", "names.xlsx")


def test_the_nearest_word_is_offered_only_if_near():
    assert nearest("AGES", ["pay", "Age"]) == " The nearest is 'Age'."
    assert nearest("zzz", ["pay", "Age"]) == ""
