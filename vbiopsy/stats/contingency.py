"""Whether two categorical variables are associated: Fisher's exact test and Pearson's chi-square."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import gammaln

from vbiopsy.core.errors import InputError

Method = Literal["auto", "fisher", "chi-square"]

MIN_EXPECTED = 5
RANDOM_TABLES = 99_999
MAX_CELLS = 400
_EQUALLY_LIKELY = 1e-7


@dataclass(frozen=True)
class ContingencyTest:
    p: float
    """Two-sided. NaN where one of the variables is constant."""
    test: Literal["Fisher", "Fisher, Monte Carlo", "chi-square", "none"]
    least_expected: float
    """The smallest expected count. Chi-square is unreliable under MIN_EXPECTED."""


def contingency_test(counts: ArrayLike, method: Method = "auto", seed: int = 0) -> ContingencyTest:
    """Test an r×c table of counts, such as `pandas.crosstab` gives. Empty rows and columns are ignored.

    `auto` is Fisher's test, but for a table beyond 2×2 whose expected counts are all large enough for chi-square.
    Beyond 2×2, Fisher's p is estimated from random tables with the same margins.
    """
    table = _checked(counts)
    if min(table.shape) < 2:
        return ContingencyTest(np.nan, "none", np.nan)
    least = float(stats.contingency.expected_freq(table).min())
    if method == "chi-square" or (method == "auto" and table.size > 4 and least >= MIN_EXPECTED):
        return ContingencyTest(float(stats.chi2_contingency(table, correction=False).pvalue), "chi-square", least)
    if table.size == 4:
        return ContingencyTest(float(stats.fisher_exact(table).pvalue), "Fisher", least)
    return ContingencyTest(_freeman_halton_p(table, seed), "Fisher, Monte Carlo", least)


def _checked(counts: ArrayLike) -> np.ndarray:
    table = np.asarray(counts, float)
    if table.ndim != 2 or not np.all(np.isfinite(table) & (table >= 0) & (table == np.round(table))):
        raise InputError(f"a contingency table has rows and columns of whole counts, got {table.tolist()!s:.200}")
    table = table[table.any(axis=1)][:, table.any(axis=0)].astype(np.int64)
    if table.size > MAX_CELLS:
        raise InputError(
            f"a table of {table.shape[0]}×{table.shape[1]} categories has over {MAX_CELLS} cells, the limit; "
            "merge categories, or cut numbers into a few groups"
        )
    return table


def _freeman_halton_p(table: np.ndarray, seed: int) -> float:
    """With the margins fixed, the larger the product of a table's factorials, the less likely the table."""
    tables = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=np.random.default_rng(seed))
    log_factorials = gammaln(np.arange(table.sum() + 1) + 1)
    threshold = log_factorials[table].sum() - _EQUALLY_LIKELY
    batches = (tables.rvs(RANDOM_TABLES // 9).astype(np.int64) for _ in range(9))
    as_extreme = sum(np.count_nonzero(log_factorials[batch].sum(axis=(1, 2)) >= threshold) for batch in batches)
    return float((as_extreme + 1) / (RANDOM_TABLES + 1))
