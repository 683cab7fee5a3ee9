"""Finding one's way among a feature's categories."""

import re

from playwright.sync_api import expect

from tests.browser.tab import number


def test_stronger_rare_categories_are_told_of_and_the_page_is_in_the_address(tab, demo):
    card = tab.open(demo.tab, view="feature", feature="dest", order="negative").card("Categories")
    told = re.search(r"“(.+)” would be in place (\d+)", card.inner_text())
    tab.control("Rare ones last").uncheck()
    expect(card).not_to_contain_text("would be in place")
    rows = tab.settle().table("Categories")
    assert rows[int(told[2]) - 1]["Category"].startswith(told[1])
    assert (effects := [number(row["Effect"]) for row in rows]) == sorted(effects)

    card.get_by_label("Next page").click()
    expect(tab.page).to_have_url(re.compile("pages="))
    pager = tab.open(tab.page.url).card("Categories").locator(".pager")
    expect(pager).to_contain_text("21–40")
    tab.go("Overview").page.go_back()
    expect(pager).to_contain_text("21–40")
    tab.control("Order").select_option(label="most frequent")
    expect(pager).to_contain_text("1–20")


def test_a_search_finds_a_row_or_a_pattern_and_neighbours_come_into_view(tab, demo):
    tab.page.set_viewport_size({"width": 1280, "height": 600})
    tab.open(demo.page, view="feature", feature="ticket_id", search="row 3165")
    names = tab.card("Categories").locator("td button")
    expect(names).to_have_text(["row 3165"])
    tab.control("Search categories").fill("^row 316[45]$")
    expect(names).to_have_count(2)

    tab.open(demo.page, view="feature", feature="dest", order="frequency", pages={"categories": 999})
    expect(names).to_have_count(20)
    name = names.first.inner_text()
    names.first.click()
    expect(tab.card(f"Nearest to {name}").locator("tbody tr").last).to_be_in_viewport()

    # The projection leaves out what training never looked up, so it cannot name such a category.
    tab.open(demo.page, view="feature", feature="dest", category=0)
    expect(tab.card("Nearest to (unknown)")).to_be_visible()


def test_a_term_explains_itself_to_the_keyboard_and_to_a_touch(tab, demo):
    term = tab.open(demo.page, view="feature", feature="dest").card("Categories").locator("header .term")
    meaning = tab.frame.get_by_role("tooltip")
    term.scroll_into_view_if_needed()
    term.press("Enter")
    expect(meaning).to_contain_text("before it is turned into a probability")
    term.press("Escape")
    expect(meaning).to_have_count(0)
    term.click()
    expect(meaning).to_be_in_viewport(ratio=1)
