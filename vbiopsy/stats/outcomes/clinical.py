"""From the text of a clinical table to outcomes, covariates and strata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.stats.outcomes.coding import read_categories, read_covariate, without_missing
from vbiopsy.stats.outcomes.events import Events, read_events
from vbiopsy.stats.outcomes.placeholders import check_adjuster, check_events, check_times
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.outcomes.selection import failing, read_conditions
from vbiopsy.stats.outcomes.times import Times, read_times
from vbiopsy.stats.settings import SurvivalSettings


@dataclass(frozen=True)
class SurvivalColumns:
    event: str
    times: tuple[str, ...]
    """The earliest of these is a patient's time."""
    follow_ups: tuple[str, ...] = ()
    """If given, the latest of these is the time of a patient without the event."""
    start: str | None = None
    """If given, it and the columns above hold dates."""

    @classmethod
    def of_options(
        cls, event: str, time: tuple[str, ...], follow_up: tuple[str, ...], start: str | None, end: tuple[str, ...]
    ) -> "SurvivalColumns":
        if bool(time) == bool(end) or bool(start) != bool(end):
            raise InputError("the time is not fully named; give either --time, or the dates --start and --end")
        return cls(event, time or end, follow_up, start)

    @property
    def names(self) -> list[str]:
        return [self.event, *self.times, *self.follow_ups, *filter(None, [self.start])]


@dataclass(frozen=True)
class Outcome:
    """One row for each patient of the clinical table, with NaN for missing."""

    kind: Kind
    name: str
    coding: str
    time: pd.Series
    event: pd.Series
    covariates: pd.DataFrame
    """Columns of floats, and columns of text for categories."""
    strata: pd.DataFrame
    time_unit: str = ""
    notes: tuple[str, ...] = ()
    """On cells that were not read as they stand."""
    excluded: Mapping[str, str] = field(default_factory=dict)
    """Why each patient who fails a condition of `survival.where` has no row."""
    steps: Mapping[str, float] = field(default_factory=dict)
    """How many units a covariate's ratio is for, if not one."""


def read_survival(table: pd.DataFrame, columns: SurvivalColumns, settings: SurvivalSettings) -> Outcome:
    name = find_column(table, columns.event)
    table, excluded = _selected(table, settings, columns.names)
    events, times = _events_and_times(table, columns, settings)
    check_events(events.happened, name)
    check_times(times.values, events.happened, find_column(table, columns.times[0]))
    adjusters = _adjusters(table, settings, columns.names, events.happened)
    notes = (*events.notes, *times.notes)
    times = times.in_unit(settings.time_in, settings.time_unit)
    return Outcome(
        Kind.SURVIVAL, name, events.coding, times.values, events.happened, *adjusters, times.unit, notes, excluded
    )


def read_binary(table: pd.DataFrame, name: str, settings: SurvivalSettings) -> Outcome:
    table, excluded = _selected(table, settings, [name])
    column = clinical_column(table, name, settings)
    positive = _values_for(table, name, settings.positive_values)
    events = _events(table, name, positive, f"--positive '{column.name}=VALUE' (survival.positive_values)", settings)
    check_events(events.happened, str(column.name))
    time = pd.Series(0.0, table.index)
    adjusters = _adjusters(table, settings, [name], events.happened)
    return Outcome(
        Kind.BINARY, str(column.name), events.coding, time, events.happened, *adjusters, "", events.notes, excluded
    )


