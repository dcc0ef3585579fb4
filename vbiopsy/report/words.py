"""Numbers and names as a page's text."""

import math
from collections.abc import Collection, Iterable

import pandas as pd

from vbiopsy.stats.bootstrap import Estimate

MISSING = "–"


def format_number(value: float, form: str = ".2f", *, signed: bool = False) -> str:
    """With a true minus sign, but none before a value that rounds to zero."""
    if math.isnan(value):
        return MISSING
    sign = "+" if signed else ""
    return f"{value:{sign}z{form}}".replace("-", "−")


def with_interval(estimate: Estimate, form: str = ".3f", *, signed: bool = False) -> str:
    value, low, high = (format_number(x, form, signed=signed) for x in (estimate.value, estimate.low, estimate.high))
    return value if value == MISSING or low == high == MISSING else f"{value} ({low} to {high})"


def interval_cell(estimate: Estimate, form: str = ".2f", *, signed: bool = False) -> str:
    """For a table, whose narrow columns would otherwise break a line within the interval."""
    return with_interval(estimate, form, signed=signed).replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")


def format_ratio(ratio: Estimate) -> str:
    if ratio.low < 0.01 or ratio.high >= 1000:
        return interval_cell(ratio, ".3g")
    width = ratio.high - ratio.low  # a covariate in days has a ratio very near 1
    return interval_cell(ratio, ".6f" if width <= 0.005 else ".3f" if width <= 0.05 else ".2f")


def format_p(p: float, name: str = "", least: float = 0.001) -> str:
    """Two significant digits, or only that it is below `least`. With a name, it reads `p = 0.03` or `p < 0.001`."""
    number = format_number(max(p, least), ".2g")
    if p < least:
        return f"{name} < {number}".lstrip()
    return f"{name} = {number}" if name else number


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def short_name(name: str, most: int = 28) -> str:
    """A long name loses its middle: files and radiomic features differ at both ends, and the end may hold a mark."""
    if len(name) <= most:
        return name
    return f"{name[: most // 2]}…{name[len(name) - (most - 1) // 2 :]}"


def short_names(names: Iterable[str], most: int = 28) -> list[str]:
    """Names that differ still do: they grow to at most twice the length, and are numbered if that is not enough."""
    names = list(names)
    distinct = list(dict.fromkeys(names))
    for length in range(most, 2 * most + 1):
        shown = [short_name(name, length) for name in names]
        if len(set(shown)) == len(distinct):
            return shown
    return [f"{short_name(name, most)} #{distinct.index(name) + 1}" for name in names]


def marked(score: str, failed: Collection[str]) -> str:
    """With a dagger if it failed its cross-validation."""
    return f"{score} †" if score in failed else score


def percent(share: float) -> str:
    """A setting such as 0.05 or 0.975, without rounding it away."""
    return f"{100 * share:.4g}%"


def worded(table: pd.DataFrame) -> pd.DataFrame:
    """The columns of a results table as headings."""
    return table.rename(columns=lambda name: name.replace("_", " ").replace("ci ", "CI ").replace("auroc", "AUROC"))
