import itertools

import numpy as np
import pytest
from scipy import stats

from tests.support.mmr_table import TABLE_2, as_printed
from vbiopsy.core.errors import InputError
from vbiopsy.stats.contingency import contingency_test

ROWS = [row for cohort in TABLE_2.values() for row in cohort.values()]


def test_the_default_gives_all_14_published_p_values():
    assert [as_printed(contingency_test(counts).p) for counts, _ in ROWS] == [printed for _, printed in ROWS]
    assert len(ROWS) == 14


def test_chi_square_which_the_paper_names_gives_only_its_smallest_p_values():
    matched = [printed for counts, printed in ROWS if as_printed(contingency_test(counts, "chi-square").p) == printed]
    assert matched == ["<0.001"] * 3


def test_chi_square_is_pearsons_without_a_correction():
    (a, b), (c, d) = counts = [[30, 12], [19, 26]]
    statistic = (a + b + c + d) * (a * d - b * c) ** 2 / ((a + b) * (c + d) * (a + c) * (b + d))
    assert contingency_test(counts, "chi-square").p == pytest.approx(stats.chi2.sf(statistic, 1))


def test_a_sparse_larger_table_gets_the_p_of_a_full_enumeration():
    counts = np.array([[6, 2, 1], [1, 3, 5]])
    top_rows = stats.multivariate_hypergeom(counts.sum(0), counts[0].sum())
    chances = np.array([top_rows.pmf(row) for row in itertools.product(range(8), repeat=3) if sum(row) == 9])
    exact = chances[chances <= top_rows.pmf(counts[0]) * (1 + 1e-9)].sum()
    found = contingency_test(counts)
    assert found.test == "Fisher, Monte Carlo"
    assert found.p == pytest.approx(exact, abs=0.003)
    assert contingency_test(counts) == found


def test_a_well_filled_larger_table_gets_chi_square():
    assert contingency_test([[20, 30, 25], [30, 20, 28]]).test == "chi-square"


def test_categories_that_never_occur_are_ignored():
    assert contingency_test([[8, 0, 2], [0, 0, 0], [1, 0, 5]]) == contingency_test([[8, 2], [1, 5]])
    assert np.isnan(contingency_test([[8, 2], [0, 0]]).p)


@pytest.mark.parametrize("counts", [[1, 2], [[1, -2], [3, 4]], [[0.5, 2], [3, 4]], [[np.nan, 2], [3, 4]]])
def test_what_is_not_a_table_of_counts_is_refused(counts):
    with pytest.raises(InputError, match="whole counts"):
        contingency_test(counts)
