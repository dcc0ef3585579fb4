"""Table 2 of the MMRMapping paper: each feature's counts, as [absent, present] by [pMMR, dMMR], and its printed p."""

from pathlib import Path

import pandas as pd

_TABLE = pd.read_csv(Path(__file__).parents[2] / "pipelines" / "mmr_table_2.csv", dtype={"published_p": str})
TABLE_2 = {
    cohort: {feature: ([counts[:2], counts[2:]], p) for _, feature, *counts, p in rows.itertuples(index=False)}
    for cohort, rows in _TABLE.groupby("cohort")
}


def as_printed(p):
    """As SPSS, which the paper used, rounds it."""
    return f"{p:.3f}".replace("0.000", "<0.001")
