"""The tables of `vbiopsy prognosis`, joined."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from vbiopsy.apps.outcomes.given import folds_file_of, folds_of_scores, survival_columns, time_source
from vbiopsy.apps.outcomes.joining import ScoresWithOutcomes, ScoreTable, join_outcomes
from vbiopsy.apps.outcomes.options import PrognosisOptions
from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.apps.outcomes.prognosis.saved import PrognosticModel
from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import column_key
from vbiopsy.stats.outcomes.clinical import clinical_column, read_binary, read_survival
from vbiopsy.stats.outcomes.coding import read_categories

_NO_COVARIATES = {"covariates": (), "categorical": (), "strata": ()}


@dataclass(frozen=True)
class Tables:
    participants: Participants
    joined: ScoresWithOutcomes
    sites: pd.Series | None
    notes: tuple[str, ...]


def read_tables(options: PrognosisOptions, model: PrognosticModel | None) -> Tables:
    """A saved model says which scores and covariates are read."""
    settings = options.survival
    columns = survival_columns(options)
    binary = list(dict.fromkeys(settings.binary_outcomes))
    if len(binary) + bool(columns) > 1:
        raise InputError(
            "a model has one outcome; give either --time and --event, or one --binary, and repeat for the next"
        )
    outcome_names = columns.names if columns else binary
    factors = [*settings.adjusters, *filter(None, [options.site])]
    if model:
        factors = _factors_of(model, options, factors)
        settings = settings.model_copy(update=_NO_COVARIATES)
    notes = [time_source(columns)] if columns else []
    choose = partial(_chosen_scores, options=options, model=model, clinical=[*outcome_names, *factors], notes=notes)
    joined = join_outcomes(options, outcome_names, factors, columns, settings, folds_file_of(options), choose)

    table = joined.clinical
    with naming(options.clinical):
        outcome = read_survival(table, columns, settings) if columns else read_binary(table, binary[0], settings)
        if model:
            columns_read = {name: clinical_column(table, name, settings) for name in factors}
            cells = pd.DataFrame(columns_read, outcome.event.index)
            cells.attrs = table.attrs
            outcome = replace(outcome, covariates=model.own_covariates(cells))
        sites = read_categories(clinical_column(table, options.site, settings)) if options.site else None
    folds = None if model else folds_of_scores(options, joined.scores)
    return Tables(
        Participants.of(joined.scores, outcome, folds, joined.persons), joined, sites, (*joined.notes, *notes)
    )


def _factors_of(model: PrognosticModel, options: PrognosisOptions, given: list[str]) -> list[str]:
    names = [covariate.name for covariate in model.models.covariates]
    if options.site or options.use_scores or options.folds:
        raise InputError("--model tests a finished model as it is; leave out --site, --score and --folds")
    if strange := [name for name in given if column_key(name) not in map(column_key, names)]:
        raise InputError(
            f"the model has no covariate {some_of(strange)}; it reads its own ({some_of(names) or 'none'}) from the "
            "clinical table, so leave those options out"
        )
    return names


def _chosen_scores(
    table: ScoreTable, options: PrognosisOptions, model: PrognosticModel | None, clinical: list[str], notes: list[str]
) -> pd.DataFrame:
    """One table may hold both the scores and the clinical columns, which are then no scores."""
    if model:
        with naming(table.path):
            return model.own_scores(table.values)
    scores = table.named(options.use_scores)
    taken = set(map(column_key, clinical))
    repeated = [name for name in scores if column_key(name) in taken]
    if len(repeated) == scores.shape[1]:
        raise InputError(f"every score ({some_of(repeated)}) has the name of a clinical column in use; rename them")
    if repeated:
        notes.append(f"Clinical columns in {table.path.name} were set aside: {some_of(repeated, 10)}.")
    return scores.drop(columns=repeated)
