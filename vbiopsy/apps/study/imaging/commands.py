"""`vbiopsy segment` and `vbiopsy radiomics`: the MRI half of a run, by itself."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.imaging.stage import analyze_images
from vbiopsy.apps.study.options import RadiomicsOptions, SegmentOptions
from vbiopsy.core.files import file_stems
from vbiopsy.core.tables import read_features
from vbiopsy.inputs.cohort import Cohort, read_cohort, refused_rows
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.config import Config
from vbiopsy.runs.latest import record_latest
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.resume import code_digest, keys_of, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, status_table


@dataclass(frozen=True, eq=False)
class ImagingResult(Result):
    statuses: tuple[Status, ...]

    @property
    def masks(self) -> dict[str, Path]:
        """Also those that need review or were rejected, as `statuses` tells."""
        stems = file_stems(status.patient for status in self.statuses)
        done = [status.patient for status in self.statuses if status.status != "failed"]
        return {patient: self.folder / "masks" / f"{stems[patient]}.nii.gz" for patient in done}


@dataclass(frozen=True, eq=False)
class RadiomicsResult(ImagingResult):
    @property
    def radiomics(self) -> pd.DataFrame:
        return read_features(self.folder / "radiomics.csv").values


@command
def segment(options: SegmentOptions) -> ImagingResult:
    cohort = read_cohort(options.cohort)
    with ImagingFolder(options) as folder:
        return ImagingResult(folder.path, *_analyze(cohort, folder, options.config, radiomics=False))


@command
def extract_radiomics(options: RadiomicsOptions) -> RadiomicsResult:
    cohort = read_cohort(options.cohort)
    with ImagingFolder(options, "radiomics.csv", replaces=["segment"]) as folder:
        return RadiomicsResult(folder.path, *_analyze(cohort, folder, options.config, radiomics=True))


def _analyze(
    cohort: Cohort, folder: ImagingFolder, config: Config, *, radiomics: bool
) -> tuple[str, tuple[str, ...], tuple[Status, ...]]:
    """The headline, the failures and the statuses."""
    imaging = analyze_images(cohort, folder, config, radiomics=radiomics)
    record_latest(folder, cohort.notices, imaging.preview_files, {})
    depends_on = [
        keys_of(imaging.masks),
        keys_of(imaging.radiomics),
        imaging.failed,
        imaging.standings,
        imaging.strangers,
        imaging.exported,
        refused_rows(cohort),
        cohort.names,
        cohort.notices,
        config,
        folder.recorded_options(),
        code_digest("apps/study", "core", "histology", "inputs", "mri", "report", "runs"),
    ]
    report = partial(_report, cohort, imaging, folder, "Radiomics" if radiomics else "Masks")
    headline, statuses = reuse_or_make(folder, folder.command, depends_on, report, tuple[str, tuple[Status, ...]])
    headline = "\n".join([headline, *imaging.warnings(folder.path)])
    return headline, tuple(str(status) for status in statuses if status.is_open), statuses


def _report(cohort: Cohort, imaging: Imaging, folder: Results, title: str) -> tuple[str, tuple[Status, ...]]:
    previews = imaging.previews()
    notes = {patient: [*imaging.remarks(patient), *preview.notes] for patient, preview in previews.items()}
    statuses = cohort_statuses(cohort.names, refused_rows(cohort) | imaging.left_out, notes)
    headline = f"{title} for {sum(status.status == 'ok' for status in statuses)} of {len(statuses)} patients."
    headline = imaging.exported.added_to(headline)
    sections = [Section("Summary", [Text(headline)]), *left_out_section(status_table(statuses))]
    sections += imaging.masks_sections(previews)
    folder.finish(title, sections, [*cohort.notices, *imaging.warnings()], statuses)
    return headline, statuses
