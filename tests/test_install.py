"""Installs into clean environments outside the checkout, with no Node, and uses the result."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest

from tb_featimp import __version__
from tests.browser.tab import chromium
from tests.tensorboard_process import tensorboard

PROJECT = Path(__file__).resolve().parent.parent
UV = [sys.executable, "-m", "uv"]
# The oldest TensorBoard needs a module that newer setuptools no longer ship.
OLDEST = [
    "--resolution=lowest-direct",
    "setuptools>=70,<82",
    *(r for r in requires("tb-featimp") if ";" not in r),
]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The wheel is built from the sdist, and that from a clone, so that all hold committed files alone."""
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", PROJECT, clone)
    run(*UV, "build", "--quiet", cwd=clone)
    built = {
        kind: next((clone / "dist").glob(pattern))
        for kind, pattern in (("wheel", "*.whl"), ("sdist", "*.gz"))
    }
    return {**built, "git": f"git+{clone.as_uri()}"}


def find_python(version):
    found = subprocess.run(
        [*UV, "python", "find", "--no-project", "--system", version], capture_output=True, text=True
    )
    if found.returncode:
        pytest.skip(f"Python {version} is not on PATH")
    return found.stdout.strip()


def without_node(folder):
    """A folder of the programs that come with git, less Node's."""
    folder.mkdir()
    for program in Path(shutil.which("git")).parent.iterdir():
        if not program.name.startswith(("node", "npm", "npx")):
            (folder / program.name).symlink_to(program)
    return folder


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("source", "version", "others"),
    [
        ("wheel", None, []),
        pytest.param("sdist", "3.10", OLDEST, marks=pytest.mark.slow),
        pytest.param("git", "3.13", [], marks=pytest.mark.slow),
        pytest.param("wheel", "3.10", ["tensorflow-cpu==2.17.*", "setuptools<82"], marks=pytest.mark.slow),
        pytest.param("wheel", "3.13", ["tensorflow-cpu"], marks=pytest.mark.slow),
    ],
)
def test_an_install_reports_and_draws_the_tab(
    sources, keras_logdir, tmp_path, store_folder, source, version, others
):
    run(
        *UV,
        "venv",
        "--quiet",
        "--python",
        find_python(version) if version else sys.executable,
        tmp_path / "env",
    )
    programs = tmp_path / "env" / "bin"
    bare = {"cwd": tmp_path, "env": {**os.environ, "PATH": f"{programs}:{without_node(tmp_path / 'bin')}"}}
    run(*UV, "pip", "install", "--python", programs / "python", sources[source], *others, **bare)

    assert __version__ in run("tb-featimp", "--version", **bare)
    report = json.loads(run("tb-featimp", "report", keras_logdir, "--format=json", **bare))
    assert report["models"][0]["features"][0]["name"] == "z"
    assert next((tmp_path / "env").rglob("tb_featimp/py.typed"))
    serving = tensorboard("--logdir", keras_logdir, hide=(), python=programs / "python", cwd=tmp_path)
    with serving as board, chromium() as browser:
        page = browser.new_page()
        page.goto(board.tab)
        page.frame_locator("iframe[src*=feature_importance]").get_by_text("colour").first.wait_for()
