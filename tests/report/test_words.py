import numpy as np
import pandas as pd
import pytest

from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.page import format_cell
from vbiopsy.report.words import counted, format_p, format_ratio, short_name, short_names, with_interval
from vbiopsy.stats.bootstrap import Estimate


@pytest.mark.parametrize(
    ("estimate", "options", "text"),
    [
        (Estimate(0.8, -0.1234, 0.95), {}, "0.800 (−0.123 to 0.950)"),
        (Estimate(0.25, -0.004, 0.49), {"form": ".2f"}, "0.25 (0.00 to 0.49)"),
        (Estimate(0.02, -0.0001, 0.04), {"signed": True}, "+0.020 (+0.000 to +0.040)"),
        (Estimate(np.nan, 0, 1), {}, "–"),
        (Estimate(0.5, np.nan, np.nan), {}, "0.500"),
    ],
)
def test_an_estimate_has_no_negative_zero_and_no_nan(estimate, options, text):
    assert with_interval(estimate, **options) == text


def test_a_cell_has_no_negative_zero():
    assert format_cell(-0.0) == "0"


def test_a_column_takes_the_limits_that_are_named_and_keeps_them_on_one_line():
    table = pd.DataFrame({"r": [0.5, None], "r_low": 0.1, "r_high": 0.9, "ci_low": 0.4, "ci_high": 0.6})
    assert interval_column(table, "r") == ["0.50 (0.10\xa0to\xa00.90)", "–"]
    assert interval_column(table, "r", "ci")[0] == "0.50 (0.40\xa0to\xa00.60)"


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (Estimate(1.5, 1.1, 2.046), "1.50 (1.10 to 2.05)"),
        (Estimate(1.0002, 1.0001, 1.0003), "1.000200 (1.000100 to 1.000300)"),
        (Estimate(0.02, 0.0004, 1.0), "0.02 (0.0004 to 1)"),
        (Estimate(np.nan, np.nan, np.nan), "–"),
    ],
)
def test_a_ratio_gets_the_digits_that_tell_its_limits_from_1_and_0(ratio, text):
    assert format_ratio(ratio).replace("\xa0", " ") == text


def test_p_is_never_zero():
    assert [format_p(p) for p in (0.4321, 0.00104, 0.0004, 0, np.nan)] == ["0.43", "0.001", "< 0.001", "< 0.001", "–"]
    assert [format_p(p, "q") for p in (0.0312, 0)] == ["q = 0.031", "q < 0.001"]
    assert [format_p(p, least=1e-9) for p in (3.14e-7, 0)] == ["3.1e−07", "< 1e−09"]


def test_only_one_thing_is_singular():
    assert [counted(number, "tile") for number in (0, 1, 1200)] == ["0 tiles", "1 tile", "1,200 tiles"]


def test_a_long_name_keeps_both_ends():
    assert [short_name("abcdefghij †", most) for most in (12, 8, 7)] == ["abcdefghij †", "abcd…j †", "abc…j †"]


def test_names_that_differ_stay_distinct_and_equal_ones_stay_equal():
    names = ["tumor_LLH_contrast", "tumor_LHL_contrast", "tumor_LLH_contrast"]
    assert short_names(names, 10) == ["tumor_LL…ontrast", "tumor_LH…ontrast", "tumor_LL…ontrast"]
    assert short_names([f"{'a' * 99}{middle}{'z' * 99}" for middle in "12"], 5) == ["aa…zz #1", "aa…zz #2"]
