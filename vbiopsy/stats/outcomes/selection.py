"""The patients who meet a user's conditions, such as er=1 or age>=50."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key
from vbiopsy.stats.outcomes.coding import category_key, read_covariate

# A column's name may hold these signs too, so the last one counts.
_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==?|<|>)\s*([^<>=]*[^<>=\s])\s*")
# Names match without their punctuation, so age=>50 would be read as age>50, and er~=1 as er=1.
_STRAY_SIGNS = tuple("<>=!~^")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {' or '.join(self.values)}"

    def holds(self, cells: pd.Series) -> pd.Series:
        if self.sign in _ORDERS:
            return _ORDERS[self.sign](self._numbers(cells), self._limit)
        keys = cells.map(category_key, na_action="ignore")
        if unknown := [value for value in self.values if not keys.eq(category_key(value)).any()]:
            raise InputError(
                f"--where: '{cells.name}' has no value {some_of(unknown)}, only "
                f"{some_of(cells.dropna().unique(), 10)}; check the spelling"
            )
        return keys.isin([category_key(value) for value in self.values]) == (self.sign == "=")

    def _numbers(self, cells: pd.Series) -> pd.Series:
        values = read_covariate(cells, categorical=False)
        if not pd.api.types.is_float_dtype(values):
            raise InputError(f"--where '{self}': '{cells.name}' holds categories, which have no order; use = or !=")
        return values

    @property
    def _limit(self) -> float:
        try:
            return float(self.values[0])
        except ValueError as error:
            raise InputError(f"--where '{self}': {self.values[0]} is no number; write one, as in 'age>=50'") from error


def read_conditions(typed: Sequence[str]) -> list[Condition]:
    """Several = for one column become one condition."""
    conditions: dict[object, Condition] = {}
    for text in typed:
        parts = _CONDITION.fullmatch(text)
        if parts is None or parts[1].endswith(_STRAY_SIGNS):
            raise InputError(
                f"--where (survival.where) got {text!r}; write it as in er=1, stage!=IV or 'age>=50', with one of "
                "=, !=, <, <=, > and >="
            )
        column, sign, value = parts[1], parts[2].replace("==", "="), parts[3]
        key = column_key(column) if sign == "=" else (column, sign, value)
        earlier = conditions.get(key, Condition(column, sign, ()))
        conditions[key] = replace(earlier, values=(*earlier.values, value))
    return list(conditions.values())


def failing(conditions: Sequence[Condition], column_of: Callable[[str], pd.Series]) -> dict[str, str]:
    """The first reason of each patient who does not meet them all. Without a value, none is met."""
    reasons: dict[str, str] = {}
    for condition in conditions:
        cells = column_of(condition.column)
        failed = cells.index[cells.notna() & ~condition.holds(cells)]
        new = dict.fromkeys(cells.index[cells.isna()], f"'{cells.name}' is missing")
        reasons = new | dict.fromkeys(failed, f"does not meet {condition}") | reasons
    return reasons
