"""One outcome from start to end: who takes part, each score's effect, and the curves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.stats.outcomes.association import Associations, associate
from vbiopsy.stats.outcomes.clinical import Outcome, refuse_one_level
from vbiopsy.stats.outcomes.kaplan_meier import Curve, ScoreCurves, curves_by_score, fit_curve
from vbiopsy.stats.outcomes.persons import one_row_each
from vbiopsy.stats.outcomes.sample import Kind, Sample
from vbiopsy.stats.outcomes.terms import sample_of
from vbiopsy.stats.settings import SurvivalSettings

CURVES_BY_DEFAULT = 4
NO_SCORES = "has no scores"
NOT_IN_TABLE = "not in the clinical table"


@dataclass(frozen=True)
class Analysis:
    outcome: Outcome
    sample: Sample
    left_out: pd.DataFrame
    """`patient, reason`, a row for each reason of each patient."""
    effects: Associations
    curves: tuple[ScoreCurves, ...]
    cohort_curves: tuple[Curve, ...]
    """The curve of all patients together, where no score has curves."""


def analyze(
    scores: pd.DataFrame,
    outcome: Outcome,
    folds: pd.Series | None,
    settings: SurvivalSettings,
    persons: pd.Series | None = None,
    seed: int = 0,
) -> Analysis:
    if unknown := [name for name in settings.curves if name not in scores.columns]:
        raise InputError(
            f"there is no score named {some_of(unknown)}, only {some_of(scores.columns)}; "
            "correct --curve (survival.curves)"
        )
    scores, left_out = taking_part(scores, outcome, folds, persons)
    sample = sample_of(outcome, scores.index, folds)
    if not sample.shortfall(1):
        for adjusters in (outcome.covariates, outcome.strata):
            refuse_one_level(adjusters.loc[scores.index], "patients analyzed")
    effects = associate(scores, sample, seed)
    if outcome.kind is Kind.BINARY or scores.empty:
        return Analysis(outcome, sample, left_out, effects, (), ())
    tested = effects.tested["name"].tolist()
    drawn = [name for name in settings.curves if name in tested] if settings.curves else tested[:CURVES_BY_DEFAULT]
    curves = tuple(curves_by_score(scores[name], sample, settings.curve_groups) for name in drawn)
    cohort_curves = () if curves else (fit_curve("All", sample.time, sample.event),)
    return Analysis(outcome, sample, left_out, effects, curves, cohort_curves)


def taking_part(
    scores: pd.DataFrame, outcome: Outcome, folds: pd.Series | None, persons: pd.Series | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores of those who can be analyzed, one row a person; and `patient, reason` for the other rows."""
    left_out = _left_out(scores, outcome)
    scores = scores[~scores.index.isin(left_out["patient"])]
    if persons is not None and persons[scores.index].duplicated().any():
        facts = pd.DataFrame({"time": outcome.time, "event": outcome.event})
        scores, others = one_row_each(scores, persons, facts if folds is None else facts.assign(fold=folds))
        left_out = pd.concat([left_out, pd.DataFrame({"patient": others.index, "reason": others})], ignore_index=True)
    return scores, left_out


def _left_out(scores: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    known = outcome.event.index
    has_scores = scores.index[np.isfinite(scores).any(axis=1)]
    scored = known.isin(has_scores)
    excluded = pd.Series(outcome.excluded, dtype=object)
    is_scored = excluded.index.isin(has_scores)
    reasons = {
        NOT_IN_TABLE: scores.index[~scores.index.isin([*known, *excluded.index])],
        NO_SCORES: known[~scored].append(excluded.index[~is_scored]),
        "outcome is missing": known[scored & outcome.event.isna()],
        "time is missing": known[scored & outcome.time.isna()],
        "time is negative": known[scored & (outcome.time < 0)],
    }
    for name, column in (*outcome.covariates.items(), *outcome.strata.items()):
        reasons[f"'{name}' is missing"] = known[scored & column.isna()]
    rows = [(patient, reason) for reason, patients in reasons.items() for patient in patients]
    rows += excluded[is_scored].items()
    return pd.DataFrame(rows, columns=["patient", "reason"])
