"""Each score against one outcome, adjusted for the clinical model, with the false discovery rate over the scores."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from vbiopsy.core.progress import track
from vbiopsy.stats.classification import auroc
from vbiopsy.stats.discovery import q_values
from vbiopsy.stats.outcomes.concordance import Pairs
from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.newton import Fit, NoConvergence, maximize
from vbiopsy.stats.outcomes.profile import likelihood_ratio_p, profile_interval, profile_p
from vbiopsy.stats.outcomes.sample import Kind, Sample, likelihood_of

REDUNDANT = 1e-5  # of a column's standard deviation is left once the strata and the columns before it are removed
NOISE_SCORES = 200
# A score that this share of the patients have is judged against the noise scores of all, which saves refitting those.
NEARLY_EVERYONE = 0.95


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
    """Of the likelihood-ratio test, which also gives the interval. Wald's test finds too much in skewed scores."""
    q: float = np.nan
    c_index: float = np.nan
    c_index_clinical: float = np.nan
    c_index_gain_apparent: float = np.nan
    c_index_corrected: float = np.nan
    c_index_gain_corrected: float = np.nan
    """The apparent gain less the mean gain of scores that are pure noise."""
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


def associate(scores: pd.DataFrame, sample: Sample, seed: int = 0) -> Associations:
    """`scores` has the sample's rows. A patient who lacks one score is left out for that score alone."""
    everyone = _ClinicalModel(sample, seed)
    effects = []
    for name, column in track(scores.items(), "Outcome models", total=scores.shape[1]):
        score = column.to_numpy(float)
        known = np.isfinite(score)
        clinical = everyone if known.all() else _ClinicalModel(sample.take(known), seed)
        effect = clinical.add(str(name), score[known])
        if not np.isnan(effect.c_index_gain_apparent):
            chance = everyone if known.mean() >= NEARLY_EVERYONE else clinical
            effect = replace(effect, c_index_gain_corrected=effect.c_index_gain_apparent - chance.gain_of_noise)
        effects.append(effect)
    table = _table(effects)
    table["q"] = q_values(table["p"])
    return Associations(table, _table(everyone.effects()))


def clinical_effects(sample: Sample) -> pd.DataFrame:
    """As `Associations.covariates`, where no score is tested."""
    return _table(_ClinicalModel(sample, 0).effects())


def _table(effects: list[Effect]) -> pd.DataFrame:
    return pd.DataFrame([asdict(effect) for effect in effects], columns=[field.name for field in fields(Effect)])


class _ClinicalModel:
    """The covariates' model for one set of patients. It is fitted once, and each score's model starts from it."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample = sample
        self._seed = seed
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
            alone = auroc(standard, self.sample.event)
            effect = replace(effect, auroc=alone.value, auroc_low=alone.low, auroc_high=alone.high)
        if self._novel_part(standard).std() <= REDUNDANT:
            return replace(effect, note="the covariates or strata determine the score")
        try:
            fit = self._fit_with(standard)
            effect = self._with_ratio(effect, fit, len(fit.beta) - 1, 1.0)
        except NoConvergence:
            return replace(effect, note="no convergence; the score or a covariate may separate the outcome")
        if effect.note:
            return effect
        p = likelihood_ratio_p(fit.log_likelihood, self._fit.log_likelihood)
        return self._with_concordance(replace(effect, p=p), fit)

    def effects(self) -> list[Effect]:
        if self.sample.shortfall(len(self._columns) + 1):
            return []
        return [
            self._covariate_effect(str(name), column.std(ddof=0)) for name, column in self.sample.covariates.items()
        ]

    @cached_property
    def gain_of_noise(self) -> float:
        """The mean apparent gain in C of a score that tells nothing.

        A difference of two cross-validated Cs would not do: where two categories have about the same risk, leaving out
        a pair always ranks that pair wrongly, and any noise that breaks the tie seems to gain.
        """
        rng = np.random.default_rng(self._seed)
        gains = []
        for _ in range(NOISE_SCORES):
            with suppress(NoConvergence):
                fit = self._fit_with(self.sample.standardize(rng.normal(size=len(self.sample.event))))
                gains.append(self._pairs.apparent(fit) - self._concordance)
        return float(np.mean(gains)) if gains else np.nan

    @cached_property
    def _model(self) -> Cox | Logistic:
        return likelihood_of(self.sample.kind, self.sample.time, self.sample.event, self._stratum)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.sample.time, self.sample.event, self._stratum)

    @cached_property
    def _fit(self) -> Fit:
        design = np.column_stack([self._model.intercepts, *self._columns.values()])
        return maximize(self._model, design, np.zeros(design.shape[1]))

    @cached_property
    def _concordance(self) -> float:
        return self._pairs.apparent(self._fit)

    def _fit_with(self, score: np.ndarray) -> Fit:
        return maximize(self._model, np.column_stack([self._fit.design, score]), np.append(self._fit.beta, 0))

    def _covariate_effect(self, name: str, scale: float) -> Effect:
        effect = self._blank(name)
        if name not in self._columns:
            return replace(effect, note="not in the model: constant, or determined by the rest")
        position = self._model.intercepts.shape[1] + list(self._columns).index(name)
        try:
            found = self._with_ratio(effect, self._fit, position, scale)
            return found if found.note else replace(found, p=profile_p(self._model, self._fit, position))
        except NoConvergence:
            return replace(effect, note="no convergence")

    def _blank(self, name: str) -> Effect:
        return Effect(name, len(self.sample.event), int(self.sample.event.sum()))

    def _novel_part(self, column: np.ndarray) -> np.ndarray:
        centered = column - (np.bincount(self._stratum, column) / np.bincount(self._stratum))[self._stratum]
        return centered - self._basis @ (centered @ self._basis)

    def _with_ratio(self, effect: Effect, fit: Fit, position: int, scale: float) -> Effect:
        if fit.infinite[position]:
            return replace(effect, note="it separates the outcome, so its ratio is 0 or infinite")
        beta, error = fit.beta[position] / scale, np.sqrt(fit.covariance[position, position]) / scale
        limits = np.divide(profile_interval(self._model, fit, position), scale)
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([beta, *limits])
        effect = replace(effect, ratio=ratio, ci_low=low, ci_high=high, p_wald=2 * stats.norm.sf(abs(beta) / error))
        if isinstance(self._model, Cox):
            return replace(effect, proportional_hazards_p=self._model.proportional_hazards_p(fit)[position])
        return effect

    def _with_concordance(self, effect: Effect, fit: Fit) -> Effect:
        apparent = self._pairs.apparent(fit)
        if not self._columns:
            return replace(effect, c_index=apparent)
        return replace(
            effect,
            c_index=apparent,
            c_index_clinical=self._concordance,
            c_index_gain_apparent=apparent - self._concordance,
            c_index_corrected=self._pairs.corrected(fit, self._model),
        )
