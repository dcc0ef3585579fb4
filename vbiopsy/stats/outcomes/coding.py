"""What the cells of a clinical column mean: missing, a number or a category."""

import re
from collections.abc import Sequence

import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import numbers
from vbiopsy.core.tables.cells import possible_marks

_WITH_UNIT = re.compile(r"^([-+]?[\d.,]*\d)\s*([^\W\d_]+|%)\.?$")
_CODE = re.compile(r"-?(9{2,}[789]?|8{3,}|7{3,})(\.9+)?|-9")
# A code is this many times the size of any other value.
_CODE_GAP = 2


def category_key(cell: object) -> str:
    """One spelling for `Dead` and ` dead`, for `1` and `1.0`, for `0` and SPSS's `.00`, and for the dashes."""
    text = re.sub("[–—−]", "-", " ".join(str(cell).casefold().split()))
    text = re.sub(r"^[.,]0+$", "0", text)
    return re.sub(r"^(-?\d+)[.,](0{0,2}|0{4,})$", r"\1", text)


def name_words(name: object) -> list[str]:
    """The words of a column's name, as `os` and `censored` in `OSCensored`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))]


def without_missing(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """Blank the column's own codes for missing. The table reader has already blanked the usual words."""
    return column.where(~column.map(category_key).isin([category_key(code) for code in codes]))


def missing_option(column: object, value: object = "VALUE") -> str:
    return f"--missing '{column}={value}' (survival.missing_values)"


def split_units(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The cells without their units, as 12 for `12 months`; and each cell's unit, or NaN."""
    parts = column.astype(object).map(str, na_action="ignore").astype(object).str.extract(_WITH_UNIT)
    return column.mask(parts[0].notna(), parts[0]), parts[1].map(str.casefold, na_action="ignore")


def read_covariate(column: pd.Series, categorical: bool) -> pd.Series:
    """Floats for a column of numbers, and text for one of categories."""
    bare = _without_one_unit(column)
    if categorical or not _holds_numbers(bare):
        return read_categories(column)
    values = read_numbers(bare, "; for categories, --categorical (survival.categorical)")
    refuse_codes(values, str(column.name))
    return values


def read_numbers(column: pd.Series, other_remedy: str = "") -> pd.Series:
    try:
        return numbers(column)
    except InputError as error:
        raise InputError(
            f"{error}. If that value means missing, give {missing_option(column.name)}{other_remedy}"
        ) from error


def read_categories(column: pd.Series) -> pd.Series:
    """Each cell in the first spelling of its category."""
    cells = column.dropna()
    return cells.groupby(cells.map(category_key)).transform("first").reindex(column.index)


def is_usual_code(value: object) -> bool:
    """Whether it is written as registries write "unknown": 99, 999, -9, 8888 and the like."""
    return bool(_CODE.fullmatch(category_key(value)))


def refuse_codes(values: pd.Series, name: str) -> None:
    """Refuse a usual code that lies far from all the other values, or below zero where none of them does."""
    known = values.dropna()
    coded = known.map(is_usual_code).astype(bool)
    others = known[~coded]
    if others.empty:
        return
    far = (known.abs() > _CODE_GAP * others.abs().max()) | ((known < 0) & (others.min() >= 0))
    strays = known[coded & far]
    if len(strays):
        code = f"{strays.iloc[0]:.10g}"
        raise InputError(
            f"column '{name}' holds {code} (patient {strays.index[0]}), far from its other values "
            f"({others.min():g} to {others.max():g}), as a code for unknown would be; leave such cells empty, or "
            f"give {missing_option(name, code)}; if it is a real value, add 0.01 to it"
        )


def _without_one_unit(column: pd.Series) -> pd.Series:
    """`45 years` is a number where the whole column has that unit. `1a` is a category."""
    bare, units = split_units(column)
    found = set(units[column.notna()].fillna(""))
    if len(found) != 1:
        return column
    unit = found.pop()
    return bare if len(unit) > 1 or unit == "%" else column


def _holds_numbers(column: pd.Series) -> bool:
    """Mostly numbers: a stray word among them is then an error, and does not turn every number into a category."""
    cells = without_missing(column, ["none"]).dropna()
    return 2 * sum(bool(possible_marks(str(cell))) for cell in cells) >= len(cells)
