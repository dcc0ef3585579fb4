"""The statistics of a validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from vbiopsy.core.frames import Frame
from vbiopsy.encoder.baselines import site_terms, size_terms
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.scaling import fill_missing, varying_columns
from vbiopsy.encoder.settings import Scaling
from vbiopsy.encoder.validation import Validation
from vbiopsy.stats import bootstrap
from vbiopsy.stats.agreement import Design, agreement, mean_correlation, overall_p
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.folds import first_rows, group_means

PREDICTORS = (
    "constant", "median", "size", "site", "ridge", "encoder_without_generator", "encoder", "constant_tile", "tile",
)  # fmt: skip
MIN_EVALUATED_PATIENTS = 5


@dataclass(frozen=True)
class Adjusted:
    """Agreement that is left once the confounders are accounted for."""

    confounders: tuple[str, ...]
    agreement: Frame
    overall_p: float

    @property
    def n_significant(self) -> int:
        return int(self.agreement["significant"].sum())


@dataclass(frozen=True)
class Evaluation:
    n_patients: int
    """Persons, however many rows each has."""
    cross_validated: bool
    scaling: Scaling
    l1: Mapping[str, Estimate]
    """By predictor."""
    l1_ratio: Mapping[str, Estimate]
    """Over the constant's."""
    distances: Mapping[str, Estimate]
    overall_p: float
    agreements: Mapping[str, Frame]
    """By route; `virtual` is the study's result."""
    mean_r: Mapping[str, Estimate]
    adjusted: Adjusted | None
    """Where sizes or several sites are known."""
    coverage: float
    """The share of real scores inside their intervals."""
    real_scores: Frame
    typical_patient: str
    """The one with the median error."""

    @property
    def agreement(self) -> pd.DataFrame:
        return self.agreements["virtual"]

    @property
    def n_significant(self) -> int:
        return int(self.agreement["significant"].sum())

    @property
    def failed_scores(self) -> frozenset[str]:
        return frozenset(self.agreement["target"][~self.agreement["significant"]])


def evaluate(validation: Validation, score_names: Sequence[str], fdr: float, seed: int) -> Evaluation:
    """Every test and interval is over persons, each with the mean of its rows."""
    patients, repeats = validation.patients, validation.repeats
    by_person, first = partial(group_means, groups=patients.persons), first_rows(patients.persons)
    confounders = _confounders(patients)
    errors = {
        name: by_person(
            np.mean([np.nanmean(np.abs(one.features[name] - one.truth), axis=1) for one in repeats], axis=0)
        )
        for name in PREDICTORS
        if name in repeats[0].features and (name in confounders or name not in ("size", "site"))
    }
    design = Design(validation.folds[:, first], validation.cross_validated)
    real = pd.DataFrame(by_person(validation.real_scores), columns=list(score_names))
    scores = {route: np.array([by_person(one.scores[route]) for one in repeats]) for route in repeats[0].scores}
    features = np.array([by_person(one.features["encoder"]) for one in repeats])
    truth = np.array([by_person(one.truth) for one in repeats])

    adjusted = None
    if confounders:
        strict = replace(design, covariates=by_person(np.hstack(list(confounders.values()))))
        table = agreement(scores["virtual"], real, strict, fdr)
        adjusted = Adjusted(tuple(confounders), table, overall_p(features, truth, strict))
    counted = np.isfinite(validation.real_scores) & varying_columns(validation.real_scores)
    covered = [by_person(np.where(counted, one.covered, np.nan)) for one in repeats]
    return Evaluation(
        n_patients=len(first),
        cross_validated=validation.cross_validated,
        scaling=validation.scaling,
        l1={name: bootstrap.mean(values, seed) for name, values in errors.items()},
        l1_ratio={name: bootstrap.ratio_of_means(values, errors["constant"], seed) for name, values in errors.items()},
        distances=_distances(patients.take(first), truth[0], seed),
        overall_p=overall_p(features, truth, design),
        agreements={route: agreement(values, real, design, fdr) for route, values in scores.items()},
        mean_r={route: mean_correlation(values, real.to_numpy(), design, seed) for route, values in scores.items()},
        adjusted=adjusted,
        coverage=float(np.nanmean(covered)) if counted.any() else np.nan,
        real_scores=pd.DataFrame(validation.real_scores, pd.Index(patients.names, name="patient"), list(score_names)),
        typical_patient=str(patients.names[first][np.argsort(errors["encoder"], kind="stable")[len(first) // 2]]),
    )


def _confounders(patients: Patients) -> dict[str, np.ndarray]:
    terms = {}
    if varying_columns(patients.sizes[:, None])[0]:
        terms["size"] = size_terms(patients.sizes, patients.sizes)
    if len(np.unique(patients.sites)) > 1:
        terms["site"] = site_terms(patients.sites, patients.sites)
    return terms


def _distances(patients: Patients, truth: np.ndarray, seed: int) -> dict[str, Estimate]:
    """Mean L1 between two patients' mean vectors, and between two tiles of one patient."""
    width = truth.shape[1]
    between = squareform(pdist(fill_missing(truth), "cityblock")) / width
    distances = {"between_patients": bootstrap.mean_over_pairs(between, seed)}
    if within := [pdist(tiles, "cityblock").mean() / width for tiles in patients.tiles if len(tiles) > 1]:
        distances["within_patient"] = bootstrap.mean(np.array(within), seed)
    return distances
