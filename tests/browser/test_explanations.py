"""Effects, interactions, single rows and What if, on a classifier with planted answers."""

import csv
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.tab import number
from tests.planted import planted_rows, train_classifier
from tests.tensorboard_process import tensorboard

ROWS = planted_rows(21_000, seed=1).drop(columns="score")
GOLD = 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    train_classifier(folder / "logs")
    ROWS.to_csv(folder / "rows.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def with_data(folder):
    with tensorboard(
        "--logdir", folder / "logs", "--featimp_data", folder / "rows.csv", "--featimp_label", "tier"
    ) as board:
        yield board


def exported(tab, title):
    with tab.export(tab.card(title), "CSV").open() as file:
        return list(csv.DictReader(file))


def test_a_number_shows_its_curve_across_rows_and_over_training(tab, with_data):
    card = tab.open(with_data.page, view="feature", feature="income", output=GOLD).card("Effect")
    expect(card).to_contain_text("raw output for tier: gold")
    points = exported(tab, "Effect")
    assert float(points[0]["value"]) == pytest.approx(ROWS.income.quantile(0.01), abs=15)
    assert float(points[0]["effect"]) < -1 < 1 < float(points[-1]["effect"])
    tab.press("Over training")
    assert {point["step"] for point in exported(tab, "Effect")} == {"1", "2", "3"}
    expect(tab.open(with_data.page, view="feature", feature="region").card("Effect")).to_have_count(0)


def test_the_planted_pair_leads_and_any_other_opens(tab, with_data):
    first, second, *_ = tab.open(with_data.page, view="interactions").table("Interactions")
    assert set(first["Pair"].split(" × ")) == {"debt", "rate"}
    expect(tab.card(first["Pair"])).to_contain_text("for tier: bronze")
    corner = exported(tab, first["Pair"])[0]  # Where both are low, their product rules out bronze.
    assert float(corner["interaction"]) < -1
    expect(tab.press(second["Pair"]).card(second["Pair"]).get_by_role("img")).to_be_visible()


def test_a_dot_opens_the_files_own_row_in_what_if(tab, with_data):
    chart = (
        tab.open(with_data.page, view="explain", output=GOLD)
        .card("Contributions in each row")
        .get_by_role("img")
    )
    chart.hover(position={"x": chart.bounding_box()["width"] / 2, "y": 21})
    row = int(number(tab.frame.get_by_role("tooltip").locator("strong").inner_text().split()[1]))
    feature = tab.frame.get_by_role("tooltip").locator("span").first.inner_text()
    contribution = tab.frame.get_by_role("tooltip").locator("b").last.inner_text()
    tab.page.mouse.down()
    tab.page.mouse.up()
    expect(tab.settle().control("Row")).to_have_value(str(row))
    assert float(tab.control("income").input_value()) == ROWS.income[row - 1]
    assert {line["Feature"]: line["Contribution"] for line in tab.table("Contributions")}[
        feature
    ] == contribution


def test_a_text_that_makes_no_sense_gets_a_message_and_changes_nothing(tab, with_data):
    def retype(label, *keys):
        tab.control(label).click()
        for key in keys:
            tab.page.keyboard.press(key)
        return tab.settle().frame.get_by_role("alert")

    tab.open(with_data.page, view="whatif", row=6, changes={"income": 937})
    assert float(tab.control("age").input_value()) == ROWS.age[6]
    answer = tab.table("Prediction")
    assert {line["Output"] for line in answer} == {"tier: bronze", "tier: gold", "tier: silver"}
    for title in ("Dependence", "Contributions"):
        expect(tab.card(title)).to_contain_text(f"for {answer[0]['Output']}")

    expect(retype("income", "Control+a", *"1,200")).to_contain_text("“1,200” is not a number")
    assert tab.table("Prediction") == answer
    tab.control("income").blur()
    expect(retype("income", "End", *["Backspace"] * 3)).to_have_text("Enter a number. 937 is kept.")
    assert tab.table("Prediction") == answer
    expect(retype("Row", "Control+a", *"22000").first).to_have_text(
        "The rows run from 1 to 21,000. 7 is kept."
    )
    assert tab.table("Prediction") == answer
    [first, *_] = exported(tab, "Contributions")
    assert (first["row"], first["changed"], "income=937" in first["inputs"]) == ("7", "income", True)


def test_an_unknown_word_can_be_tried_and_an_error_shows_once(tab, with_data):
    tab.open(with_data.page, view="whatif").control("region").select_option(label="Type another…")
    tab.control("region").fill("east")
    expect(tab.settle().card("Prediction")).to_contain_text("'east', which is not in the vocabulary")

    tab.page.evaluate(
        """location.hash = 'p.feature_importance.view=whatif&p.feature_importance.changes={"age":"old"}'"""
    )
    expect(tab.frame.get_by_role("alert")).to_contain_text(["'old', which is not a number"])
    expect(tab.settle().frame.get_by_role("alert")).to_have_count(1)
    expect(tab.card("Prediction")).to_have_count(0)
    tab.errors[:] = [error for error in tab.errors if "status of 400" not in error]


def test_with_no_data_every_answer_says_that_it_is_simulated(tab, folder):
    with tensorboard("--logdir", folder / "logs") as board:
        tab.open(board.page, view="whatif")
        assert float(tab.control("income").input_value()) == pytest.approx(900, abs=2)
        tab.control("income").fill("1400")
        best = tab.settle().table("Prediction")[0]
        assert (best["Output"], number(best["Probability"]) > 95) == (f"tier[{GOLD}]", True)
        for view in ("What if", "Why each row", "Interactions", "Feature"):
            expect(tab.go(view).frame.locator("main")).to_contain_text(
                "On rows simulated from the checkpoint"
            )


def test_the_report_opens_in_plain_words(tab, demo_run, tmp_path):
    data = ["--data", demo_run / "rows.csv", "--label", "late"]
    command = [
        "-c",
        "from tb_featimp.cli.main import main; main()",
        "report",
        demo_run / "logs",
        *data,
        "--format",
        "html",
    ]
    report = tmp_path / "report.html"
    report.write_bytes(subprocess.run([sys.executable, *command], capture_output=True, check=True).stdout)
    first = tab.open(report.as_uri()).table("What the model relies on")[0]
    assert (first["Feature"], first["Effect on the prediction"]) == ("dep_delay", "higher values raise it")
    expect(tab.card("What could go")).to_contain_text("lucky_number")
    trust = tab.card("How far to trust this")
    expect(trust).to_contain_text("6,000 real cases")
    assert trust.bounding_box()["y"] < 900
    assert "layers/" not in tab.frame.locator("main").inner_text()
    tab.frame.get_by_text("Weights and tensors").click()
    expect(tab.card("dest").get_by_role("img")).to_be_visible()
