"""Each score against one outcome, adjusted for the clinical model, with the false discovery rate over the scores."""

from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from vbiopsy.core.progress import track
from vbiopsy.stats.outcomes.concordance import Z_95, Pairs, auroc_with_interval
from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.newton import Fit, NoConvergence, maximize
from vbiopsy.stats.outcomes.sample import Kind, Sample

REDUNDANT = 1e-5  # of a column's standard deviation is left once the strata and the columns before it are removed


@dataclass(frozen=True)
class Effect:
    """One score's or covariate's result. A number that cannot be given is NaN, and `note` says why."""

    name: str
    n: int
    events: int
    ratio: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan
    """Of the likelihood-ratio test, for scores. Wald's test finds too much in skewed scores."""
    q: float = np.nan
    c_index: float = np.nan
    c_index_clinical: float = np.nan
    c_index_gain_apparent: float = np.nan
    c_index_corrected: float = np.nan
    c_index_gain_corrected: float = np.nan
    proportional_hazards_p: float = np.nan
    auroc: float = np.nan
    auroc_low: float = np.nan
    auroc_high: float = np.nan
    p_wald: float = np.nan
    note: str = ""


@dataclass(frozen=True)
class Associations:
    scores: pd.DataFrame
    """An `Effect` for each score, per standard deviation."""
    covariates: pd.DataFrame
    """An `Effect` for each coefficient of the clinical model, per unit."""

    @property
    def tested(self) -> pd.DataFrame:
        """The scores that have a ratio, smallest p first."""
        return self.scores.dropna(subset="p").sort_values("p", kind="stable")


def associate(scores: pd.DataFrame, sample: Sample) -> Associations:
    """`scores` has the sample's rows. A patient who lacks one score is left out for that score alone."""
    everyone = _ClinicalModel(sample)
    effects = []
    for name, column in track(scores.items(), "Outcome models", total=scores.shape[1]):
        score = column.to_numpy(float)
        known = np.isfinite(score)
        clinical = everyone if known.all() else _ClinicalModel(sample.take(known))
        effects.append(clinical.add(str(name), score[known]))
    table = _table(effects)
    if (tested := table["p"].notna()).any():
        table.loc[tested, "q"] = multipletests(table.loc[tested, "p"], method="fdr_bh")[1]
    return Associations(table, _table(everyone.effects()))


def _table(effects: list[Effect]) -> pd.DataFrame:
    return pd.DataFrame([asdict(effect) for effect in effects], columns=[field.name for field in fields(Effect)])


class _ClinicalModel:
    """The covariates' model for one set of patients. It is fitted once, and each score's model starts from it."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._stratum = np.unique(sample.stratum, return_inverse=True)[1]
        self._basis = np.empty((len(sample.event), 0))
        self._columns: dict[str, np.ndarray] = {}
        for name, column in sample.covariates.items():
            values = column.to_numpy(float)
            if len(np.unique(values)) < 2:
                continue
            standard = (values - values.mean()) / values.std()
            if (novel := self._novel_part(standard)).std() > REDUNDANT:
                self._basis = np.column_stack([self._basis, novel / np.linalg.norm(novel)])
                self._columns[str(name)] = standard

    def add(self, name: str, score: np.ndarray) -> Effect:
        """The effect of a score, added to this model."""
        effect, standard = self._blank(name), self.sample.standardize(score)
        if shortfall := self.sample.shortfall(len(self._columns) + 1):
            return replace(effect, note=shortfall)
        if not standard.any():
            return replace(effect, note="the score is constant")
        if self.sample.kind is Kind.BINARY:
            auroc, low, high = auroc_with_interval(standard, self.sample.event)
            effect = replace(effect, auroc=auroc, auroc_low=low, auroc_high=high)
        if self._novel_part(standard).std() <= REDUNDANT:
            return replace(effect, note="the covariates or strata determine the score")
        try:
            fit = maximize(self._model, np.column_stack([self._fit.design, standard]), np.append(self._fit.beta, 0))
        except NoConvergence:
            return replace(effect, note="no convergence; the score or a covariate may separate the outcome")
        effect = self._with_ratio(effect, fit, -1, 1.0)
        if effect.note:
            return effect
        p = stats.chi2.sf(2 * (fit.log_likelihood - self._fit.log_likelihood), 1)
        return self._with_concordance(replace(effect, p=p), fit)

    def effects(self) -> list[Effect]:
        if self.sample.shortfall(len(self._columns) + 1):
            return []
        try:
            fit = self._fit
        except NoConvergence:
            return [replace(self._blank(name), note="no convergence") for name in self._columns]
        positions = {name: at for at, name in enumerate(self._columns, start=self._model.intercepts.shape[1])}
        return [
            self._with_ratio(self._blank(str(name)), fit, positions[name], column.std(ddof=0))
            if name in positions
            else replace(self._blank(str(name)), note="not in the model: constant, or determined by the rest")
            for name, column in self.sample.covariates.items()
        ]

    @cached_property
    def _model(self) -> Cox | Logistic:
        if self.sample.kind is Kind.BINARY:
            return Logistic(self.sample.event, self._stratum)
        return Cox(self.sample.time, self.sample.event, self._stratum)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.sample.time, self.sample.event, self._stratum)

    @cached_property
    def _fit(self) -> Fit:
        design = np.column_stack([self._model.intercepts, *self._columns.values()])
        return maximize(self._model, design, np.zeros(design.shape[1]))

    @cached_property
    def _concordance(self) -> tuple[float, float]:
        return self._pairs.apparent(self._fit), self._pairs.corrected(self._fit, self._model)

    def _blank(self, name: str) -> Effect:
        return Effect(name, len(self.sample.event), int(self.sample.event.sum()))

    def _novel_part(self, column: np.ndarray) -> np.ndarray:
        centered = column - (np.bincount(self._stratum, column) / np.bincount(self._stratum))[self._stratum]
        return centered - self._basis @ (centered @ self._basis)

    def _with_ratio(self, effect: Effect, fit: Fit, position: int, scale: float) -> Effect:
        if fit.infinite[position]:
            return replace(effect, note="it separates the outcome, so its ratio is 0 or infinite")
        beta, error = fit.beta[position] / scale, np.sqrt(fit.covariance[position, position]) / scale
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([beta, beta - Z_95 * error, beta + Z_95 * error])
        effect = replace(effect, ratio=ratio, ci_low=low, ci_high=high, p_wald=2 * stats.norm.sf(abs(beta) / error))
        if isinstance(self._model, Cox):
            return replace(effect, proportional_hazards_p=self._model.proportional_hazards_p(fit)[position])
        return effect

    def _with_concordance(self, effect: Effect, fit: Fit) -> Effect:
        apparent = self._pairs.apparent(fit)
        if not self._columns:
            return replace(effect, c_index=apparent)
        corrected = self._pairs.corrected(fit, self._model)
        clinical_apparent, clinical_corrected = self._concordance
        return replace(
            effect,
            c_index=apparent,
            c_index_clinical=clinical_apparent,
            c_index_gain_apparent=apparent - clinical_apparent,
            c_index_corrected=corrected,
            c_index_gain_corrected=corrected - clinical_corrected,
        )
