"""`vbiopsy check`: what would fail, and why, from headers alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from vbiopsy.apps.study.options import CheckOptions
from vbiopsy.apps.study.run.plan import with_extraction
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.encoder.folds import MIN_PATIENTS
from vbiopsy.encoder.manifest import ModelManifest, find_model_pack, read_model_manifest
from vbiopsy.histology.source import is_auto
from vbiopsy.inputs.cohort import Cohort, Patient, read_cohort
from vbiopsy.mri.check import check_study
from vbiopsy.mri.segment.folders import find_segmenter
from vbiopsy.packs.manifest import find_pack, read_manifest, read_scores
from vbiopsy.packs.scores import names_for_tissue
from vbiopsy.packs.tumor import find_tumor_score
from vbiopsy.radiomics.extraction import load_engine
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import settle_pack

CHECK_FILE = "check.csv"
NO_HISTOLOGY = (
    f"No usable row has histology, so `run` needs --model: fitting one takes at least {MIN_PATIENTS} paired patients. "
    "`segment` and `radiomics` need none."
)
WHOLE_COHORT = "(cohort)"
"""In place of a patient, for a finding about the table or the settings."""


@dataclass(frozen=True)
class Finding:
    patient: str
    level: Literal["problem", "warning", "note"]
    """A problem would fail the patient, or stop the run. A note says what was found and chosen."""
    stage: Literal["table", "mri", "histology", "check"]
    message: str


@dataclass(frozen=True)
class CheckResult:
    findings: tuple[Finding, ...]
    n_patients: int
    n_to_segment: int
    n_paired: int
    pack: str
    """The pack whose feature space the histology was checked against."""
    advice: str = ""

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(astuple, self.findings), columns=["patient", "level", "stage", "message"])

    @property
    def failures(self) -> list[str]:
        return [
            each.message if each.patient == WHOLE_COHORT else f"patient {each.patient}: {each.message}"
            for each in self.findings
            if each.level == "problem"
        ]

    @property
    def headline(self) -> str:
        failing = {finding.patient for finding in self.findings if finding.level == "problem"}
        levels = {finding.level for finding in self.findings if finding.patient == WHOLE_COHORT}
        caveat = " Some of the table was skipped." if levels else ""
        if "problem" in levels:
            caveat = " But `run` would refuse the cohort as a whole."
        have = "has" if self.n_paired == 1 else "have"
        return (
            f"{self.n_patients - len(failing - {WHOLE_COHORT})} of {self.n_patients} patients pass on their headers. "
            f"Of those, {self.n_paired} {have} histology and {self.n_to_segment} would be segmented.{caveat}"
        )


@dataclass(frozen=True)
class _Job:
    patient: Patient
    config: Config
    space: FeatureSpace


@command
def check(options: CheckOptions) -> CheckResult:
    table = read_cohort(options.cohort)
    if options.model is None:
        saved = None
        settings = settle_pack(options.config, None)
        pack_folder = find_pack(settings.pack)
    else:
        saved = read_model_manifest(options.model)
        settings = with_extraction(options.config, dict(saved.extraction))
        pack_folder = find_model_pack(options.model, settings.pack)
    manifest = read_manifest(pack_folder)
    found = {p.name: [Finding(p.name, "problem", "table", p.problem)] if p.problem else [] for p in table.patients}
    jobs = [_Job(patient, settings, manifest.space) for patient in table.usable]
    for job, outcome in run_each(_check_patient, jobs, settings, "Checking"):
        patient = job.patient.name
        found[patient] += (
            [Finding(patient, "problem", "check", outcome.message)] if isinstance(outcome, Failure) else outcome
        )
    for finding in _shared_files(table):
        found[finding.patient].append(finding)
    passing = [p for p in table.usable if all(finding.level != "problem" for finding in found[p.name])]
    fits_model = saved is None and any(patient.histology for patient in passing)
    paired = table.persons.loc[[patient.name for patient in passing if patient.histology]] if fits_model else None
    scores = saved.score_names if saved else names_for_tissue(read_scores(pack_folder), settings.tissue)
    of_cohort = _check_cohort(table, paired, settings, pack_folder, scores)
    of_cohort += _check_tools(table, settings, pack_folder, saved)
    result = CheckResult(
        findings=(*(finding for findings in found.values() for finding in findings), *of_cohort),
        n_patients=len(table.patients),
        n_to_segment=sum(patient.study.mask is None for patient in passing),
        n_paired=sum(patient.histology is not None for patient in passing),
        pack=manifest.name,
        advice="" if saved or fits_model else NO_HISTOLOGY,
    )
    if options.out is not None:
        # With no config.yaml of its own, so that check.csv can lie in the folder of the run.
        with ResultsFolder(options.out, options.COMMAND, report=CHECK_FILE) as folder:
            folder.write_table(CHECK_FILE, result.table)
    return result


def _check_patient(job: _Job) -> list[Finding]:
    name = job.patient.name
    source = job.patient.study
    study = check_study(source, job.config.mri)
    findings = [Finding(name, "problem", "mri", problem) for problem in study.problems]
    if job.config.segmentation.segmenter == "ftv" and not (source.mask or source.box):
        findings.append(Finding(name, "problem", "mri", "the segmenter `ftv` needs a `box`; give one, or a `mask`"))
    findings += [Finding(name, "note", "mri", "; ".join(study.notes))] if study.notes else []
    if job.patient.histology:
        from vbiopsy.histology.check import check_histology

        try:
            notes = check_histology(job.patient.histology, job.space, job.config.histology)
            findings.append(Finding(name, "note", "histology", "; ".join(notes)))
        except InputError as error:
            findings.append(Finding(name, "problem", "histology", str(error)))
    return findings


def _check_cohort(
    cohort: Cohort, paired: pd.Series | None, config: Config, pack: Path, scores: Sequence[str]
) -> list[Finding]:
    from vbiopsy.apps.study.analysis.checks import study_checks

    findings = [Finding(WHOLE_COHORT, "warning", "table", note) for note in cohort.skipped]
    return findings + _problems(study_checks(cohort.table, paired, config, pack, scores), "table")


def _check_tools(cohort: Cohort, config: Config, pack: Path, model: ModelManifest | None) -> list[Finding]:
    """What the settings name must be there, and fit the model. No network is loaded."""
    checks: list[Callable[[], object]] = []
    if any(patient.study.mask is None for patient in cohort.usable):
        checks.append(partial(find_segmenter, config.segmentation.segmenter))
    if config.radiomics.engine != "native":
        checks.append(partial(load_engine, config.radiomics.engine))
    if config.histology.extractor_weights:
        checks.append(partial(_require_weights, config.histology.extractor_weights))
    if any(patient.histology and is_auto(patient.histology.roi) for patient in cohort.usable):
        checks.append(partial(find_tumor_score, pack, config.histology))
    if model:
        checks.append(partial(model.require_tissue, config.tissue, names_for_tissue(read_scores(pack), config.tissue)))
    return _problems(checks, "check")


def _require_weights(path: Path) -> None:
    if not path.expanduser().exists():
        raise InputError(f"the extractor's weights {path} do not exist; correct histology.extractor_weights")


def _problems(checks: Sequence[Callable[[], object]], stage: Literal["table", "check"]) -> list[Finding]:
    findings = []
    for one_check in checks:
        try:
            one_check()
        except InputError as error:
            findings.append(Finding(WHOLE_COHORT, "problem", stage, str(error)))
    return findings


def _shared_files(cohort: Cohort) -> list[Finding]:
    """A file in two rows is often a slip of copying, unless the table says that they are one person."""
    users: dict[Path, dict[str, None]] = defaultdict(dict)
    for patient in cohort.usable:
        for path in patient.own_files:
            users[path][patient.name] = None
    stated = cohort.stated_persons
    findings = {}
    for path, (first, *others) in users.items():
        if stated[[first, *others]].nunique() > 1 and first not in findings:
            message = f"{path.name} is also given for {some_of(others)}, so they count as one person"
            findings[first] = Finding(first, "warning", "table", message)
    return list(findings.values())
