"""The built front end, which draws both the tab and the HTML report."""

from importlib.resources import files


def read_bundle() -> str:
    return (files("tb_featimp") / "static" / "index.js").read_text(encoding="utf-8")
