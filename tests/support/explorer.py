"""A small results folder with every kind of patient, a client for its explorer, and a browser."""

import base64
import io
import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import numpy as np
from PIL import Image

import vbiopsy
from tests.support.mri import blank, phantom
from vbiopsy.apps.explain.methods.directions import DIRECTIONS_FILE, Direction, save_directions
from vbiopsy.histology.tiles import write_tile
from vbiopsy.mri.preview import preview
from vbiopsy.mri.study import Study
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.latest import LATEST_FILE, LatestRun
from vbiopsy.simulate.tables import simulate_tables

MARKUP = '<img src=x onerror="document.title=1">'
PAIRED, AWKWARD, MRI_ONLY, STRANGER, EMPTY = "007", f"../{MARKUP}", "P0024", "stranger", "empty"


def small_results(root, pack):
    """`crossval`, with what only `run` would add put in by hand: radiomics.csv, an MRI preview and a real tile."""
    tables = simulate_tables(27, 12, pack.space.feature_dim)
    names = {"P0000": PAIRED, "P0001": AWKWARD, "P0025": STRANGER, "P0026": EMPTY}
    radiomics, results = tables.radiomics.rename(index=names), root / "results"
    radiomics.loc[MRI_ONLY] = radiomics.median()
    radiomics.loc[STRANGER] *= 1e6
    radiomics.loc[EMPTY] = np.nan
    results.mkdir()
    radiomics.to_csv(results / "radiomics.csv")
    (30 * tables.histology[:24]).rename(index=names).to_csv(root / "histology.csv")
    config = resolve_config(encoder={"generator_epochs": 0}, validation={"folds": 2, "extra_tiles": 1})
    vbiopsy.crossval(results / "radiomics.csv", root / "histology.csv", out=results, pack=pack.folder, config=config)

    images, tumor = phantom(blank((40, 40, 21), (1.0, 1.0, 2.0)), phases=3)
    preview(Study.from_images(images), tumor, ["it may be a vessel"]).write(results / ".vbiopsy/preview.json")
    write_tile(results / ".vbiopsy/own.png", noise(32, 32), synthetic=False)
    latest = LatestRun(mask_previews={PAIRED: ".vbiopsy/preview.json"}, own_tiles={PAIRED: ".vbiopsy/own.png"})
    latest.write(results / LATEST_FILE)
    step = np.random.default_rng(0).normal(size=pack.space.feature_dim).astype(np.float32)
    save_directions([Direction(MARKUP, step)], pack.space, results / DIRECTIONS_FILE)
    return results


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def encoded(pixels, kind="PNG", **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def decoded(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


@dataclass
class Answer:
    status: int
    headers: object
    content: bytes

    @property
    def text(self):
        return self.content.decode(errors="replace")


class Client:
    """It sends a path as it is written, where other clients would tidy it."""

    def __init__(self, running):
        self.port, self.key = running.port, running.url.partition("#key=")[2]

    def send(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, body, {name.replace("_", "-"): text for name, text in headers.items()})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, route, content=None, **question):
        body = json.dumps(question) if content is None else content
        return self.send("POST", f"/api/{route}", body, Authorization=f"Bearer {self.key}")

    def ask(self, route, content=None, **question):
        answer = self.post(route, content, **question)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def refusal(self, route, content=None, **question):
        answer = self.post(route, content, **question)
        assert answer.status == 400, answer.text
        return answer.text


@contextmanager
def exploring(folder, **options):
    with vbiopsy.explore(folder, **options) as running:
        yield Client(running)


def layout_faults(page):
    """The visible texts that are under 9 px or reach beyond the window."""
    return page.evaluate("""() => [...document.querySelectorAll("body *")]
      .filter((one) => one.checkVisibility() && [...one.childNodes].some((node) => node.nodeValue?.trim()))
      .filter((one) => {
        const { left, right } = one.getBoundingClientRect();
        return parseFloat(getComputedStyle(one).fontSize) < 9 || left < 0 || right > innerWidth;
      })
      .map((one) => one.textContent)""")


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    """The one on PATH, headless. Playwright itself turns the sandbox and background networking off."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
        yield browser
        browser.close()
