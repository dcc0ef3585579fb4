"""Survival analysis: agreement with statsmodels, false discoveries, refusal of too few events, and speed.

python benchmarks/outcomes.py --data ../shared/data
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from scipy.stats import false_discovery_control
from statsmodels.duration.hazard_regression import PHReg

import vbiopsy
from vbiopsy.stats.outcomes.association import associate
from vbiopsy.stats.outcomes.sample import Kind, Sample


def sample_of(outcomes, covariates):
    together = np.zeros(len(outcomes), int)
    return Sample(Kind.SURVIVAL, outcomes.time.values, outcomes.event.values == 1, covariates, together, together)


def read_duke(folder):
    clinical = pd.read_csv(folder / "clinical.csv", index_col="Patient ID").apply(pd.to_numeric, errors="coerce")
    event, recurred = clinical["Recurrence event(s)"], clinical.filter(regex="^Days to (local|distant)").min(axis=1)
    days = recurred.where(event == 1, clinical.filter(regex="^Days to last").max(axis=1))
    outcomes = pd.DataFrame({"time": days, "event": event, "age": clinical["Date of Birth (Days)"] / -365.25}).dropna()
    return outcomes, pd.read_csv(folder / "imaging_features.csv.gz", index_col=0).loc[outcomes.index]


def against_statsmodels(outcomes, features):
    found = associate(features, sample_of(outcomes, outcomes[["age"]])).tested
    errors = []
    for effect in found.itertuples():
        score = features[effect.name].dropna()
        rows = outcomes.loc[score.index]
        design = np.column_stack([(score - score.mean()) / score.std(), rows.age - rows.age.mean()])
        fit = PHReg(rows.time, design, rows.event, ties="efron").fit(method="bfgs", gtol=1e-7, maxiter=500)
        errors.append(abs(effect.ratio / np.exp(fit.params[0]) - 1))
    print(
        f"Duke, {len(outcomes)} patients, {outcomes.event.sum():.0f} recurrences: {len(found)} of {features.shape[1]} "
        f"features have a hazard ratio, at most {np.max(errors):.1e} from statsmodels'"
    )


def false_discoveries(outcomes, features, shuffles):
    rng, sample, any_found = np.random.default_rng(0), sample_of(outcomes, outcomes[[]]), []
    for _ in range(shuffles):
        order = rng.permutation(len(outcomes))
        found = associate(features, replace(sample, time=sample.time[order], event=sample.event[order])).tested
        any_found.append((found.q.min() <= 0.05, false_discovery_control(found.p_wald).min() <= 0.05))
    print("Duke, shuffled {} times: any discovery in {}; by Wald's p, in {}".format(shuffles, *np.sum(any_found, 0)))


def single_death(folder):
    with tempfile.TemporaryDirectory() as out:
        scores, clinical = folder / "mri_radiomics.csv", folder / "survival_tcga_cdr.csv"
        print("Paired TCGA:", vbiopsy.survival(scores, clinical=clinical, time="OS.time", event="OS", out=out).headline)


def speed(patients=1000, scores=777, compared=10):
    rng = np.random.default_rng(0)
    outcomes = pd.DataFrame({"time": rng.exponential(900, patients).round(), "event": rng.random(patients) < 0.4})
    covariates, values = (pd.DataFrame(rng.normal(size=(patients, width))).add_prefix("x") for width in (5, scores))
    start = time.process_time()
    associate(values, sample_of(outcomes, covariates))
    ours = time.process_time() - start
    for name in values.columns[:compared]:
        CoxPHFitter().fit(outcomes.join(covariates).assign(score=values[name]), "time", "event")
    theirs = (time.process_time() - start - ours) * scores / compared
    print(
        f"Simulated, {scores} scores, {patients} patients, 5 covariates: {ours:.1f} s of CPU with all checks, "
        f"{theirs / ours:.0f} times faster than lifelines' fits alone (timed on {compared} scores)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--shuffles", type=int, default=50)
    options = parser.parse_args()
    duke = read_duke(options.data / "duke-features-clinical")
    speed()
    single_death(options.data / "paired-tcga-brca")
    against_statsmodels(*duke)
    false_discoveries(*duke, options.shuffles)
