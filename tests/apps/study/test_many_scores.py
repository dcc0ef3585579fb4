"""The reports of a study with as many scores as the paper's, in a browser."""

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.pages import VIEWS, assert_figure_files, opened, unreadable
from vbiopsy.simulate.tables import simulate_tables

SCORES = [
    f"Module_of_a_signature_with_a_very_long_name_{number:03}_Cancer.Res.2009_PMID.19435916" for number in range(777)
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out = tmp_path_factory.mktemp("many")
    tables = simulate_tables(60, 20, len(SCORES), "linear", 0)
    rng = np.random.default_rng(0)
    cohort = pd.DataFrame(
        {"site": rng.choice(["north", "south"], 60), "age": rng.integers(30, 80, 60), "event": rng.random(60) < 0.7},
        tables.radiomics.index,
    ).assign(time=rng.exponential(30, 60).round(1) + 1)
    vbiopsy.crossval(tables.radiomics, tables.histology.set_axis(SCORES, axis=1), cohort=cohort, folds=3, out=out)
    outcome = {"clinical": cohort, "time": "time", "event": "event", "covariates": ["age"], "out": out}
    vbiopsy.survival(out / "scores.csv", **outcome | {"covariates": []})
    vbiopsy.prognosis(out / "scores.csv", **outcome, repeats=1)
    return out


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("report", ["", "survival", "prognosis"])
def test_nothing_is_clipped_too_small_or_folded_away_in_print(report, view, results, browser):
    with opened(browser, results / report, view) as page:
        assert unreadable(page, view) == []


@pytest.mark.parametrize("report", ["", "survival", "prognosis"])
def test_each_figure_is_at_a_journals_width_with_its_text_and_its_numbers(report, results):
    assert_figure_files(results / report, at_least=6)


def test_the_check_of_a_page_finds_a_clipped_table_a_small_plot_and_a_folded_row(results, browser):
    with opened(browser, results, "print") as page:
        page.add_style_tag(content="table { min-width: 900px } .plot img { max-width: 90px } .more { display: none }")
        assert {"clipped", "small labels", "hidden"} <= {fault.split(":")[0] for fault in unreadable(page, "print")}


def test_the_table_of_all_scores_is_searched_and_sorted_by_number(results, browser):
    agreement = pd.read_csv(results / "agreement.csv")
    with opened(browser, results, "laptop") as page:
        table = page.locator("figure.table", has_text="agreement.csv").first
        names = table.locator("tbody tr:visible td:first-child")
        table.get_by_role("searchbox").fill("NAME 776")
        assert [name.removesuffix(" †") for name in names.all_inner_texts()] == [SCORES[776]]
        table.get_by_role("searchbox").fill("")
        heading = table.get_by_role("columnheader", name="r (95% CI)")
        for extreme in (agreement["r"].min(), agreement["r"].max()):
            heading.click()
            shown = agreement.set_index("target").loc[names.first.inner_text().removesuffix(" †"), "r"]
            assert shown == pytest.approx(extreme, abs=0.001)
        assert names.count() == 10
