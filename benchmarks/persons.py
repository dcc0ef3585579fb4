"""How often `crossval` finds something in simulated noise when every person is present twice.

python benchmarks/persons.py [--cohorts 100]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.evaluation import evaluate
from vbiopsy.encoder.settings import EncoderSettings, ValidationSettings
from vbiopsy.encoder.validation import cross_validate

PERSONS, FEATURES, SCORES = 40, 100, 10
# How far a person's second row is from the first, in radiomics and in histology.
SHARING = {"a slide": (0.5, 0.0), "an MRI": (0.0, 0.5), "only `person`": (0.5, 0.5)}


def noise_twice(shifts: tuple[float, float], seed: int) -> StudyInputs:
    rng = np.random.default_rng(seed)
    persons = [f"P{number}" for number in range(PERSONS)]
    names = [f"{person}_{visit}" for visit in "ab" for person in persons]
    tables = []
    for width, shift in zip((FEATURES, SCORES), shifts, strict=True):
        once = rng.normal(size=(PERSONS, width))
        tables.append(
            pd.DataFrame(np.vstack([once, once + shift * rng.normal(size=once.shape)]), names).add_prefix("c")
        )
    cohort = pd.DataFrame({"person": persons * 2} if all(shifts) else {}, names)
    return StudyInputs(*tables, cohort)


def has_discovery(inputs: StudyInputs, seed: int) -> bool:
    design = ValidationSettings()
    patients = build_patients(inputs, design, list(inputs.radiomics), inputs.histology)
    validation = cross_validate(patients, EncoderSettings(), design, Drawing(), seed)
    return evaluate(validation, list(inputs.histology), design.fdr, seed).n_significant > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    cohorts = parser.parse_args().cohorts
    for shared, shifts in SHARING.items():
        found = sum(has_discovery(noise_twice(shifts, seed), seed) for seed in range(cohorts))
        print(f"sharing {shared}: {found} of {cohorts} cohorts yield a discovery")
    # The control shows that these cohorts can tell: with nothing to link a person's rows, they leak.
    controls = max(cohorts // 10, 1)
    found = 0
    for seed in range(controls):
        inputs = noise_twice(SHARING["only `person`"], seed)
        found += has_discovery(replace(inputs, cohort=inputs.cohort.drop(columns="person")), seed)
    print(f"control, with no column `person`: {found} of {controls} cohorts yield a discovery")


if __name__ == "__main__":
    main()
