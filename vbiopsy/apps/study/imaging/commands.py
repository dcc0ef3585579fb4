"""`vbiopsy segment` and `vbiopsy radiomics`: the MRI half of a run, by itself."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.study.imaging.stage import Imaging, analyze_images
from vbiopsy.core.files import file_stems
from vbiopsy.core.tables import read_features
from vbiopsy.inputs.cohort import Cohort, read_cohort, refused_rows
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.latest import record_latest
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.resume import code_digest, keys_of, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, status_table, write_status


@dataclass(frozen=True)
class ImagingResult:
    folder: Path
    headline: str
    statuses: tuple[Status, ...]

    @property
    def failures(self) -> list[str]:
        return [str(status) for status in self.statuses if status.status == "failed"]

    @property
    def masks(self) -> dict[str, Path]:
        stems = file_stems(status.patient for status in self.statuses)
        done = [status.patient for status in self.statuses if status.status == "ok"]
        return {patient: self.folder / "masks" / f"{stems[patient]}.nii.gz" for patient in done}


@dataclass(frozen=True)
class RadiomicsResult(ImagingResult):
    @property
    def radiomics(self) -> pd.DataFrame:
        return read_features(self.folder / "radiomics.csv").values


@command
def segment(
    cohort: str | Path,
    *,
    out: str | Path,
    segmenter: str | Path | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    workers: int | None = None,
) -> ImagingResult:
    """Write a tumor mask for each patient. A mask that the cohort table gives is aligned and kept."""
    settings = resolve_config(config, device=device, workers=workers, segmentation={"segmenter": segmenter})
    patients = read_cohort(cohort)
    with ResultsFolder(out, "segment") as folder:
        return ImagingResult(folder.path, *_analyze(patients, folder, settings, radiomics=False))


@command
def extract_radiomics(
    cohort: str | Path,
    *,
    out: str | Path,
    engine: str | None = None,
    segmenter: str | Path | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    workers: int | None = None,
) -> RadiomicsResult:
    """Write radiomics.csv, segmenting the tumors that have no mask."""
    settings = resolve_config(
        config, device=device, workers=workers, segmentation={"segmenter": segmenter}, radiomics={"engine": engine}
    )
    patients = read_cohort(cohort)
    with ResultsFolder(out, "radiomics", replaces=["segment"]) as folder:
        return RadiomicsResult(folder.path, *_analyze(patients, folder, settings, radiomics=True))


def _analyze(
    cohort: Cohort, folder: ResultsFolder, config: Config, *, radiomics: bool
) -> tuple[str, tuple[Status, ...]]:
    for name in ("status.csv", "config.yaml", *(["radiomics.csv"] if radiomics else [])):
        folder.check(name)
    imaging = analyze_images(cohort, folder, config, radiomics=radiomics)
    record_latest(folder, cohort.notices, imaging.preview_files, {})
    depends_on = [
        keys_of(imaging.masks),
        imaging.failed,
        refused_rows(cohort),
        config,
        code_digest("apps/study", "report", "runs"),
    ]

    def report() -> tuple[str, tuple[Status, ...]]:
        return _report(cohort, imaging, folder, config, "Radiomics" if radiomics else "Masks")

    return reuse_or_make(folder, folder.command, [*depends_on, cohort.names], report, tuple[str, tuple[Status, ...]])


def _report(
    cohort: Cohort, imaging: Imaging, folder: ResultsFolder, config: Config, title: str
) -> tuple[str, tuple[Status, ...]]:
    previews = imaging.previews()
    notes = {patient: [*preview.doubts, *preview.notes] for patient, preview in previews.items()}
    statuses = cohort_statuses(cohort.names, refused_rows(cohort) | imaging.failed, notes)
    headline = f"{title} for {sum(status.status == 'ok' for status in statuses)} of {len(statuses)} patients."
    if doubtful := sum(bool(preview.doubts) for preview in previews.values()):
        headline += f" Doubtful masks to look at: {doubtful}."
    sections = [Section("Summary", [Text(headline)]), *left_out_section(status_table(statuses))]
    sections += [masks_section(previews)] if previews else []
    write_status(folder, statuses)
    write_config(folder, config)
    folder.write_text("report.html", render_page(title, sections, cohort.notices))
    return headline, statuses
