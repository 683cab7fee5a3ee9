"""The manual's examples run, its links lead somewhere, and its references are complete."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tb_featimp
from tb_featimp import limits
from tb_featimp.cli.main import build_parser
from tb_featimp.server.routes import ROUTES

PROJECT = Path(__file__).resolve().parent.parent
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
# These wait for something that the example's folder does not have.
NEEDS_MORE = re.compile(r"--watch|--scheduler|s3://|gs://")


def examples(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [(page.name, block) for page in PAGES for block in fence.findall(page.read_text())]


@pytest.fixture
def in_demo_folder(demo_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_run, tmp_path / "demo"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.usefixtures("in_demo_folder")
@pytest.mark.parametrize(("page", "code"), examples("python"), ids=lambda text: text[:20])
def test_python_examples_run(page, code, caplog):
    exec(compile(code, page, "exec"), {})
    assert not [record for record in caplog.records if record.name.startswith("tb_featimp")]


@pytest.mark.usefixtures("in_demo_folder")
@pytest.mark.parametrize(
    "name",
    ["report", "inspect_feature", "measure_importance", "predict", "explain", "interactions", "compare"],
)
def test_a_public_call_documents_its_parameters_and_has_an_example_that_runs(name):
    function = getattr(tb_featimp, name)
    documented = re.findall(r"^    ([a-z_]+): ", inspect.getdoc(function), re.MULTILINE)
    assert documented == list(inspect.signature(function).parameters)
    examples = doctest.DocTestParser().get_examples(function.__doc__)
    assert examples
    exec("".join(example.source for example in examples), {"tb_featimp": tb_featimp})


@pytest.mark.usefixtures("in_demo_folder")
def test_command_examples_run():
    lines = (line for _, block in examples("sh") for line in block.replace("\\\n", "").splitlines())
    commands = [
        line for line in dict.fromkeys(lines) if line.startswith("tb-featimp") and not NEEDS_MORE.search(line)
    ]
    assert commands
    for command in commands:
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_references_name_everything_public():
    commands = build_parser()._subparsers._group_actions[0].choices
    flags = {flag for command in commands.values() for flag in command._option_string_actions} - {
        "-h",
        "--help",
    }
    wanted = {
        "command-line.md": [*commands, *flags],
        "python.md": tb_featimp.__all__,
        "http.md": [route.__name__ for route in ROUTES],
        "limits.md": [name for name in vars(limits) if name.startswith("MAX_")],
    }
    for page, names in wanted.items():
        text = (PROJECT / "docs" / page).read_text()
        assert [name for name in names if not re.search(rf"`{name}\b", text)] == [], page
