"""A table of scores and a clinical table, joined into the network's variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import ConfigDict, Field

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import Settings
from vbiopsy.core.tables import find_column, read_features
from vbiopsy.stats.network.settings import NetworkSettings
from vbiopsy.stats.outcomes.clinical import SurvivalColumns, clinical_column, read_survival
from vbiopsy.stats.outcomes.coding import holds_numbers, read_categories, read_events, read_numbers
from vbiopsy.stats.settings import SurvivalSettings
from vbiopsy.workflows.outcomes.inputs import read_clinical

MOST_SCORES_UNASKED = 6
# Whole numbers with no more different values than this are categories, such as a grade.
MOST_CODES = 5


class NetworkColumns(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    event: str
    event_values: tuple[str, ...] = ()
    use_scores: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing_values: dict[str, tuple[str, ...]] = Field(default={})
    time: tuple[str, ...] = ()
    follow_up: tuple[str, ...] = ()
    id_column: str | None = None


@dataclass(frozen=True)
class Joined:
    table: pd.DataFrame
    """By patient: the factors, the scores and the outcome, which is unknown for some."""
    scores: tuple[str, ...]
    time: pd.Series | None
    left_out: dict[str, str]
    notes: tuple[str, ...]


def join_tables(scores: Path, clinical: Path, columns: NetworkColumns, cut: Sequence[str]) -> Joined:
    """`cut` names variables that stay numbers, however few values they have."""
    values = _read_scores(scores, columns.use_scores)
    factors = [*columns.factors, *columns.categorical]
    named = [columns.event, *factors, *columns.time, *columns.follow_up, *columns.missing_values]
    text = read_clinical(clinical, named, columns.id_column, values.index)
    patients = values.index[values.index.isin(text.index)].sort_values()
    left_out = dict.fromkeys(values.index.difference(patients), f"not in {clinical.name}")
    left_out |= dict.fromkeys(text.index.difference(patients), f"no score in {scores.name}")
    text, reading = text.loc[patients], SurvivalSettings(missing_values=columns.missing_values)
    try:
        outcome = clinical_column(text, columns.event, reading)
        events = read_events(outcome, columns.event_values, "--event-value VALUE")
        variables = [_factor(clinical_column(text, name, reading), name in columns.categorical) for name in factors]
        time = _times(text, columns)
    except InputError as error:
        raise InputError(f"{clinical}: {error}") from error
    variables += [values.loc[patients, name] for name in values]
    variables.append(events.happened.map({0: "no", 1: "yes"}).astype(pd.CategoricalDtype(["no", "yes"])))
    table = pd.concat(variables, axis=1).rename_axis("patient")
    if table.columns.has_duplicates:
        twice = some_of(table.columns[table.columns.duplicated()])
        raise InputError(f"{twice} is named twice among the factors, the scores and the outcome; use it once")
    kept_as_numbers = {_variable(table, name) for name in cut}
    for name in table.select_dtypes(float).columns.difference(list(kept_as_numbers)):
        known = table[name].dropna()
        if known.nunique() <= MOST_CODES and (known % 1 == 0).all():
            table[name] = table[name].astype("category").cat.rename_categories(lambda code: f"{code:.0f}")
    notes = f"Scores: {scores.name}. Clinical table: {clinical.name}.", f"Outcome: {events.coding}."
    return Joined(table, tuple(values.columns), time, left_out, notes)


def spelled_as(table: pd.DataFrame, settings: NetworkSettings) -> NetworkSettings:
    """The settings with each variable under the table's own name."""

    def edges(given: Sequence[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
        return tuple((_variable(table, parent), _variable(table, child)) for parent, child in given)

    update: Mapping[str, object] = {
        "roots": tuple(_variable(table, name) for name in settings.roots),
        "require": edges(settings.require),
        "forbid": edges(settings.forbid),
        "cuts": {_variable(table, name): cuts for name, cuts in settings.cuts.items()},
    }
    return settings.model_copy(update=update)


def _variable(table: pd.DataFrame, name: str) -> str:
    try:
        return find_column(table, name)
    except InputError as error:
        raise InputError(
            f"{name!r} is not one of the network's variables ({some_of(table.columns, 20)}); "
            "check the spelling, or add it with --factor or --score"
        ) from error


def _read_scores(path: Path, chosen: Sequence[str]) -> pd.DataFrame:
    values = read_features(path).values
    if not chosen and values.shape[1] > MOST_SCORES_UNASKED:
        raise InputError(
            f"{path} has {values.shape[1]} scores ({some_of(values.columns, 3)}); name those for the network with "
            "--score, and choose them without looking at the outcome"
        )
    try:
        values = values[list(dict.fromkeys(find_column(values, name) for name in chosen))] if chosen else values
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return values.dropna(how="all")


def _factor(column: pd.Series, categorical: bool) -> pd.Series:
    if holds_numbers(column) and not categorical:
        return read_numbers(column, "; for categories, --categorical")
    return read_categories(column).astype("category")


def _times(text: pd.DataFrame, columns: NetworkColumns) -> pd.Series | None:
    if not columns.time:
        if columns.follow_up:
            raise InputError("--follow-up needs --time, the time of the event; give both or neither")
        return None
    reading = SurvivalSettings(missing_values=columns.missing_values, event_values=columns.event_values)
    return read_survival(text, SurvivalColumns(columns.event, columns.time, columns.follow_up), reading).time