def settle_visits(visits: pd.DataFrame, columns: SurvivalColumns, settings: SurvivalSettings) -> pd.DataFrame:
    """Of a patient's visits that each give a time and a status, keep those of the first event, or else of the last.

    `visits` is indexed by patient. A patient with a time apart from its status is left as it is.
    """
    visits = visits.copy()
    if columns.start:
        start = find_column(visits, columns.start)
        visits[start] = visits[start].fillna(visits[start].groupby(level=0).transform("first"))
    events, times = _events_and_times(visits.reset_index(drop=True).rename_axis("visit"), columns, settings)
    found = pd.DataFrame({"patient": visits.index, "event": events.happened, "time": times.values})
    whole = (found["event"].notna() == found["time"].notna()).groupby(found["patient"]).transform("all")
    found["order"] = found["time"].where(found["event"] == 1, -found["time"])
    ranked = found[whole].dropna().sort_values(["event", "order"], ascending=[False, True])
    superseded = ranked.index[ranked.duplicated("patient")]
    outcome = [find_column(visits, name) for name in (columns.event, *columns.times, *columns.follow_ups)]
    visits.loc[found.index.isin(superseded), outcome] = np.nan
    return visits


def refuse_one_level(adjusters: pd.DataFrame, among: str) -> None:
    for name, column in adjusters.items():
        if column.nunique() == 1:
            raise InputError(
                f"'{name}' is {column.dropna().iloc[0]} for all {column.count()} {among}, so nothing can be adjusted "
                "for; write out its other level if that is left empty, or take it out of the covariates and strata"
            )


def clinical_column(table: pd.DataFrame, name: str, settings: SurvivalSettings) -> pd.Series:
    return without_missing(table[find_column(table, name)], _values_for(table, name, settings.missing_values))


def clinical_events(table: pd.DataFrame, name: str, settings: SurvivalSettings) -> Events:
    return _events(table, name, settings.event_values, "--event-value VALUE (survival.event_values)", settings)


def _selected(
    table: pd.DataFrame, settings: SurvivalSettings, outcome_columns: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    conditions = read_conditions(settings.where)
    taken = {find_column(table, name) for name in outcome_columns}
    for condition in conditions:
        if find_column(table, condition.column) in taken:
            raise InputError(
                f"--where names '{condition.column}', which is part of the outcome; patients who are chosen by their "
                "outcome give biased ratios, so leave that condition out"
            )
    excluded = failing(conditions, lambda name: clinical_column(table, name, settings))
    if excluded and len(excluded) == len(table):
        raise InputError(f"no patient meets all of {some_of(settings.where)}; loosen --where (survival.where)")
    return table.drop(index=list(excluded)), excluded


def _events(table: pd.DataFrame, name: str, positive: Sequence[str], option: str, settings: SurvivalSettings) -> Events:
    negative = _values_for(table, name, settings.negative_values)
    missing = _values_for(table, name, settings.missing_values)
    return read_events(clinical_column(table, name, settings), positive, option, negative, missing)


def _values_for(table: pd.DataFrame, name: str, by_column: Mapping[str, tuple[str, ...]]) -> list[str]:
    column = find_column(table, name)
    return [value for key, values in by_column.items() if find_column(table, key) == column for value in values]


def _events_and_times(
    table: pd.DataFrame, columns: SurvivalColumns, settings: SurvivalSettings
) -> tuple[Events, Times]:
    def read(name: str) -> pd.Series:
        return clinical_column(table, name, settings)

    events = clinical_events(table, columns.event, settings)
    start = read(columns.start) if columns.start else None
    return events, read_times([*map(read, columns.times)], [*map(read, columns.follow_ups)], start, events.happened)


def _adjusters(
    table: pd.DataFrame, settings: SurvivalSettings, outcome_columns: list[str], happened: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    taken = {find_column(table, name) for name in outcome_columns}
    covariates, strata = pd.DataFrame(index=table.index), pd.DataFrame(index=table.index)
    for name in settings.adjusters:
        column = clinical_column(table, name, settings)
        if column.name in taken:
            raise InputError(f"column '{column.name}' is part of the outcome; take it out of the covariates and strata")
        if name in settings.strata:
            strata[column.name] = read_categories(column)
        else:
            covariates[column.name] = read_covariate(column, name in settings.categorical)
    for adjusters in (covariates, strata):
        refuse_one_level(adjusters, "patients who have it")
        for _, values in adjusters.items():
            check_adjuster(values, happened)
    return covariates, strata
