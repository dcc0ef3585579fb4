"""Which of several categorical variables go together."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats.contingency import association

from vbiopsy.stats.contingency import contingency_test
from vbiopsy.stats.discovery import q_values


def pairwise_fisher(table: pd.DataFrame, fdr: float, seed: int = 0) -> pd.DataFrame:
    """`first, second, n, cramers_v, p, q, significant` for each pair of columns, on the rows that have both."""
    rows = []
    for first, second in combinations(table.columns, 2):
        counts = pd.crosstab(table[first].astype(object), table[second].astype(object)).to_numpy(int)
        varies = min(counts.shape) > 1
        strength, p = (association(counts), contingency_test(counts, "fisher", seed).p) if varies else (np.nan, np.nan)
        rows.append((first, second, int(counts.sum()), strength, p, np.nan))
    tests = pd.DataFrame(rows, columns=["first", "second", "n", "cramers_v", "p", "q"])
    tests["q"] = q_values(tests["p"].clip(upper=1))
    return tests.assign(significant=tests["q"] <= fdr).sort_values("p", kind="stable", ignore_index=True)
