"""Whether a report can be read in a browser, and whether its figure files suit a journal."""

import base64
import re
from contextlib import contextmanager
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.support.explorer import layout_faults

VIEWS = {"phone": 390, "laptop": 1366, "print": 703}  # A4 within the page's margins
JOURNAL_WIDTHS_MM = (89, 183)


@contextmanager
def opened(browser, folder, view):
    """The page may ask for nothing but itself, and no script may fail."""
    page = browser.new_page(viewport={"width": VIEWS[view], "height": 768})
    faults = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    try:
        page.emulate_media(media="print" if view == "print" else "screen")
        page.goto((folder / "report.html").as_uri())
        yield page
        assert faults == []
    finally:
        page.close()


def unreadable(page, view):
    """What is clipped, too small, or folded away on paper. On a screen, everything is unfolded first."""
    if view != "print":
        page.evaluate("document.querySelectorAll('.unfold input').forEach((box) => { box.checked = true; })")
    faults = layout_faults(page)
    faults += page.evaluate("""() => [document.documentElement, ...document.querySelectorAll(".table .scroll")]
      .filter((one) => one.scrollWidth > one.clientWidth + 1)
      .map((one) => `clipped: ${one.textContent.slice(0, 80)}`)""")
    faults += page.evaluate("""() => [...document.querySelectorAll("tbody tr, article, figure")]
      .filter((one) => !one.checkVisibility()).map((one) => `hidden: ${one.textContent.slice(0, 80)}`)""")
    plots = page.evaluate("[...document.querySelectorAll('.plot img')].map((one) => [one.src, one.width, one.alt])")
    assert plots
    for uri, width_px, caption in plots:
        svg = base64.b64decode(uri.removeprefix("data:image/svg+xml;base64,")).decode()
        if min(_font_sizes(svg)) * width_px / _width_pt(svg) < 9:
            faults.append(f"small labels: {caption}")
    return faults


def assert_figure_files(folder, at_least):
    drawings = sorted((folder / "figures").glob("*.svg"))
    assert len(drawings) >= at_least
    for drawing in drawings:
        svg, pdf = drawing.read_text(encoding="utf-8"), drawing.with_suffix(".pdf").read_bytes()
        assert round(_width_pt(svg) / 72 * 25.4) in JOURNAL_WIDTHS_MM, drawing
        assert min(_font_sizes(svg)) >= 7, drawing
        assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(_width_pt(svg), abs=0.01)
        assert b"/FontFile2" in pdf, drawing  # TrueType, which editors keep as text
        assert b"/Type3" not in pdf, drawing
        assert len(pd.read_csv(drawing.with_suffix(".csv"))), drawing


def svg_texts(file):
    return [text.text for text in ElementTree.parse(file).iterfind(".//{*}text")]


def _width_pt(svg):
    return float(ElementTree.fromstring(svg).get("width").removesuffix("pt"))


def _font_sizes(svg):
    styles = [text.get("style") for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    return [float(re.search(r"([\d.]+)px", style)[1]) for style in styles]
