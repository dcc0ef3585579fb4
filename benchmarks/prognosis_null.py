"""The prognostic model on simulated cohorts: how often noise seems to add something, and whether a signal is found.

python benchmarks/prognosis_null.py [--cohorts 100] [--case NAME ...]
"""

import argparse
import time

import numpy as np
import pandas as pd

from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.horizon import default_horizon
from vbiopsy.stats.prognosis.metrics import MAIN_METRIC, Judge, estimate_of
from vbiopsy.stats.prognosis.model import CLINICAL, COMBINED
from vbiopsy.stats.prognosis.patients import Outcomes, Patients
from vbiopsy.stats.prognosis.validation import Validator, predict
from vbiopsy.stats.settings import PrognosisSettings

CASES = {
    "numeric": {"kind": Kind.SURVIVAL, "categorical": False},
    "categorical": {"kind": Kind.SURVIVAL, "categorical": True},
    "binary": {"kind": Kind.BINARY, "categorical": True},
    "planted": {"kind": Kind.SURVIVAL, "categorical": False, "effect": 0.5, "patients": 300},
}
NEW_PATIENTS = 2000


def simulate(seed, kind, categorical, effect=0.0, patients=200, columns=500):
    """The first three scores each have `effect`. Of the categories, most have the same risk, which is the hard case."""
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame(rng.normal(size=(patients, columns))).add_prefix("score_")
    if categorical:
        stage = rng.choice(["I", "II", "III"], patients)
        covariates = pd.DataFrame({"stage": stage, "side": rng.choice(["left", "right"], patients)})
        log_risk = 0.5 * (stage == "III")
    else:
        covariates = pd.DataFrame(rng.normal(size=(patients, 2)), columns=["age", "size"])
        log_risk = covariates.to_numpy() @ [0.5, 0.3]
    log_risk = log_risk + effect * scores.iloc[:, :3].sum(axis=1).to_numpy()
    if kind is Kind.BINARY:
        outcomes = Outcomes(kind, np.zeros(patients), log_risk + rng.logistic(size=patients) > 0.7)
    else:
        until_event = rng.exponential(60 * np.exp(-log_risk))
        until_lost = rng.uniform(5, 70, patients)
        outcomes = Outcomes(kind, np.minimum(until_event, until_lost), until_event <= until_lost)
    return Patients(outcomes, scores, covariates)


def one_cohort(seed, case):
    patients = simulate(seed, **case)
    kind = case["kind"]
    horizon = default_horizon(patients.outcomes)
    validator = Validator(PrognosisSettings(), horizon, groups=2, seed=seed, names=(CLINICAL, COMBINED))
    performance = Judge(validator.in_folds(patients), kind, horizon).performance()
    new = simulate([seed, 1], **case | {"patients": NEW_PATIENTS})
    truth = Judge(predict(validator.fit(patients), new, horizon), kind, horizon).harrell(COMBINED).value
    combined = estimate_of(performance, COMBINED, MAIN_METRIC[kind])
    gain = estimate_of(performance, COMBINED, f"{MAIN_METRIC[kind]}_gain")
    return {
        "events": patients.outcomes.event.sum(),
        "gain": gain.value,
        "above_zero": gain.low > 0,
        "error": combined.value - truth,
        "covered": combined.low <= truth <= combined.high,
        "slope": estimate_of(performance, COMBINED, "calibration_slope").value,
        "observed_to_expected": estimate_of(performance, COMBINED, "observed_to_expected").value,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for name in options.case:
        start = time.process_time()
        found = pd.DataFrame(one_cohort(seed, CASES[name]) for seed in range(options.cohorts))
        seconds = (time.process_time() - start) / len(found)
        print(
            f"{name}: {len(found)} cohorts with {found.events.mean():.0f} mean events, {seconds:.1f} s of CPU each",
            f"The gain's interval is above zero in {found.above_zero.sum()}; mean gain {found.gain.mean():+.3f}.",
            f"The combined model's interval holds its value in {NEW_PATIENTS} new patients in {found.covered.sum()}; "
            f"mean error {found.error.mean():+.3f}.",
            f"Median calibration slope {found.slope.median():.2f}, "
            f"and observed to expected {found.observed_to_expected.median():.2f}.",
            sep="\n  ",
            flush=True,
        )
