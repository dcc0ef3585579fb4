"""What the cohort table and the settings already show to be impossible. `check` and `run` share this."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients, read_measurements
from vbiopsy.apps.study.report.cohort import with_derived
from vbiopsy.core.errors import InputError
from vbiopsy.encoder.folds import assign_folds
from vbiopsy.encoder.patients import Patients
from vbiopsy.report.manuscript.characteristics import TUMOR_VOLUME, read_described
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.runs.config import Config


def study_checks(
    cohort: pd.DataFrame, paired: pd.Series | None, config: Config, pack: Path, scores: Sequence[str]
) -> list[Callable[[], object]]:
    """Each raises what it finds. `paired` holds the paired patients' persons, and is None where no model is fitted."""
    from vbiopsy.apps.outcomes.analysis import check_outcomes, check_unlearned  # `crossval` need not load it

    checks: list[Callable[[], object]] = [partial(read_measurements, cohort, config.validation, scores)]
    if paired is not None:
        checks.append(partial(_check_design, cohort, paired, config))
    checks.append(partial(check_outcomes, cohort, config.survival))
    checks.append(partial(check_unlearned, cohort, config.survival, pack, scores))
    derived = pd.DataFrame({TUMOR_VOLUME: np.nan, "scanner": None}, cohort.index)
    checks.append(partial(checked_wording, with_derived(cohort, derived), scores, config))
    return checks


def checked_wording(facts: pd.DataFrame, scores: Sequence[str], config: Config) -> Wording:
    wording = Wording.of(config.manuscript, facts, scores)
    read_described(facts, wording, config.survival)
    return wording


def check_fitting(paired: Patients, config: Config, with_pack: bool) -> None:
    assign_folds(paired, config.validation, config.seed)
    if config.encoder.combat and not any(paired.sites):
        raise InputError("encoder.combat needs each patient's site; add a `site` column to the cohort table")
    if with_pack and config.encoder.target_scaling in ("rank", "standard"):
        raise InputError("a pack's generator needs the features as they are; set encoder.target_scaling to auto")


def _check_design(cohort: pd.DataFrame, paired: pd.Series, config: Config) -> None:
    inputs = StudyInputs(pd.DataFrame(index=paired.index), cohort=cohort, persons=[paired])
    no_sizes = config.validation.model_copy(update={"size_column": None})  # it may name a radiomic feature
    check_fitting(build_patients(inputs, no_sizes, [], inputs.histology), config, with_pack=True)
