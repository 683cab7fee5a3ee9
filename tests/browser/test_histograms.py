"""What is drawn, read back from the picture through its own axis labels."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.odd_logdir import EPOCHS, tables_at
from tests.browser.tab import number

_TICKS = """labels => labels.map(label => [label.textContent, label.transform.baseVal[0].matrix])
  .map(([text, {e, f}]) => [text, e, f])"""
_POINTS = """path => Array.from({length: 500}, (_, i) => i / 499 * path.getTotalLength())
  .map(length => path.getPointAtLength(length)).map(({x, y}) => [x, y])"""


def ticks(card, axis):
    """Each label's value and pixel."""
    labels = card.locator(f'[data-mark="{axis}-axis tick label"] text').evaluate_all(_TICKS)
    return np.array([(number(text), x if axis == "x" else y) for text, x, y in labels]).T


def to_values(card, axis, pixels):
    values, positions = ticks(card, axis)
    return np.polyval(np.polyfit(positions, values, 1), pixels)


def outline(card, path=".trace"):
    """The values along a drawn histogram, and its heights in pixels from the top."""
    x, y = np.array(card.locator(path).evaluate(_POINTS)).T
    return to_values(card, "x", x), y


def bulk_share(card):
    """How much of the axis lies under the upper three quarters of the outline's height."""
    values, y = outline(card)
    return np.ptp(values[y < y.max() - np.ptp(y) / 4]) / np.ptp(values)


def hover(card, value):
    values, positions = ticks(card, "x")
    card.get_by_role("img").hover(
        position={"x": np.polyval(np.polyfit(values, positions, 1), value), "y": 200}
    )
    return card.get_by_role("tooltip")


@pytest.fixture
def table_of(tab, odd):
    def open_card(feature, **place):
        tab.open(odd.page, view="histograms", search=feature, kind="table", **place)
        return tab.card(feature)

    return open_card


@pytest.mark.parametrize("source", ["features", "logged"])
def test_the_plot_has_the_known_counts_at_the_known_values(tab, odd, source):
    name = {"features": "two_values", "logged": "activations"}[source]
    tab.open(
        odd.page, view="histograms", source=source, search=name, kind="table", mode="overlay", zoom=[-4, 4]
    )
    card = tab.card(name)
    for epoch in reversed(EPOCHS):
        values, y = outline(card)
        counts = to_values(card, "y", y)
        for side, count in ((-1, 100), (1, 300)):
            half = side * values > 0
            assert np.average(values[half], weights=counts[half].clip(0)) == pytest.approx(
                side * epoch, abs=0.2
            )
            if source == "features":
                assert counts[half].max() == pytest.approx(count, abs=3)
        areas = [np.trapezoid(counts[side * values > 0], values[side * values > 0]) for side in (-1, 1)]
        # Logged bins keep their own edges, so those beside a peak are uneven.
        assert areas[1] / areas[0] == pytest.approx(3, rel=0.05 if source == "features" else 0.25)
        tab.page.keyboard.press("ArrowLeft")


def test_hover_gives_step_range_and_count(table_of):
    tip = hover(table_of("two_values", mode="overlay", span=[3, 3], zoom=[-4, 4]), 3)
    title, extent, count = tip.locator("strong, b").all_inner_texts()
    low, high = map(number, extent.split(" to "))
    assert (title, count) == ("Epoch 3", "300")
    assert low <= 3 <= high


def test_bands_follow_the_median(table_of):
    card = table_of("two_values", mode="bands")
    x, y = np.array(card.locator('[data-mark="line"] path').evaluate(_POINTS)).T
    assert to_values(card, "y", y) == pytest.approx(to_values(card, "x", x), abs=0.1)


def test_the_heat_map_is_strongest_where_most_values_are(table_of):
    card = table_of("two_values", mode="heatmap")
    top, height, column = card.locator("image").evaluate("""async element => {
        const image = Object.assign(new Image(), {src: element.getAttribute("href")});
        await image.decode();
        const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
        context.drawImage(image, 0, 0);
        const pixels = context.getImageData(image.width / 2, 0, 1, image.height).data;
        const alphas = [...pixels].filter((_, i) => i % 4 === 3);
        return [element.y.baseVal.value, element.height.baseVal.value, alphas];
    }""")
    strongest = top + height * (np.argmax(column) + 0.5) / len(column)
    assert to_values(card, "y", strongest) == pytest.approx(2, abs=0.25)


