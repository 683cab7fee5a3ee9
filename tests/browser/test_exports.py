import csv
import json
import struct
import subprocess
import sys
from xml.etree import ElementTree

import pandas
import pytest
from playwright.sync_api import expect

from tests.browser.odd_logdir import FORMULA, MARKUP, tables_at
from tests.browser.tab import number

_SVG = "{http://www.w3.org/2000/svg}"


def test_a_table_exports_what_it_shows_and_no_formula(tab, odd):
    card = tab.open(odd.page).card("Feature importance")
    exported = json.loads(tab.export(card, "JSON").read_text())
    for shown, row in zip(tab.table("Feature importance"), exported, strict=True):
        assert shown["Feature"] == row["feature"]
        assert number(shown["Estimated"]) == pytest.approx(row["estimated"], rel=0.05)
    with tab.export(card, "CSV").open() as file:
        names = {row["feature"] for row in csv.DictReader(file)}
    assert names == set(tables_at(1)) - {FORMULA} | {f"'{FORMULA}"}


def test_exports_keep_the_order_on_screen_and_say_what_they_are_of(tab, demo):
    card = tab.open(demo.page, step=3, search="^(c|h|m|w)", sort="-Feature").card("Feature importance")
    names = ["weekday", "month", "hour", "carrier"]
    saved = pandas.read_csv(tab.export(card, "CSV"))
    assert list(saved.feature) == [row["Feature"] for row in tab.table("Feature importance")] == names
    (facts,) = (
        saved[["model", "step", "step_unit", "search", "measure"]].drop_duplicates().to_numpy().tolist()
    )
    assert facts[:4] == ["checkpoints/epoch-*.keras", 3, "epoch", "^(c|h|m|w)"]
    assert "Simulated effect" in facts[4]
    texts = [text.text for text in ElementTree.parse(tab.export(card, "SVG")).iter(f"{_SVG}text")]
    assert [text for text in texts if text in names] == names
    assert texts[-1].startswith("model: checkpoints/epoch-*.keras · epoch 3")

    tab.open(demo.page, view="whatif", row=6, changes={"dep_delay": 25})
    text = tab.export(tab.card("Contributions"), "SVG").read_text()
    assert "row: 7" in text
    assert "dep_delay=25" in text

    card = tab.go("What to drop").card("What could be dropped")
    advice = pandas.read_csv(tab.export(card, "CSV")).set_index("feature")
    verdicts = {row["Feature"]: row["Verdict"] for row in tab.table("Each feature shuffled alone")}
    assert advice.verdict.str.replace("_", " ").str.capitalize().to_dict() == verdicts
    assert (
        advice.advice.notna().sum()
        == tab.card("Each feature shuffled alone").get_by_text("could be dropped").count()
    )
    expect(card).to_contain_text(advice.message.iloc[0])
    expect(card).to_contain_text(f"{advice.rows.iloc[0]:,} rows at epoch {advice.step.iloc[0]}")


def test_categories_export_beyond_the_page(tab, demo):
    card = tab.open(demo.page, view="feature", feature="ticket_id").card("Categories")
    total = number(card.locator(".pager").inner_text().split(" of ")[1])
    rows = [row["row"] for row in json.loads(tab.export(card, "JSON").read_text())]
    assert sorted(rows) == list(range(int(total)))


@pytest.mark.parametrize(
    ("view", "title"), [("overview", "Feature importance"), ("history", "Rank over time")]
)
def test_a_picture_stands_alone_and_is_light_even_in_dark_mode(tab, odd, view, title):
    tab.page.emulate_media(color_scheme="dark")
    card = tab.open(odd.page, view=view).card(title)
    text = tab.export(card, "SVG").read_text()
    svg = ElementTree.fromstring(text)
    labels = {label.text: label.get("fill") for label in svg.iter(f"{_SVG}text")}
    assert labels["two_values"] == "rgb(33, 33, 33)"
    assert next(iter(labels)).startswith(title)
    assert "var(--" not in text

    png = tab.export(card, "PNG").read_bytes()
    assert struct.unpack(">II", png[16:24]) == (2 * int(svg.get("width")), 2 * int(svg.get("height")))


def test_an_exported_ridgeline_has_only_plain_colours(tab, odd):
    card = tab.open(odd.page, view="histograms", search="outlier", kind="table").card("outlier")
    fills = {path.get("fill") for path in ElementTree.parse(tab.export(card, "SVG")).iter(f"{_SVG}path")}
    assert [fill[:4] for fill in fills - {"none"}] == ["rgb("] * 3


def test_the_html_report_draws_from_a_file_with_no_request(tab, odd_folder, tmp_path):
    command = ["-c", "from tb_featimp.cli.main import main; main()", "report", odd_folder, "--format", "html"]
    report = tmp_path / "report.html"
    report.write_bytes(subprocess.run([sys.executable, *command], capture_output=True, check=True).stdout)
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))

    tab.open(report.as_uri())
    assert {row["Feature"] for row in tab.table("Feature importance")} == set(tables_at(1))
    expect(tab.card("Findings")).to_contain_text("broken")
    tab.frame.get_by_text("Weights and tensors").click()
    expect(tab.card(MARKUP).get_by_role("img")).to_be_visible()
    expect(tab.card("outlier")).to_contain_text("out to 1e+6")
    expect(tab.frame.locator("a, img")).to_have_count(0)
    assert requests == [report.as_uri()]
    tab.page.set_viewport_size({"width": 420, "height": 800})
    assert tab.settle().overflowing() == []
