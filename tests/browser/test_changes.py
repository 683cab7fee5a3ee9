"""Trust, directions and comparisons, on a logdir of several models."""

import csv
import json

import pytest
import torch
from playwright.sync_api import expect

import tb_featimp
from tb_featimp._api.comparing import compare
from tests import retrained
from tests.browser.tab import number
from tests.tensorboard_process import tensorboard


def write_measured(folder):
    """Writes a model that ignores a feature, with a measurement beside it."""
    x, label = retrained.rows(4)
    model = retrained.train(folder, 4, x, label).requires_grad_(False)
    model[0].weight[:, -1] *= 0.01
    torch.save({"model": model.state_dict(), "step": 400}, folder / "step-400.pt")

    def predict(rows):
        return model(torch.stack([torch.tensor(rows[name]).float() for name in retrained.NAMES], 1)).numpy()

    columns = dict(zip([*retrained.NAMES, "y"], torch.cat([x, label], 1).numpy().T, strict=True))
    tb_featimp.log_importance(folder, predict, columns, step=400, label="y")


def write_classes(folder):
    """Writes a model that gives three classes from one categorical column."""
    model = torch.nn.Sequential(torch.nn.Embedding(6, 4), torch.nn.Flatten(), torch.nn.Linear(4, 3))
    folder.mkdir()
    torch.save(model.state_dict(), folder / "model.pt")
    tb_featimp.record(folder, model, torch.randint(6, (200, 1)), feature_names=["shop"])


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = retrained.write(tmp_path_factory.mktemp("retrained"))
    write_measured(folder / "measured")
    write_classes(folder / "classes")
    return folder


@pytest.fixture(scope="module")
def board(logs):
    with tensorboard("--logdir", logs) as board:
        yield board


def test_trust_and_direction_are_those_of_the_step_shown(tab, board):
    tab.open(board.page, model="base/step", feature="debt")
    directions = {row["Feature"]: row["As it rises"] for row in tab.table("Feature importance")}
    assert [directions[name] for name in ("income", "debt", "age")] == [
        "output rises",
        "output falls",
        "goes both ways",
    ]
    with tab.export(tab.card("Feature importance"), "CSV").open() as file:
        assert [row["direction"] for row in csv.DictReader(file)][:3] == ["up", "down", "mixed"]
    expect(tab.go("Feature").card("debt")).to_contain_text("output falls")

    for key, trust in (("Home", "Low trust"), ("End", "High trust")):
        tab.control("Step").press(key)
        for view, card in (
            ("Feature", "debt"),
            ("Overview", "Feature importance"),
            ("Over time", "Importance over time"),
        ):
            expect(tab.go(view).card(card).locator(".trust")).to_have_text(trust)
    expect(tab.card("Importance over time")).to_contain_text("Trust is low at step 1.")
    expect(tab.go("Compare").card("What changed").locator(".trust")).to_have_text(["Low trust", "High trust"])

    tab.open(board.page, model="two_outputs/step", output=1)
    assert tab.table("Feature importance")[0]["As it rises"] == "output falls"


def test_over_time_claims_nothing_of_noise_or_of_missing_figures(tab, board):
    tab.open(board.page, model="base/step", view="history")
    learned = {row["Feature"]: row["50%"] for row in tab.table("When it was learned")}
    assert learned["income"] == "100"
    assert learned["noise"] in ("no rise", "hardly used")

    tab.control("Method").select_option(label="Embedding spread")
    expect(tab.frame.locator("main")).to_contain_text(
        "No figure for income, debt, age and 2 more at any step"
    )
    expect(tab.frame.locator(".chart")).to_have_count(0)
    expect(tab.go("Feature").card("income")).to_contain_text("it has no table")
    expect(tab.card("income").locator(".chart")).to_have_count(0)


def test_compare_gives_the_answer_of_the_python_call(tab, board, logs):
    tab.open(board.page, view="compare", model="broken/step", against="base/step").press("Importance")
    expected = compare(logs, before_model="base/step", after_model="broken/step")
    exported = json.loads(tab.export(tab.card("What changed"), "JSON").read_text())
    assert [(row["name"], row["outcome"], row["change"], row["noise"]) for row in exported] == [
        (each.name, each.outcome, each.change, each.noise) for each in expected.features
    ]
    expect(tab.card("What changed").locator("dd")).to_have_text(
        ["none", "income", "region", "tenure", "debt"]
    )

    tab.open(board.page, view="compare", model="base/step", method="olden").press("Importance")
    debt = next(row for row in tab.table("What changed") if row["Feature"] == "debt")
    assert (number(debt["After"]) < 0, debt["Outcome"]) == (True, "rose")


def test_compare_sets_no_unlike_figures_side_by_side(tab, board):
    tab.open(board.page, view="compare", model="tables/model", against="base/step")
    expect(tab.card("What changed")).to_contain_text("These are different measures")
    assert list(tab.table("What changed")[0]) == ["Feature", "Outcome", "Rank"]

    for model, against in (("two_outputs/step", "base/step"), ("base/step", "two_outputs/step")):
        tab.open(board.page, view="compare", model=model, against=against, output=1)
        expect(tab.card("What changed")).to_contain_text("so all outputs are compared together")

    tab.open(board.page, view="compare", model="base/step", method="spread")
    expect(tab.card("What changed")).to_contain_text("a figure is missing (it has no table)")


def test_the_overview_asks_for_no_measurement_beside_one(tab, board):
    (finding,) = (each for each in board.get("findings", model="measured/step") if each["kind"] == "ignored")
    tab.open(board.page, model="measured/step")
    expect(tab.card("Feature importance")).to_contain_text("Measured")
    expect(tab.frame.locator("main")).not_to_contain_text(finding["message"])


def test_effects_on_one_class_say_so_under_a_method_that_names_no_outputs(tab, board):
    tab.open(board.page, model="classes/model", view="feature", feature="shop", method="weight_norm")
    expect(tab.card("Categories").locator(".titles p")).to_contain_text("on raw output 0")
