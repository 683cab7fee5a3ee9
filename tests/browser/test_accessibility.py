from pathlib import Path

import pytest

from tests.browser.tab import VIEWS

_AXE = Path(__file__).parents[2] / "frontend" / "node_modules" / "axe-core" / "axe.min.js"
_SERIOUS = """async options => (await axe.run({...options, resultTypes: ["violations"]})).violations
  .filter(({impact}) => ["serious", "critical"].includes(impact))
  .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".table")]
  .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 40))"""


@pytest.mark.parametrize("server", ["demo", pytest.param("odd", marks=pytest.mark.slow)])
def test_every_view_fits_1000_and_420_pixels_and_axe_finds_nothing_serious(tab, server, request):
    tab.page.set_viewport_size({"width": 1000, "height": 800})
    tab.open(request.getfixturevalue(server).page, feature="dest")
    tab.frame.evaluate(_AXE.read_text())
    faults = {}
    for view in VIEWS:
        tab.go(view)
        faults[view, "width"] = tab.frame.evaluate(_OVERFLOWING)
        for scheme, options in (
            ("light", {}),
            ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
        ):
            tab.page.emulate_media(color_scheme=scheme)
            tab.frame.wait_for_selector("html.dark" if scheme == "dark" else "html:not(.dark)")
            faults[view, scheme] = tab.frame.evaluate(_SERIOUS, options)
        tab.page.set_viewport_size({"width": 420, "height": 800})
        faults[view, "narrow"] = tab.settle().overflowing()
        tab.page.set_viewport_size({"width": 1000, "height": 800})
    assert {where: found for where, found in faults.items() if found} == {}