def test_a_nan_hides_no_step_and_is_named(tab, odd, table_of):
    card = table_of("broken", step=2)
    expect(card.locator('[data-mark="line"] path')).to_have_count(len(EPOCHS))
    expect(card).to_contain_text("399 values")
    expect(card).to_contain_text("1 NaN or infinite")
    expect(card).to_contain_text("first appear at epoch 2")
    assert bulk_share(card) > 0.3

    finding = tab.go("Overview").card("Findings").get_by_role("listitem").filter(has_text="NaN").first
    expect(finding).to_contain_text("broken")
    finding.get_by_role("link").click()
    expect(tab.card("broken").first).to_contain_text("1 NaN or infinite")


def test_an_outlier_is_counted_and_flattens_no_step(tab, table_of):
    card = table_of("outlier")
    for _ in EPOCHS:
        assert bulk_share(card) > 0.3
        expect(card).to_contain_text("1 value off the axis, out to 1e+6")
        tab.page.keyboard.press("ArrowLeft")
    tab.control("Outliers").check()
    assert ticks(card, "x")[0].max() == 1e6


def test_equal_values_make_a_spike_at_their_value(tab, odd, table_of):
    values, y = outline(table_of("zeros"))
    assert np.ptp(y) > 50
    assert values[y.argmin()] == pytest.approx(0, abs=0.02)

    tab.open(odd.page, view="histograms", source="variables", search="dense_1/vars/1")
    card = tab.frame.locator(".card")
    expect(card).to_contain_text("1 value")
    assert np.ptp(outline(card)[1]) > 50
    assert bulk_share(card) < 0.1


def test_a_narrow_distribution_has_a_shape_and_distinct_ticks(table_of):
    card = table_of("narrow")
    labels = ticks(card, "x")[0]
    assert len(set(labels)) == len(labels) >= 3
    assert labels == pytest.approx(0.97, abs=0.0005)
    assert bulk_share(card) > 0.3


def test_layers_that_share_a_tag_get_a_warning_and_no_restart(tab, odd):
    tab.open(odd.page, view="histograms", source="logged", search="kernel")
    expect(tab.card("kernel (1 of 2)")).to_contain_text("2 layers were logged under the one tag")
    expect(tab.card("kernel (2 of 2)")).to_contain_text("4 values")
    expect(tab.go("Over time").card("Importance over time")).not_to_contain_text("restart")


def test_cards_share_an_axis_and_a_drag_zooms_them_all(tab, odd):
    tab.open(odd.page, view="histograms", search="broken|two_values", kind="table")
    cards = [tab.card("broken"), tab.card("two_values")]
    whole = ticks(cards[0], "x")[0]
    assert list(whole) == list(ticks(cards[1], "x")[0])

    chart = cards[0].get_by_role("img")
    chart.drag_to(chart, source_position={"x": 300, "y": 100}, target_position={"x": 400, "y": 100})
    assert np.ptp(ticks(cards[1], "x")[0]) < np.ptp(whole) / 3
    tab.press("Reset zoom")
    assert list(ticks(cards[1], "x")[0]) == list(whole)

    tab.control("Epochs from").fill("2")
    tab.control("Epochs to").fill("3")
    expect(cards[0].locator('[data-mark="line"] path')).to_have_count(2)


def test_statistics_and_exported_bins_match_numpy(tab, odd):
    table = tables_at(3)["outlier"].astype(np.float32).astype(float)
    shown = tab.open(odd.page, view="feature", feature="outlier").table("Statistics")[0]
    for column, value in {"Mean": table.mean(), "Std": table.std(), "Min": table.min(), "Max": 1e6}.items():
        assert number(shown[column]) == pytest.approx(value, rel=1e-3)

    with tab.export(tab.card("Embedding · table"), "CSV").open() as file:
        bins = [row for row in csv.DictReader(file) if row["step"] == "3"]
    counted = [((table >= float(row["low"])) & (table <= float(row["high"]))).sum() for row in bins]
    assert [int(row["count"]) for row in bins] == counted
    assert sum(counted) == table.size
