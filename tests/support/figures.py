"""Reading the tables of a results folder and of its page, and what must hold for any honest figure."""

import html
import re
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.metrics import roc_auc_score

BLANK = "–"
"""How a page shows a missing number."""
RATES = ("auroc", "sensitivity", "specificity", "ppv", "npv")


def _page(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def _text(markup):
    return html.unescape(re.sub(r"<[^>]*>", " ", markup)).strip()


def page_text(folder):
    return _text(re.sub(r"<(style|script)\b.*?</\1>", "", _page(folder), flags=re.DOTALL))


def page_tables(folder):
    """Each table of report.html, as text."""
    tables = []
    for markup in re.findall(r"<table.*?</table>", _page(folder), re.DOTALL):
        rows = [re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row) for row in re.findall(r"<tr\b.*?</tr>", markup)]
        names, *cells = [[_text(cell) for cell in row] for row in rows]
        tables.append(pd.DataFrame(cells, columns=names))
    return tables


def page_table(folder, column):
    """The rows of all the page's tables that have this column."""
    return pd.concat([table for table in page_tables(folder) if column in table], ignore_index=True)


def as_numbers(cells):
    return cells.replace({",": "", "−": "-", f"^{BLANK}$": "nan"}, regex=True).astype(float)


def blanks_on_page(folder):
    """By column, the first cells of the rows in which a figure is missing. The page must have tables, and no NaN."""
    unprintable = re.findall(r".{0,40}\b(?:nan|inf)\b", page_text(folder), re.IGNORECASE)
    assert not unprintable, unprintable
    tables, blanks = page_tables(folder), defaultdict(set)
    assert tables, "the page has no table"
    for table in tables:
        assert len(table), list(table)
        for row, column in np.argwhere(table.to_numpy() == BLANK):
            blanks[table.columns[column]].add(table.iloc[row, 0])
    return dict(blanks)


def assert_within(figures, least=-np.inf, most=np.inf):
    values = np.asarray(figures, float)
    assert values.size, "there is no figure"
    assert np.isfinite(values).all(), figures
    assert ((least <= values) & (values <= most)).all(), figures


def assert_intervals(table, value, low, high, least=-np.inf, most=np.inf):
    """Each is finite, in range, wider than a point and around its estimate."""
    figures = table[[low, value, high]]
    assert_within(figures, least, most)
    assert (figures.diff(axis=1).iloc[:, 1:] > -1e-9).all(axis=None), figures
    assert (table[low] < table[high]).all(), figures


def assert_accuracy(table):
    """The rates of a table of performance. A predictive value is missing only if nobody got that call."""
    called = table["sensitivity"] * table["positives"] + (1 - table["specificity"]) * (table["n"] - table["positives"])
    undefined = {"ppv": np.isclose(called, 0), "npv": np.isclose(called, table["n"])}
    for rate in RATES:
        defined = table[~undefined[rate]] if rate in undefined else table
        if len(defined):
            assert_intervals(defined, rate, f"{rate}_low", f"{rate}_high", 0, 1)
    some = ~undefined["ppv"]
    np.testing.assert_allclose((table["ppv"] * called)[some], (table["sensitivity"] * table["positives"])[some])


def assert_benjamini_hochberg(table):
    assert_within(table["p"], 0, 1)
    np.testing.assert_allclose(table["q"], false_discovery_control(table["p"]), rtol=1e-6)


def auroc_within_folds(truth, scores, folds):
    """By scikit-learn in each fold, weighted by the fold's pairs of a positive and a negative."""
    rows = pd.DataFrame({"truth": np.asarray(truth, bool), "score": np.asarray(scores)})
    parts = [part for _, part in rows.groupby(np.asarray(folds)) if part["truth"].nunique() == 2]
    pairs = [part["truth"].sum() * (~part["truth"]).sum() for part in parts]
    return np.average([roc_auc_score(part["truth"], part["score"]) for part in parts], weights=pairs)
