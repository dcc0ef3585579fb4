"""A table of scores and a clinical table, joined into the network's variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from vbiopsy.apps.outcomes.joining import ScoreTable, join_outcomes
from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.apps.outcomes.options import NetworkOptions
from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.stats.outcomes.clinical import SurvivalColumns, clinical_column, clinical_events, read_survival
from vbiopsy.stats.outcomes.coding import read_covariate
from vbiopsy.stats.outcomes.persons import one_row_each
from vbiopsy.stats.outcomes.placeholders import check_events
from vbiopsy.stats.settings import SurvivalSettings

MOST_SCORES_UNASKED = 6
# Whole numbers with no more different values than this are categories, such as a grade.
MOST_CODES = 5


@dataclass(frozen=True)
class Joined:
    table: pd.DataFrame
    """By patient: the factors, the scores and the outcome, which is unknown for some."""
    scores: tuple[str, ...]
    meanings: pd.DataFrame
    time: pd.Series | None
    left_out: dict[str, str]
    notes: tuple[str, ...]
    notices: tuple[str, ...]
    """Warnings that come first on the page."""


def join_tables(options: NetworkOptions) -> Joined:
    scores = options.scores
    clinical = options.clinical
    columns = options.columns
    timed = None
    if columns.names_a_time:
        timed = SurvivalColumns.of_options(options.event, columns.time, columns.follow_up, columns.start, columns.end)
    outcome_names = timed.names if timed else [options.event]
    factors = [*options.factors, *options.categorical]
    reading = SurvivalSettings(**dict(options.coding))
    choose = partial(_chosen_scores, chosen=options.use_scores)
    both = join_outcomes(options, outcome_names, factors, timed, reading, scores.with_name("folds.csv"), choose)
    values = both.scores
    patients = values.index[values.index.isin(both.clinical.index)].sort_values()
    left_out = dict.fromkeys(values.index.difference(patients), f"not in {clinical.name}")
    left_out |= dict.fromkeys(both.clinical.index.difference(patients), f"no score in {scores.name}")
    text = both.clinical.loc[patients]
    with naming(clinical):
        events = clinical_events(text, options.event, reading)
        check_events(events.happened, find_column(text, options.event))
        variables = [_factor(clinical_column(text, name, reading), name in options.categorical) for name in factors]
        course = read_survival(text, timed, reading) if timed else None
    values, other_rows = one_row_each(values.loc[patients], both.persons, events.happened.to_frame())
    left_out |= other_rows.to_dict()
    variables += [values[name] for name in values]
    variables.append(events.happened.map({0: "no", 1: "yes"}).astype(pd.CategoricalDtype(["no", "yes"])))
    table = pd.concat(variables, axis=1).loc[values.index].rename_axis("patient")
    if table.columns.has_duplicates:
        twice = some_of(table.columns[table.columns.duplicated()])
        raise InputError(f"{twice} is named twice among the factors, the scores and the outcome; use it once")
    kept_as_numbers = {_variable(table, name) for name in options.network.cuts}
    for name in table.select_dtypes(float).columns.difference(list(kept_as_numbers)):
        known = table[name].dropna()
        if known.nunique() <= MOST_CODES and (known % 1 == 0).all():
            table[name] = table[name].astype("category").cat.rename_categories(lambda code: f"{code:.0f}")
    notes = *both.notes, f"Outcome: {events.coding}.", *(course.notes if course else events.notes)
    time = course.time[values.index] if course else None
    return Joined(table, tuple(values.columns), both.meanings, time, left_out, notes, both.notices)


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


def _chosen_scores(table: ScoreTable, chosen: Sequence[str]) -> pd.DataFrame:
    path = table.path
    values = table.values
    if not chosen and values.shape[1] > MOST_SCORES_UNASKED:
        raise InputError(
            f"{path} has {values.shape[1]} scores ({some_of(values.columns, 3)}); name those for the network with "
            "--score, and choose them without looking at the outcome"
        )
    return table.named(chosen).dropna(how="all")


def _factor(column: pd.Series, categorical: bool) -> pd.Series:
    values = read_covariate(column, categorical)
    return values if pd.api.types.is_float_dtype(values) else values.astype("category")
