"""From the text of a clinical table to outcomes, covariates and strata."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import find_column
from vbiopsy.stats.outcomes.coding import holds_numbers, read_categories, read_events, read_numbers, without_missing
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.settings import SurvivalSettings

# Times are refused where the share that is missing differs by this much between patients with and without the event.
ONE_SIDED_MISSING = 0.5


@dataclass(frozen=True)
class SurvivalColumns:
    event: str
    times: tuple[str, ...]
    """The earliest of these is a patient's time."""
    follow_ups: tuple[str, ...] = ()
    """If given, the latest of these is the time of a patient without the event."""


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


def read_survival(table: pd.DataFrame, columns: SurvivalColumns, settings: SurvivalSettings) -> Outcome:
    def read_times(names: Iterable[str]) -> pd.DataFrame:
        return pd.concat([read_numbers(clinical_column(table, name, settings)) for name in names], axis=1)

    column = clinical_column(table, columns.event, settings)
    events = read_events(column, settings.event_values, "--event-value VALUE (survival.event_values)")
    time = read_times(columns.times).min(axis=1)
    if columns.follow_ups:
        time = time.where(events.happened != 0, read_times(columns.follow_ups).max(axis=1))
    _refuse_one_sided_times(time, events.happened, columns)
    adjusters = _adjusters(table, settings, [columns.event, *columns.times, *columns.follow_ups])
    return Outcome(Kind.SURVIVAL, str(column.name), events.coding, time, events.happened, *adjusters)


def read_binary(table: pd.DataFrame, name: str, settings: SurvivalSettings) -> Outcome:
    column = clinical_column(table, name, settings)
    positive = _values_for(table, name, settings.positive_values)
    events = read_events(column, positive, f"--positive '{column.name}=VALUE' (survival.positive_values)")
    time, adjusters = pd.Series(0.0, table.index), _adjusters(table, settings, [name])
    return Outcome(Kind.BINARY, str(column.name), events.coding, time, events.happened, *adjusters)


def clinical_column(table: pd.DataFrame, name: str, settings: SurvivalSettings) -> pd.Series:
    return without_missing(table[find_column(table, name)], _values_for(table, name, settings.missing_values))


def _values_for(table: pd.DataFrame, name: str, by_column: Mapping[str, tuple[str, ...]]) -> list[str]:
    column = find_column(table, name)
    return [value for key, values in by_column.items() if find_column(table, key) == column for value in values]


def _adjusters(
    table: pd.DataFrame, settings: SurvivalSettings, outcome_columns: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    taken = {find_column(table, name) for name in outcome_columns}
    covariates, strata = pd.DataFrame(index=table.index), pd.DataFrame(index=table.index)
    for name in (*settings.covariates, *settings.categorical, *settings.strata):
        column = clinical_column(table, name, settings)
        if column.name in taken:
            raise InputError(f"column '{column.name}' is part of the outcome; take it out of the covariates and strata")
        if name in settings.strata:
            strata[column.name] = read_categories(column)
        elif name in settings.categorical or not holds_numbers(column):
            covariates[column.name] = read_categories(column)
        else:
            covariates[column.name] = read_numbers(column, "; for categories, --categorical (survival.categorical)")
    return covariates, strata


def _refuse_one_sided_times(time: pd.Series, event: pd.Series, columns: SurvivalColumns) -> None:
    """A column such as "days to death" is empty for the living, and leaving them out would bias everything."""
    with_event, without = time[event == 1].isna(), time[event == 0].isna()
    if abs(with_event.mean() - without.mean()) > ONE_SIDED_MISSING and with_event.sum() + without.sum() > 2:
        raise InputError(
            f"the time ('{columns.times[0]}') is missing for {with_event.sum()} of {len(with_event)} patients with the "
            f"event and {without.sum()} of {len(without)} without it; give one column with everyone's time, or the "
            "time of the event as --time and the time of last contact as --follow-up"
        )
