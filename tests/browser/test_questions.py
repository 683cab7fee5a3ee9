"""The five questions, asked of the demo as a user would."""

import csv
import math

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.tab import number


def test_which_features_matter(tab, demo):
    rows = tab.open(demo.tab).table("Feature importance")
    assert [(row["#"], row["Feature"]) for row in rows[:3]] == [
        ("1", "dep_delay"),
        ("2", "air_time, dest and distance"),
        ("", "air_time"),
    ]
    assert number(rows[1]["Measured"]) < number(rows[2]["Measured"]) / 3
    expect(tab.card("Feature importance")).to_contain_text("given the others")
    alone = [row for row in rows if row["#"] and row["Kind"] != "group"]
    estimated, measured = ([number(row[side]) for row in alone] for side in ("Estimated", "Measured"))
    assert estimated == sorted(estimated, reverse=True)
    assert np.corrcoef(estimated, measured)[0, 1] > 0.9
    assert sum(number(row["Share"]) for row in rows if row["#"]) == pytest.approx(100, abs=0.6)
    expect(tab.card("Feature importance")).to_contain_text("Estimated from the checkpoint")

    tab.control("Search features").fill("^d")
    tab.control("Kind").select_option(label="numeric")
    tab.press("Feature")
    assert [row["Feature"] for row in tab.table("Feature importance")] == ["dep_delay", "distance"]

    tab.control("Method").select_option(index=1)
    assert tab.settle().table("Feature importance")[0]["Estimated"] not in [row["Estimated"] for row in rows]


def test_which_categories_matter(tab, demo):
    tab.open(demo.page).press("dest", role="link")
    tab.control("Order").select_option(label="most frequent")
    frequent = [row["Category"] for row in tab.settle().table("Categories")]
    assert {"ATL", "ORD", "LAX"} <= set(frequent)

    tab.press("Next page")
    assert not set(frequent) & {row["Category"] for row in tab.table("Categories")}

    tab.control("Search categories").fill("sfo")
    (found,) = tab.settle().table("Categories")
    assert found["Category"] == "SFO"
    tab.press("SFO")
    similarities = [number(row["Cosine similarity"]) for row in tab.table("Nearest to SFO")]
    assert similarities[0] > similarities[-1]


def test_when_the_model_learned_it(tab, demo):
    tab.open(demo.page).go("Over time")
    expect(tab.card("When it was learned")).to_contain_text("memorised")
    learned = {row["Feature"]: row["50%"] for row in tab.table("When it was learned")}
    assert (learned["dep_delay"], learned["ticket_id"]) == ("≤ 1", "memorised")
    assert number(learned["air_time"]) > 1
    expect(tab.card("epoch_loss")).to_contain_text("validation")

    tab.card("Importance over time").get_by_role("img").click(position={"x": 57, "y": 100})
    tab.go("Overview")
    expect(tab.card("Feature importance").locator(".titles p")).to_have_text(
        "Simulated effect, estimated at epoch 1"
    )
    first = [row["Feature"] for row in tab.table("Feature importance") if row["#"] and row["Kind"] != "group"]

    tab.control("Epoch").press("End")
    tab.go("Compare").press("Share")
    before = {row["Feature"]: number(row["Before"]) for row in tab.table("What changed")}
    assert [before[name] for name in first] == sorted((before[name] for name in first), reverse=True)
    changes = [number(row["Change"]) for row in tab.table("What changed") if row["Change"]]
    assert changes[0] > 0 > changes[-1]


def test_what_could_be_dropped(tab, demo):
    tab.open(demo.page).go("What to drop")
    verdicts = {row["Feature"]: row["Verdict"] for row in tab.table("Each feature shuffled alone")}
    assert verdicts["dep_delay"] == "Useful"
    ways = {row["Feature"]: row["As it rises"] for row in tab.table("Each feature shuffled alone")}
    assert (ways["dep_delay"], ways["carrier"], ways["ticket_id"]) == ("output rises", "", "")
    assert "Useful" not in (verdicts["ticket_id"], verdicts["lucky_number"])
    expect(tab.card("What could be dropped")).to_contain_text("ticket_id")
    expect(tab.card("Groups shuffled together")).to_contain_text("air_time")
    adds = {
        row["Feature"]: number(row["Output shift"]) for row in tab.table("What each adds, given the others")
    }
    assert adds["distance"] < adds["air_time"] < 3


def test_what_if_a_value_changes(tab, demo, demo_run):
    def prediction():
        probability, logit = tab.settle().card("Prediction").locator("dd").all_inner_texts()
        assert number(probability) / 100 == pytest.approx(1 / (1 + math.exp(-number(logit))), abs=0.001)
        return number(logit)

    tab.open(demo.page).go("What if").press("Next row")
    with (demo_run / "rows.csv").open() as file:
        expect(tab.control("dest")).to_have_value(list(csv.DictReader(file))[1]["dest"])
    recorded = prediction()

    tab.control("dep_delay").fill("300")
    assert prediction() > recorded + 3
    assert tab.table("Contributions")[0]["Feature"] == "dep_delay"
    expect(tab.card("Dependence")).to_contain_text("as dep_delay varies")

    tab.control("dest").fill("SFOO")
    expect(tab.card("Prediction")).to_contain_text("SFOO")

    tab.press("Reset all")
    assert prediction() == recorded


def test_the_map_and_the_variables_explain_the_first_kernel(tab, demo):
    tab.open(demo.page, view="map")
    kernel = tab.card("The first layer's kernel")
    with tab.export(kernel, "CSV").open() as file:
        lanes = [(int(row["start_row"]), int(row["stop_row"])) for row in csv.DictReader(file)]
    assert [start for start, _ in lanes] == [0, *(stop for _, stop in lanes[:-1])]
    expect(kernel).to_contain_text(f"{lanes[-1][1]} rows for {len(lanes)} features")

    tab.go("Variables")
    slot = tab.frame.get_by_text("second moment for the first layer's kernel")
    expect(slot).to_have_count(0)
    tab.frame.get_by_role("row").filter(has_text="The first layer's kernel").get_by_role("button").click()
    expect(slot).to_be_visible()
