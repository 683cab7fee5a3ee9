import os
import pickle

import pytest

from tb_featimp import limits
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.folder import Folder
from tb_featimp.files.source import MemorySource, Paged


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs/run é").mkdir(parents=True)
    (tmp_path / "logs/run é/a").write_bytes(b"0123456789")
    (tmp_path / "private").mkdir()
    (tmp_path / "private/b").write_bytes(b"secret")
    return tmp_path / "logs"


def paths(logs, problems=None):
    return [info.path for info in Folder(str(logs)).walk(problems.append if problems is not None else print)]


def test_all_spellings_of_a_location_are_one_folder(logs, monkeypatch):
    monkeypatch.chdir(logs.parent)
    monkeypatch.setenv("HOME", str(logs.parent))
    folders = {Folder(spelling) for spelling in ("logs", "./logs/", "~/logs", f"file://{logs}", str(logs))}
    assert folders == {pickle.loads(pickle.dumps(Folder("logs")))}


def test_an_open_file_seeks_and_reads(logs):
    with Folder(str(logs)).open("run é/a") as file:
        assert file.read(2) == b"01"
        assert file.seek(-3, os.SEEK_END) == 7
        assert (file.read(), file.read(1)) == (b"789", b"")


def test_a_file_over_the_limit_is_refused(logs):
    assert Folder(str(logs)).read_bytes("run é/a", 10) == b"0123456789"
    with pytest.raises(LimitError):
        Folder(str(logs)).read_bytes("run é/a", 9)


@pytest.mark.parametrize("path", ["../private/b", "run é/../../private/b", "{root}/private/b", "a\0", ""])
def test_no_path_leaves_the_folder(logs, path):
    folder, path = Folder(str(logs)), path.format(root=logs.parent)
    assert folder.stat(path) is None
    with pytest.raises(UnreadableError, match="lies outside"):
        folder.open(path)


def test_links_are_followed_once_and_loops_end(logs):
    links = {
        "elsewhere": "../private",
        "latest": "run é",
        "run é/loop": "..",
        "up": "..",
        "self": "self",
        "gone": "x",
    }
    for name, target in links.items():
        (logs / name).symlink_to(target)
    assert paths(logs) == ["run é/a", "elsewhere/b"]
    assert Folder(str(logs)).read_bytes("elsewhere/b", 99) == b"secret"


def test_a_named_pipe_is_no_file_and_blocks_nothing(logs):
    os.mkfifo(logs / "model.keras")
    assert paths(logs) == ["run é/a"]
    assert Folder(str(logs)).read_bytes("model.keras", 99) == b""


def test_a_name_that_is_not_text_is_reported(logs):
    (logs / os.fsdecode(b"caf\xe9.keras")).touch()
    problems = []
    assert paths(logs, problems) == ["run é/a"]
    assert [problem.path for problem in problems] == ["caf?.keras"]


def test_depth_and_count_are_limited(logs, monkeypatch):
    (logs / "run é/deeper").mkdir()
    monkeypatch.setattr(limits, "MAX_FOLDER_DEPTH", 1)
    problems = []
    assert paths(logs, problems) == ["run é/a"]
    assert [problem.path for problem in problems] == ["run é/deeper"]
    monkeypatch.setattr(limits, "MAX_FILES", 0)
    with pytest.raises(LimitError):
        paths(logs)


def test_reads_work_where_the_system_cannot_read_by_position(logs, monkeypatch):
    monkeypatch.delattr(os, "preadv")
    with Folder(str(logs)).open("run é/a") as file:
        file.seek(4)
        assert file.read() == b"456789"


def test_paged_reads_are_right_across_page_edges():
    data = os.urandom(40_000)
    pages = Paged(MemorySource("x", data))
    for offset, length in [(0, 0), (16_380, 4), (16_380, 5), (100, 16_384), (5, 39_995), (40_000, 0)]:
        assert pages.read(offset, length) == data[offset : offset + length]
    with pytest.raises(UnreadableError, match="cut short"):
        pages.read(39_999, 2)
