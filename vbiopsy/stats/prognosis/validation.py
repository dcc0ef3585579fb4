"""Predicting patients by models that have not seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from vbiopsy.core.progress import track
from vbiopsy.stats.folds import random_folds
from vbiopsy.stats.prognosis.model import COMBINED, MODELS, Models, fit_models
from vbiopsy.stats.prognosis.patients import Patients
from vbiopsy.stats.settings import PrognosisSettings


@dataclass(frozen=True)
class Validator:
    """Its tables are those of `predict`, with `repeat` and `fold` counted from 1."""

    settings: PrognosisSettings
    horizon: float
    groups: int
    seed: int
    names: Sequence[str] = MODELS

    def fit(self, patients: Patients, repeat: int = 0, fold: int = 0) -> Models:
        # Each model has its own random numbers, so that no other fold's patients can move them.
        rng = np.random.default_rng([self.seed, repeat, fold])
        return fit_models(patients, self.settings.inner_folds, self.groups, rng, self.names)

    def in_folds(self, patients: Patients) -> pd.DataFrame:
        """The folds are dealt without a look at the outcomes."""
        rng = np.random.default_rng(self.seed)
        count = self.settings.outer_folds
        tests = []
        for repeat in range(1, self.settings.repeats + 1):
            folds = random_folds(np.arange(len(patients)), count, rng) + 1
            tests += [(repeat, fold, folds == fold) for fold in range(1, count + 1)]
        return self._held_out(patients, tests, "Prognostic models")

    def by_site(self, patients: Patients, sites: np.ndarray, tested: Sequence[str]) -> pd.DataFrame:
        """Fold 1 is the first of `tested`."""
        tests = [(0, fold, sites == site) for fold, site in enumerate(tested, 1)]
        return self._held_out(patients, tests, "Sites held out").assign(repeat=1)

    def _held_out(self, patients: Patients, tests: list[tuple[int, int, np.ndarray]], label: str) -> pd.DataFrame:
        parts = []
        with threadpool_limits(1):  # the matrices are small, and threads would wait for one another
            for repeat, fold, held in track(tests, label, total=len(tests)):
                models = self.fit(patients.take(~held), repeat, fold)
                parts.append(predict(models, patients.take(held), self.horizon, repeat, fold))
        return pd.concat(parts).sort_values(["repeat", "patient"], ignore_index=True)


def predict(models: Models, patients: Patients, horizon: float, repeat: int = 1, fold: int = 1) -> pd.DataFrame:
    """`patient, repeat, fold, time, event`; each model's risk and `<model>_predictor`; the combined `risk_group`."""
    outcomes = patients.outcomes
    predictors = models.predictors(patients.scores, patients.covariates, patients.sources)
    return pd.DataFrame(
        {"patient": patients.scores.index, "repeat": repeat, "fold": fold}
        | {"time": outcomes.time, "event": outcomes.event.astype(int)}
        | {name: models.risk(name, values, horizon) for name, values in predictors.items()}
        | {f"{name}_predictor": values for name, values in predictors.items()}
        | {"risk_group": models.group(COMBINED, predictors[COMBINED])}
    )
