"""The demo, and the manual's Python examples run beside it."""

import json
import os
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.pages import VIEWS, assert_figure_files, opened, unreadable

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def snippets(page):
    return re.findall(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.fixture(scope="module")
def beside_demo(tmp_path_factory):
    """A folder that holds a finished `vbiopsy demo --out demo`."""
    if finished := os.environ.get("VBIOPSY_TEST_DEMO"):
        return Path(finished)
    folder = tmp_path_factory.mktemp("manual")
    ran = vbiopsy("demo", "--out", folder / "demo")
    assert ran.status == 0, ran.output
    return folder


def test_the_demo_beats_the_constant_and_says_what_it_is(beside_demo):
    results = beside_demo / "demo/results"
    summary = json.loads((results / "summary.json").read_text())
    assert summary["l1"]["encoder"] < 0.95 * summary["l1"]["constant"]
    assert summary["n_significant"] > 0
    cohort = pd.read_csv(beside_demo / "demo/cohort/cohort.csv")
    assert cohort["mask"].isna().any()
    assert cohort["histology"].isna().any()
    assert all((results / f"tiles/{patient}.png").exists() for patient in cohort["patient"])
    assert pd.read_csv(results / "survival.csv")["hazard_ratio"].notna().any()
    assert pd.read_csv(results / "prognosis.csv").query("metric == 'c_index'")["value"].count() == 3
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "All the patients here are simulated" in page
    assert "The histology itself is real tissue" in page
    assert page.index("Pack: pancancer") < page.index("All the patients")
    assert summary["mean_r"]["virtual"] >= 0.9 * summary["mean_r"]["without_generator"]
    assert summary["adjusted"]["n_significant"] > 0
    assert pd.read_csv(results / "scores.csv").columns[1:].str.startswith("breast_").all()
    assert all((results / f"mosaics/{patient}.png").exists() for patient in cohort["patient"])


@pytest.mark.parametrize("view", VIEWS)
def test_the_demos_report_can_be_read_on_a_phone_a_laptop_and_paper(view, beside_demo, browser):
    with opened(browser, beside_demo / "demo/results", view) as page:
        assert unreadable(page, view) == []


def test_the_demos_first_screen_answers_and_the_results_come_before_the_gallery(beside_demo, browser):
    results = beside_demo / "demo/results"
    best = pd.read_csv(results / "agreement.csv").sort_values("p").iloc[0]
    adjusted = pd.read_csv(results / "agreement_adjusted.csv", index_col="target").loc[best["target"]]
    with opened(browser, results, "laptop") as page:
        summary = page.locator("#section-1")
        assert page.locator(".verdict").count() == 1
        assert "Every patient got a result, 60 in all" in summary.inner_text()
        assert "associated with survival" in summary.inner_text()
        name, before, after = summary.locator("tbody tr").first.locator("td").all_inner_texts()
        assert (name, before[:4], after[:4]) == (best["target"], f"{best['r']:.2f}", f"{adjusted['r']:.2f}")
        pictures = [picture.bounding_box() for picture in summary.locator("img").all()]
        assert [box["y"] for box in pictures] == [pictures[0]["y"]] * 3
        assert all(box["y"] + box["height"] < 768 for box in (*pictures, summary.locator("table").bounding_box()))
        titles = page.locator("h2").all_inner_texts()
        assert titles.index("Prognostic model") < titles.index("Patients")
    assert_figure_files(results, at_least=10)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page)], ids=lambda page: page.relative_to(ROOT).as_posix()
)
def test_a_pages_examples_run_in_order(page, beside_demo, monkeypatch):
    monkeypatch.chdir(beside_demo)
    names = {}
    for snippet in snippets(page):
        exec(compile(snippet, page.name, "exec"), names)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_an_example_runs_and_says_something(script, beside_demo, monkeypatch, capsys):
    monkeypatch.chdir(beside_demo)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
