import signal
import sqlite3
import subprocess
import sys

import pytest

from tb_featimp.store import results
from tb_featimp.store.database import Database
from tb_featimp.store.schema import FORMAT_VERSION

WRITER = """
import sys
from pathlib import Path
from tb_featimp.store import results
from tb_featimp.store.database import Database

database = Database(Path(sys.argv[1]))
for n in range(int(sys.argv[3])):
    database.write(results.insertion(f"{sys.argv[2]}{n}", {str(i): n for i in range(200)}))
    print(n, flush=True)
assert not database.warning, database.warning
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite3"


def put(database, key, **values):
    database.write(results.insertion(key, values))


def read(database, key):
    return results.read(database, key, int)


def writer(path, name, count):
    return subprocess.Popen([sys.executable, "-c", WRITER, path, name, str(count)], stdout=subprocess.PIPE)


def test_several_processes_share_one_store(path):
    processes = [writer(path, name, 15) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    database = Database(path)
    assert [len(read(database, f"{name}{n}")) for name in "abc" for n in range(15)] == [200] * 45


def test_a_kill_in_mid_write_loses_nothing_stored_and_leaves_nothing_partial(path):
    process = writer(path, "a", 100_000)
    for _ in range(10):
        process.stdout.readline()
    process.send_signal(signal.SIGKILL)
    confirmed = 10 + len(process.communicate()[0].split())
    database = Database(path)
    assert all(len(read(database, f"a{n}")) == 200 for n in range(confirmed))
    assert len(read(database, f"a{confirmed}")) in (0, 200)
    assert database.warning is None


def test_a_damaged_store_is_left_as_it_is_and_work_goes_on(path):
    path.write_bytes(b"not a database" * 100)
    database = Database(path)
    put(database, "a", x=1)
    assert read(database, "a") == {"x": 1}
    assert "not a database" in database.warning
    assert path.read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    ("setting", "cause"), [("query_only = 1", "readonly"), ("max_page_count = 1", "full")]
)
def test_a_store_that_takes_no_more_still_gives_what_it_has(path, setting, cause):
    database = Database(path)
    put(database, "old", x=1)
    # File permissions would not stop a test that runs as root.
    database.query(f"PRAGMA {setting}")
    database.write(results.insertion("new", {str(i): i for i in range(2000)}))
    assert (read(database, "old")["x"], read(database, "new")["7"]) == (1, 7)
    assert cause in database.warning


def test_a_newer_format_is_not_touched(path):
    sqlite3.connect(path).execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}").connection.close()
    before = path.read_bytes()
    database = Database(path)
    put(database, "a", x=1)
    assert "newer tb-featimp" in database.warning
    assert path.read_bytes() == before


def test_a_damaged_row_is_told_apart(path):
    database = Database(path)
    database.write(results.insertion("a", {"good": 1, "bad": 2}))
    database.write(("UPDATE results SET payload = x'789c00' WHERE name = 'bad'", [()]))
    assert read(database, "a") == {"good": 1, "bad": None}
