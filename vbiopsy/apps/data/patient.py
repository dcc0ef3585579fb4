"""One patient: from the plan to files on the disk, and a row of the cohort table."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from vbiopsy.apps.data.bucket import Buckets, RemoteFile, TransferFailed
from vbiopsy.apps.data.catalog import PublicCohort
from vbiopsy.apps.data.index import IndexedSeries
from vbiopsy.apps.data.plan import PatientPlan
from vbiopsy.apps.data.slide_level import Level, choose_level
from vbiopsy.apps.data.studies import require_first_visit, settle_phases
from vbiopsy.apps.data.trial_masks import write_tumor_mask
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_stem
from vbiopsy.histology.slide import Slide
from vbiopsy.mri.dicom.dataset import discreetly, read_dataset
from vbiopsy.mri.study import Study
from vbiopsy.runs.status import Status

Download = tuple[RemoteFile, Path]
"""A file, and the folder that it goes in."""


@dataclass
class PatientPull:
    """Call `look_up`, then `fetch`. A patient whose slide or mask fails keeps a row; one whose MRI fails has none."""

    plan: PatientPlan
    cohort: PublicCohort
    root: Path
    buckets: Buckets
    downloads: dict[str, list[Download]] = field(default_factory=dict)
    """By stage: `mri`, `mask` and `histology`."""
    level: Level | None = None
    row: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.root / "patients" / file_stem(self.plan.patient)

    @property
    def missing_bytes(self) -> int:
        return sum(file.missing_bytes(folder) for downloads in self.downloads.values() for file, folder in downloads)

    @property
    def status(self) -> Status:
        if self.problems:
            return Status(self.plan.patient, "failed", next(iter(self.problems)), " | ".join(self.problems.values()))
        return Status(self.plan.patient, message="; ".join(self.notes))

    def look_up(self, needed_mpp: float) -> None:
        """List the files. Nothing is written."""
        with self._stage("mri"):
            self.downloads["mri"] = [download for series in self.plan.mri for download in self._whole(series, "mri")]
        if self.problems:
            return
        if self.plan.mask:
            with self._stage("mask"):
                self.downloads["mask"] = self._whole(self.plan.mask, "seg")
        if self.plan.slide:
            with self._stage("histology"):
                self.level = choose_level(self.buckets, self.plan.slide, needed_mpp)
                # Each level apart: `mpp` is true of one, and OpenSlide would open all that share a folder.
                name = f"{self.folder.name}-{self.plan.slide.description.split()[-1]}-{1000 * self.level.mpp:.0f}nm"
                self.downloads["histology"] = [(self.level.file, self.folder / name)]

    def fetch(self, threads: Executor) -> None:
        if self.problems.get("mri"):
            return
        study = None
        with self._stage("mri"):
            study = self._add_mri(self._download("mri", threads))
        steps: dict[str, Callable[[Path, Study], None]] = {"mask": self._add_mask, "histology": self._add_slide}
        for stage, add in steps.items():
            if study and stage in self.downloads:
                with self._stage(stage):
                    add(self._download(stage, threads), study)

    def _whole(self, series: IndexedSeries, kind: str) -> list[Download]:
        files = self.buckets.files_of(series)
        if not files or len(files) < series.n_files:
            raise InputError(
                f"the bucket has {len(files)} of the {series.n_files} files of series {series.number}",
                "upgrade idc-index, and repeat the command",
            )
        folder = self.folder / kind / f"{series.number}-{file_stem(series.folder)[:8]}"
        return [(file, folder) for file in files]

    def _download(self, stage: str, threads: Executor) -> Path:
        """Returns the first file."""
        downloads = self.downloads[stage]
        list(threads.map(lambda download: self.buckets.fetch(*download), downloads))
        file, folder = downloads[0]
        return folder / file.name

    def _add_mri(self, first: Path) -> Study:
        with discreetly("its first image is damaged"):
            header = read_dataset(first, pixels=False)
            require_first_visit(header)
            site = header.get("ClinicalTrialSiteName") or header.get("ClinicalTrialSiteID") or ""
        if self.cohort.has_slides:
            site = self.plan.patient.split("-")[1]  # TCGA's code for the hospital that gave the tissue
        series, study = settle_phases(self.folder / "mri", self.plan.as_analysed)
        self.row = {"patient": self.plan.patient, "dce": self._cell(self.folder / "mri"), "series": series}
        self.row["site"] = str(site)
        self.notes.append(f"{len(study.voxels)} phases of {study.file_grid}")
        return study

    def _add_mask(self, seg: Path, study: Study) -> None:
        path = self.folder / "tumor.nii.gz"
        self.notes.append(write_tumor_mask(seg, study, path, has_flags=self.cohort.holds == "analysis masks"))
        self.row["mask"] = self._cell(path)

    def _add_slide(self, file: Path, _: Study) -> None:
        assert self.level
        # The file names the scan's magnification, which a lower level belies, so the table states the pixel size.
        with Slide(file, self.level.mpp) as slide:
            self.notes.append(f"a slide of {slide.width} × {slide.height} px at {slide.mpp:.3g} µm")
        self.row |= {"histology": self._cell(file.parent), "roi": "auto", "mpp": f"{self.level.mpp:.6g}"}

    def _cell(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @contextmanager
    def _stage(self, stage: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if isinstance(error, TransferFailed):
                self.buckets.require_reachable(self.plan.mri[0].bucket)
            self.problems[stage] = str(error)
        except OSError:
            raise  # of the disk, and so of every patient
        except Exception as error:
            self.problems[stage] = f"its files could not be read ({type(error).__name__}: {error}); please report this"
