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
PYTHON = "env/bin/python"
NO_COMPILER = "--only-binary=:all:"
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


def install(folder, version, *requirements):
    """Installs into a new environment in the folder, and returns the options that run its programs there."""
    run(
        *UV,
        "venv",
        "--quiet",
        "--python",
        find_python(version) if version else sys.executable,
        folder / "env",
    )
    python = folder / PYTHON
    bare = {"cwd": folder, "env": {**os.environ, "PATH": f"{python.parent}:{without_node(folder / 'bin')}"}}
    bare["env"].pop("PYTHONPATH", None)
    if "torch" in requirements:  # Through pip, whose settings may offer the CPU build, as in the Makefile.
        run(
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--no-deps",
            "--no-compile",
            "torch~=2.13.0",
        )
    run(*UV, "pip", "install", "--python", python, *requirements, **bare)
    return bare


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("source", "version", "others"),
    [
        ("wheel", None, [NO_COMPILER]),
        pytest.param("wheel", "3.14", [NO_COMPILER], marks=pytest.mark.slow),
        pytest.param("sdist", "3.10", OLDEST, marks=pytest.mark.slow),
        pytest.param("git", "3.13", [], marks=pytest.mark.slow),
        pytest.param("wheel", "3.10", ["tensorflow-cpu==2.17.*", "setuptools<82"], marks=pytest.mark.slow),
        pytest.param("wheel", "3.13", ["tensorflow-cpu"], marks=pytest.mark.slow),
    ],
)
def test_an_install_reports_and_draws_the_tab(
    sources, keras_logdir, tmp_path, store_folder, source, version, others
):
    bare = install(tmp_path, version, sources[source], *others)

    assert __version__ in run("tb-featimp", "--version", **bare)
    report = json.loads(run("tb-featimp", "report", keras_logdir, "--format=json", **bare))
    assert report["models"][0]["features"][0]["name"] == "z"
    assert next((tmp_path / "env").rglob("tb_featimp/py.typed"))
    serving = tensorboard("--logdir", keras_logdir, hide=(), python=tmp_path / PYTHON, cwd=tmp_path)
    with serving as board, chromium() as browser:
        page = browser.new_page()
        page.goto(board.tab)
        page.frame_locator("iframe[src*=feature_importance]").get_by_text("colour").first.wait_for()


RECORD_TORCH = """
import tb_featimp, torch

class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.last = torch.nn.Linear(1, 4), torch.nn.Linear(12, 1)
        self.attention = torch.nn.MultiheadAttention(4, 1, batch_first=True)

    def forward(self, x):
        tokens = self.tokens(x[..., None])
        return self.last(self.attention(tokens, tokens, tokens)[0].flatten(1))

torch.manual_seed(0)
tb_featimp.record("logs", Attention(), torch.randn(300, 3))
"""
RECORD_KERAS = """
import keras, numpy, tb_featimp

class Squared(keras.layers.Layer):
    def call(self, x):
        return x * x

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), Squared(), keras.layers.Dense(1)])
tb_featimp.record("logs", model, numpy.random.default_rng(0).normal(size=(300, 3)).astype("float32"))
"""
RANK = """
import tb_featimp

model, = tb_featimp.report("logs").models
assert model.trust == "high" and all(feature.importance for feature in model.features), model.notes
"""
MEASURE_PARQUET = """
import pyarrow.csv, pyarrow.parquet, sys, tb_featimp

pyarrow.parquet.write_table(pyarrow.csv.read_csv(sys.argv[2]), "rows.parquet")
assert tb_featimp.measure_importance(sys.argv[1], "rows.parquet", label="y").features[0].name == "z"
"""
COMPILE_SCAN = """
from tb_featimp.diagnostics.scan.machine_code import load_sweep

assert load_sweep()[0]
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("extra", "version", "others", "use"),
    [
        pytest.param("torch", None, ["torch"], RECORD_TORCH + RANK, id="torch"),
        pytest.param("tensorflow", "3.13", [], RECORD_KERAS + RANK, id="tensorflow-3.13"),
        pytest.param("onnx", "3.10", [], RANK, id="onnx-3.10"),
        pytest.param("onnx", "3.14", [], RANK, id="onnx-3.14"),
        pytest.param("parquet", "3.14", [], MEASURE_PARQUET, id="parquet-3.14"),
        pytest.param("fast", "3.14", [], COMPILE_SCAN, id="fast-3.14"),
    ],
)
def test_an_extra_brings_all_that_its_use_needs(
    sources, keras_logdir, rows_csv, tmp_path, store_folder, extra, version, others, use
):
    bare = install(tmp_path, version, f"{sources['wheel']}[{extra}]", NO_COMPILER, *others)
    if extra == "onnx":
        run(sys.executable, "-c", RECORD_TORCH, cwd=tmp_path)
    run("python", "-c", use, keras_logdir, rows_csv, **bare)
