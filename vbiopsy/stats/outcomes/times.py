"""Each patient's time to the event or to last contact, from columns of durations or of dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.stats.outcomes.coding import (
    is_usual_code,
    missing_option,
    name_words,
    read_numbers,
    split_units,
    without_missing,
)
from vbiopsy.stats.outcomes.dates import days_since, holds_dates

DAYS_IN = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
_SPELLINGS = {"days": "d day", "weeks": "w wk wks week", "months": "m mo mos mth mths month", "years": "y yr yrs year"}
_UNITS = {short: unit for unit, shorts in _SPELLINGS.items() for short in (unit, *shorts.split())}


@dataclass(frozen=True)
class Times:
    values: pd.Series
    unit: str
    """Empty unless the table says."""
    notes: tuple[str, ...]

    def in_unit(self, wanted: str | None, stated: str) -> "Times":
        """`stated` is the unit of the times where the table gives none."""
        unit = self.unit or stated
        if wanted is None:
            return replace(self, unit=unit)
        if unit.casefold() not in _UNITS:
            raise InputError(
                f"the times cannot be given in {wanted}, since their own unit is not known; say whether they are days, "
                "weeks, months or years with --time-unit (survival.time_unit)"
            )
        return replace(self, values=self.values * (DAYS_IN[_UNITS[unit.casefold()]] / DAYS_IN[wanted]), unit=wanted)


def read_times(
    times: Sequence[pd.Series], follow_ups: Sequence[pd.Series], start: pd.Series | None, happened: pd.Series
) -> Times:
    """The earliest of `times`; given `follow_ups`, the latest of those for a patient without the event."""
    columns = [*times, *follow_ups]
    if start is None:
        durations, units = zip(*map(_duration, columns), strict=True)
        unit = _one_unit(columns, units)
    else:
        durations = tuple(days_since(start, columns))
        unit = "days"
    of_event, of_contact = list(durations[: len(times)]), durations[len(times) :]
    notes = []
    for position, column in enumerate(of_event if follow_ups else ()):
        never = _code_for_never(column[happened == 0])
        if never is not None:
            of_event[position] = column.mask(column == never)
            notes.append(
                f"In '{column.name}', most patients without the event have {never:.10g}, so that was read as never."
            )
    time = pd.concat(of_event, axis=1).min(axis=1)
    if follow_ups:
        time = time.where(happened != 0, pd.concat(of_contact, axis=1).max(axis=1))
    return Times(time, unit, tuple(notes))


def _duration(column: pd.Series) -> tuple[pd.Series, str]:
    """The numbers, and their unit if the cells or the name give one. Cells in several units become days."""
    if holds_dates(column):
        raise InputError(
            f"column '{column.name}' holds dates ({some_of(column.dropna(), 2)}), not durations; write the time since "
            "the start instead or, in `vbiopsy survival` and `network`, name the dates with --start and --end"
        )
    bare, written = split_units(column)
    units = written.map(_UNITS)
    values = read_numbers(without_missing(column.mask(units.notna(), bare), ["none"]))  # no time is not time 0
    found = set(units.dropna())
    if not found:
        named = set(name_words(column.name)) & set(DAYS_IN)
        return values, named.pop() if len(named) == 1 else ""
    without_unit = column[units.isna() & (values > 0)]
    if len(without_unit):
        raise InputError(
            f"column '{column.name}' holds {without_unit.iloc[0]!r} (patient {without_unit.index[0]}) without a unit, "
            f"and others in {some_of(sorted(found))}; give every cell its unit, or {missing_option(column.name)}"
        )
    if len(found) == 1:
        return values, found.pop()
    return values * units.map(DAYS_IN).astype(float).fillna(1), "days"


def _one_unit(columns: Sequence[pd.Series], units: Sequence[str]) -> str:
    examples = {unit: column.name for column, unit in zip(columns, units, strict=True) if unit}
    if len(examples) > 1:
        listed = some_of(f"'{name}' in {unit}" for unit, name in examples.items())
        raise InputError(f"the times are in different units ({listed}); convert them to one")
    return next(iter(examples), "")


def _code_for_never(without_event: pd.Series) -> float | None:
    """The 0, -1 or 9999 that a column of event times holds for most of those who had no event."""
    counts = without_event.value_counts()
    if counts.empty or counts.iloc[0] <= len(without_event) / 2:
        return None
    commonest = float(counts.index[0])
    return commonest if commonest <= 0 or is_usual_code(commonest) else None
