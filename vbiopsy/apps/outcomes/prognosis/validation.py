"""Held-out predictions with all that is measured of them: in folds, by site, or in an outside cohort."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.apps.outcomes.prognosis.saved import PrognosticModel
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.outcomes.kaplan_meier import GROUP_NAMES, Curve, fit_curve
from vbiopsy.stats.outcomes.sample import MIN_EVENTS, Kind
from vbiopsy.stats.prognosis import curves
from vbiopsy.stats.prognosis.horizon import FEWEST_ON_A_SIDE, Standing, default_horizon
from vbiopsy.stats.prognosis.metrics import MAIN_METRIC, Judge, estimate_of, performance_table
from vbiopsy.stats.prognosis.model import COMBINED
from vbiopsy.stats.prognosis.patients import Outcomes
from vbiopsy.stats.prognosis.validation import Validator, predict
from vbiopsy.stats.settings import PrognosisSettings

ALL_SITES = "all sites"
FITTED_TO = "the model was fitted to this patient"
# Times whose medians differ by more than this factor are in different units, the nearest of which are weeks and days.
WIDEST_TIME_RATIO = 6


@dataclass(frozen=True)
class Validation:
    participants: Participants
    horizon: float
    predictions: pd.DataFrame
    """Of every repeat."""
    performance: pd.DataFrame
    figures: dict[str, pd.DataFrame]
    """The numbers of each figure, by its name."""
    group_curves: tuple[Curve, ...]

    @classmethod
    def of(cls, participants: Participants, predictions: pd.DataFrame, horizon: float, groups: int) -> "Validation":
        judge = Judge(predictions, participants.kind, horizon)
        names = dict(enumerate(GROUP_NAMES[groups]))
        performance = judge.performance()
        figures = {
            "discrimination": performance[performance["metric"] == MAIN_METRIC[participants.kind]],
            "calibration": curves.calibration(judge),
            "decision_curve": curves.decision_curve(judge),
            "risk_groups": curves.risk_groups(judge).rename(index=names).reset_index(names="group"),
        }
        shown = predictions.assign(risk_group=predictions["risk_group"].map(names))
        if participants.kind is Kind.BINARY:
            return cls(participants, horizon, shown.drop(columns="time"), performance, figures, ())
        group_curves = tuple(
            fit_curve(names[group], rows["time"].to_numpy(), rows["event"].to_numpy(bool))
            for group, rows in predictions[predictions["repeat"] == 1].groupby("risk_group")
        )
        figures["auc_over_time"] = curves.auc_over_time(judge)
        figures["kaplan_meier"] = pd.concat([curve.table() for curve in group_curves], ignore_index=True)
        return cls(participants, horizon, shown, performance, figures, group_curves)

    @property
    def first_repeat(self) -> pd.DataFrame:
        """A mean over the repeats would mix the folds' scales, and run against each patient's own outcome."""
        return self.predictions[self.predictions["repeat"] == 1].drop(columns="repeat")

    @property
    def metric(self) -> str:
        return MAIN_METRIC[self.participants.kind]

    @property
    def gain(self) -> Estimate:
        return estimate_of(self.performance, COMBINED, f"{self.metric}_gain")


@dataclass(frozen=True)
class SiteValidation:
    performance: pd.DataFrame
    """`site, patients, events`, then the columns of performance.csv."""
    notes: tuple[str, ...]


def validator_for(participants: Participants, settings: PrognosisSettings, groups: int, seed: int) -> Validator:
    """Refuses patients that no model can be made of."""
    patients = participants.patients
    if shortfall := patients.shortfall():
        raise InputError(f"{shortfall}; add patients or follow-up, or name fewer covariates")
    participants.refuse_unusable_scores()
    stated = settings.horizon if participants.kind is Kind.SURVIVAL else None
    horizon = stated or default_horizon(patients.outcomes)
    _require_both_sides(horizon, patients.outcomes)
    return Validator(settings, horizon, groups, seed)


def validate_in_folds(participants: Participants, validator: Validator) -> Validation:
    return Validation.of(participants, validator.in_folds(participants.patients), validator.horizon, validator.groups)


def validate_by_site(participants: Participants, sites: pd.Series, validator: Validator) -> SiteValidation:
    patients = participants.patients
    labels = sites.reindex(patients.scores.index)
    names = sorted(labels.dropna().unique())
    if len(names) < 2:
        raise InputError(f"'{sites.name}' names fewer than two sites among these patients; leave out --site")
    of_each = labels.to_numpy(object)
    tested = [name for name in names if not patients.take(of_each != name).shortfall()]
    notes = []
    if untested := [name for name in names if name not in tested]:
        notes.append(f"Not held out, since the other sites have too few events for a model: {some_of(untested)}.")
    if labels.isna().any():
        notes.append(f"Patients without a site ({labels.isna().sum()}) are never held out.")
    if not tested:
        return SiteValidation(pd.DataFrame(), tuple(notes))
    predictions = validator.by_site(patients, of_each, tested)
    parts = [_site_rows(ALL_SITES, predictions, participants.kind, validator.horizon)]
    for fold, rows in predictions.groupby("fold"):
        parts.append(_site_rows(tested[fold - 1], rows, participants.kind, validator.horizon))
    return SiteValidation(pd.concat(parts, ignore_index=True), tuple(notes))


def validate_outside(participants: Participants, model: PrognosticModel, horizon: float | None) -> Validation:
    if participants.kind is not model.models.kind:
        raise InputError(
            f"the model is of the {model.models.kind.value} outcome '{model.outcome}', and this one is "
            f"{participants.kind.value}; name an outcome of the model's kind"
        )
    known = model.was_fitted_to(participants.patients.scores)
    participants = participants.without(known, FITTED_TO)
    outcomes = participants.patients.outcomes
    if outcomes.informative < MIN_EVENTS:
        others = f" once the {known.sum()} patients that the model was fitted to are left out" if known.any() else ""
        raise InputError(
            f"too few events: {outcomes.in_words}{others}, and a test needs at least {MIN_EVENTS}; add new patients"
        )
    horizon = model.checked_horizon(horizon)
    _require_same_unit(participants, model)
    _require_both_sides(horizon, outcomes)
    return Validation.of(participants, predict(model.models, participants.patients, horizon), horizon, model.groups)


def _site_rows(site: str, predictions: pd.DataFrame, kind: Kind, horizon: float) -> pd.DataFrame:
    judge = Judge(predictions, kind, horizon)
    outcomes = judge.outcomes
    if site == ALL_SITES and Standing.at(horizon, outcomes).fewer_side >= FEWEST_ON_A_SIDE:
        rows = judge.performance()
    else:
        rows = performance_table(judge.ranking(MAIN_METRIC[kind], judge.harrell))
    if outcomes.informative < FEWEST_ON_A_SIDE:
        rows[["value", "ci_low", "ci_high"]] = np.nan
    counts = pd.DataFrame({"site": site, "patients": len(outcomes), "events": outcomes.event.sum()}, rows.index)
    return counts.join(rows)


def _require_both_sides(horizon: float, outcomes: Outcomes) -> None:
    standing = Standing.at(horizon, outcomes)
    if standing.fewer_side < FEWEST_ON_A_SIDE:
        raise InputError(
            f"by the horizon of {horizon:g}, {standing.had_event.sum()} patients had the event and "
            f"{standing.was_free.sum()} are known to be free of it, but {FEWEST_ON_A_SIDE} of each are needed; "
            f"choose another --horizon, in the unit of the times, which end at {outcomes.time.max():g}"
        )


def _require_same_unit(participants: Participants, model: PrognosticModel) -> None:
    units = participants.outcome.time_unit, model.time_unit
    median = float(np.median(participants.patients.outcomes.time))
    if all(units):
        differ = len({unit.casefold().removesuffix("s") for unit in units}) > 1
    else:
        differ = max(median, model.median_time) > WIDEST_TIME_RATIO * min(median, model.median_time)
    if differ and participants.kind is Kind.SURVIVAL:
        here = f"{median:g} {units[0]}".strip()
        there = f"{model.median_time:g} {units[1]}".strip()
        raise InputError(
            f"the median time is {here}, and it was {there} in the model's patients; give the times in the same unit, "
            "as --time-in does, or, if they are, name that unit with --time-unit both here and when the model is made"
        )
