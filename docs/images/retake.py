"""Retakes the tour's pictures. After `make demo`, run `python -m docs.images.retake [DEMO_FOLDER]`."""

import io
import sys
from pathlib import Path

from PIL import Image

from tests.browser.tab import Tab, chromium, demo_flags
from tests.tensorboard_process import tensorboard

_WIDTH = 1400
# Each picture's height and place in the tab. The first shows TensorBoard around the tab.
_PICTURES = {
    "overview": (975, {}),
    "feature": (800, {"view": "feature", "feature": "dest"}),
    "interactions": (1000, {"view": "interactions"}),
    "why-each-row": (640, {"view": "explain"}),
    "over-time": (711, {"view": "history"}),
    "histograms": (748, {"view": "histograms"}),
    "what-to-drop": (872, {"view": "usefulness"}),
    "what-if": (800, {"view": "whatif", "changes": {"dep_delay": 25}, "column": "carrier"}),
    "model-map": (650, {"view": "map"}),
}


def main(demo: Path) -> None:
    with tensorboard(*demo_flags(demo)) as board, chromium() as browser:
        for name, (height, place) in _PICTURES.items():
            tab = Tab(browser, _WIDTH, height, color_scheme="dark" if name == "histograms" else "light")
            tab.open(board.page if place else board.tab, **place)
            picture = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
            compact = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000, dither=Image.Dither.NONE)
            compact.save(Path(__file__).with_name(f"{name}.png"), optimize=True)
            tab.page.close()


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo/run"))
