"""Which of several categorical variables go together."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from scipy.stats.contingency import association

from vbiopsy.stats.contingency import contingency_test


def pairwise_fisher(table: pd.DataFrame, fdr: float, seed: int = 0) -> pd.DataFrame:
    """`first, second, n, cramers_v, p, q, significant` for each pair of columns, on the rows that have both."""
    rows = []
    for first, second in combinations(table.columns, 2):
        counts = pd.crosstab(table[first].astype(object), table[second].astype(object)).to_numpy(int)
        varies = min(counts.shape) > 1
        strength, p = (association(counts), contingency_test(counts, "fisher", seed).p) if varies else (np.nan, np.nan)
        rows.append((first, second, int(counts.sum()), strength, p, np.nan))
    tests = pd.DataFrame(rows, columns=["first", "second", "n", "cramers_v", "p", "q"])
    if (tested := tests["p"].notna()).any():
        tests.loc[tested, "q"] = false_discovery_control(tests["p"][tested].clip(upper=1))
    return tests.assign(significant=tests["q"] <= fdr).sort_values("p", kind="stable", ignore_index=True)
