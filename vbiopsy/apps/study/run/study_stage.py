"""The study as a resumable stage of `run`. An unchanged study is not repeated, and torch is then not even loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from vbiopsy.apps.study.analysis.exchange import SCANNER_COLUMNS, PatientTiles, StudyInputs, StudyResult
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.run.histology_stage import Targets
from vbiopsy.apps.study.run.plan import STUDY_CODE, Plan
from vbiopsy.core.tables import column_key
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import code_digest, fingerprint, keys_of, reuse_or_make


@dataclass(frozen=True)
class StudyRecord:
    """What the report needs of a study, beside the tables that it wrote."""

    key: str = ""
    headline: str = "No patient got as far as a virtual biopsy."
    folds: dict[str, str] = field(default_factory=dict)
    out_of_range: dict[str, str] = field(default_factory=dict)
    seen_in_training: frozenset[str] = frozenset()
    tiles: dict[str, PatientTiles] = field(default_factory=dict)
    """Paths are relative to the results folder."""
    account: str = ""
    """As JSON, since reading it loads torch."""


def study_stage(cohort: Cohort, imaging: Imaging, targets: Targets, folder: ResultsFolder, plan: Plan) -> StudyRecord:
    patients = [name for name in imaging.radiomics if name not in targets.failed]
    paired = [name for name in patients if name in targets.entries]
    if plan.model and not patients:
        return StudyRecord()
    config = plan.config
    table = _columns_in_use(cohort.table, plan)
    persons = cohort.persons.loc[patients]
    key = fingerprint(
        keys_of({name: imaging.radiomics[name] for name in patients}),
        targets.keys(paired),
        (table.to_csv(), persons.to_csv(), cohort.n_simulated),
        (config.seed, config.device, config.tissue, config.encoder, config.validation, plan.extrapolate),
        code_digest(*STUDY_CODE),
        plan.networks_key,
    )

    def study() -> StudyRecord:
        from vbiopsy.apps.study.analysis.study import run_study

        inputs = StudyInputs(
            radiomics=imaging.tables(patients)[0] if patients else pd.DataFrame(),
            histology=targets.means(paired),
            cohort=table,
            perturbed=imaging.tables(paired, perturbed=True) if plan.perturbs and paired else (),
            tile_samples=targets.samples(paired),
            extraction=plan.extraction,
            simulated=cohort.n_simulated > 0,
            persons=[persons],
            scanners=_scanners(cohort, patients),
        )
        result = run_study(inputs, folder, config, plan.load_pack(), plan.load_model(), plan.extrapolate)
        return _record(key, result, folder.path)

    return reuse_or_make(folder, "study", [key], study, StudyRecord)


def _scanners(cohort: Cohort, patients: Sequence[str]) -> dict[str, str]:
    from vbiopsy.mri.dicom.scanner import scanner_of

    sources = {patient.name: patient.study for patient in cohort.usable}
    return {name: scanner_of(sources[name].dce or sources[name].phases[0]) for name in patients}


def _columns_in_use(table: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """Only what the validation settings name, so that new follow-up or covariates do not repeat hours of training."""
    settings = plan.config.validation
    named = ["site", *SCANNER_COLUMNS, settings.site_column, settings.size_column, settings.stratify]
    named += [part for entry in settings.measured for part in (entry, *entry.split("=", 1))]
    keys = {column_key(name) for name in named if name}
    return table[[name for name in table.columns if column_key(name) in keys]]


def _record(key: str, result: StudyResult, root: Path) -> StudyRecord:
    return StudyRecord(
        key=key,
        headline=result.headline,
        folds=result.folds.astype(str).to_dict(),
        out_of_range=dict(result.out_of_range),
        seen_in_training=result.seen_in_training,
        tiles={name: tiles.moved(lambda path: path.relative_to(root)) for name, tiles in result.tiles.items()},
        account=result.account.to_json(),
    )
