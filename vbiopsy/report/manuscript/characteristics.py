"""The table of a cohort's characteristics."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key, find_column
from vbiopsy.report.manuscript.files import CHARACTERISTICS_FILE
from vbiopsy.report.manuscript.wording import Wording, level_text
from vbiopsy.report.page import Table
from vbiopsy.report.words import MISSING, format_number
from vbiopsy.stats.outcomes.clinical import clinical_column
from vbiopsy.stats.outcomes.coding import read_covariate
from vbiopsy.stats.settings import SurvivalSettings

TUMOR_VOLUME = "tumor_volume_mm3"
MOST_CODES = 5
"""Whole numbers with no more values than this are counted, as grades are."""
LARGEST_LONE_CODE = 12
MOST_LEVELS = 12
_WELL_KNOWN = re.compile(
    r"age(years|at(initialpathologic)?diagnosis|atmri\d?)?|sex|gender|race|(raceand)?ethnicity|"
    r"menopaus(e|al)(status|atdiagnosis)?|(tumou?r|nuclear|nottingham|histologic(al)?)?grade|"
    r"([tnm]|(ajcc)?(pathologic)?(tumou?r)?)stage|(er|pr|hr|her2)(status)?|(mol(ecular)?)?subtype|site|scanner|"
    r"manufacturer|tumou?r(size|volume)(mm3?|cm|ml)?"
)


@dataclass(frozen=True)
class Characteristics:
    table: pd.DataFrame
    """`characteristic, level`, a column for all patients, and one for each group."""
    unreadable: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, facts: pd.DataFrame, groups: pd.Series | None, wording: Wording, coding: SurvivalSettings
    ) -> "Characteristics":
        """`facts` has a row for each person, in text or floats."""
        read = read_described(facts, wording, coding)
        everyone = np.ones(len(facts), bool)
        members = {"All": everyone}
        if groups is not None and groups.nunique() > 1:
            members |= {str(name): (groups == name).to_numpy() for name in groups.dropna().sort_values().unique()}
        rows = [["Patients", "n", *(f"{chosen.sum():,}" for chosen in members.values())]]
        for column in read.columns:
            rows += _rows(wording.shown(column), list(members.values()))
        return cls(pd.DataFrame(rows, columns=["characteristic", "level", *members]), read.unreadable)

    def block(self, who: str) -> Table:
        caption = f"{who}, each person counted once. Shares are of those whose value is known."
        if self.unreadable:
            caption += f" Not described: {some_of(self.unreadable)}, which could not be read; --describe says why."
        names = self.table["characteristic"]
        shown = self.table.assign(characteristic=names.mask(names.duplicated(), ""))
        return Table(shown.rename(columns={"level": ""}), caption, 60, CHARACTERISTICS_FILE, in_order=True)


@dataclass(frozen=True)
class Described:
    columns: list[pd.Series]
    unreadable: tuple[str, ...]


def read_described(facts: pd.DataFrame, wording: Wording, coding: SurvivalSettings) -> Described:
    """A column that the user asked for raises if it cannot be read. One that is only well known is passed over."""
    categorical = {column_key(name) for name in (*coding.categorical, *coding.strata)}
    present = {column_key(str(name)) for name in facts.columns}
    used = [find_column(facts, name) for name in coding.adjusters if column_key(name) in present]
    missing = {name: codes for name, codes in coding.missing_values.items() if column_key(name) in present}
    coding = coding.model_copy(update={"missing_values": missing})
    well_known = [str(name) for name in facts.columns if _WELL_KNOWN.fullmatch(column_key(str(name)))]
    columns, unreadable = [], []
    for name in wording.settings.describe or dict.fromkeys([*used, *well_known]):
        try:
            column = facts[name]
            if not pd.api.types.is_float_dtype(column):
                column = read_covariate(clinical_column(facts, name, coding), column_key(name) in categorical)
        except InputError:
            if wording.settings.describe:
                raise
            unreadable.append(name)
        else:
            if column.notna().any() or wording.settings.describe:
                columns.append(column)
    return Described(columns, tuple(unreadable))


def _rows(column: pd.Series, members: Sequence[np.ndarray]) -> Iterator[list[str]]:
    name = str(column.name)
    known = column.dropna()
    if pd.api.types.is_float_dtype(column) and not _are_codes(known):
        decimals = _decimals(known)
        yield [name, "median (quartiles)", *(_median(column[rows].dropna(), decimals) for rows in members)]
    else:
        cells = column.astype(object).map(level_text, na_action="ignore")
        levels = [level_text(level) for level in known.sort_values().unique()]
        if len(levels) > MOST_LEVELS:
            common = set(cells.value_counts().sort_index().nlargest(MOST_LEVELS - 1).index)
            others = f"{len(levels) - len(common)} others"
            cells = cells.where(cells.isin(common) | cells.isna(), others)
            levels = [*(level for level in levels if level in common), others]
        for level in levels:
            yield [name, level, *(_share(cells[rows].dropna() == level) for rows in members)]
    if column.isna().any():
        yield [name, "missing", *(f"{column[rows].isna().sum():,}" for rows in members)]


def _are_codes(values: pd.Series) -> bool:
    """The ages or volumes of a few patients are few whole numbers too, but they are large and do not repeat."""
    are_measured = values.is_unique and values.abs().max() > LARGEST_LONE_CODE
    return values.nunique() <= MOST_CODES and (values % 1 == 0).all() and not are_measured


def _decimals(values: pd.Series) -> int:
    """Three significant digits of the larger quartile, and none after the point for whole numbers."""
    size = values.quantile([0.25, 0.75]).abs().max()
    return 0 if (values % 1 == 0).all() or not size else max(0, 2 - int(np.floor(np.log10(size))))


def _median(values: pd.Series, decimals: int) -> str:
    if values.empty:
        return MISSING
    quartiles = values.quantile([0.5, 0.25, 0.75])
    median, low, high = (format_number(x, f",.{decimals or int(x % 1 != 0 and abs(x) < 100)}f") for x in quartiles)
    return f"{median} ({low} to {high})"


def _share(matches: pd.Series) -> str:
    return f"{matches.sum():,} ({matches.mean():.1%})" if len(matches) else MISSING
