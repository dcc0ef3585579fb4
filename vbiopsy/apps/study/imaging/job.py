"""What a worker does with one patient's MRI: the mask, then the radiomics."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from isal import igzip

from vbiopsy.core.errors import InputError
from vbiopsy.mri.files import is_image_file
from vbiopsy.mri.kinetic_phases import choose_kinetic_phases
from vbiopsy.mri.label_maps import write_label_map
from vbiopsy.mri.mask_digest import mask_digest
from vbiopsy.mri.masks import mask_voxels, read_box, read_mask, write_mask
from vbiopsy.mri.perturb import perturbed_masks
from vbiopsy.mri.prepare import prepare
from vbiopsy.mri.preview import preview
from vbiopsy.mri.read import read_study
from vbiopsy.mri.segment.folders import find_segmenter
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.study import Study
from vbiopsy.runs.config import Config
from vbiopsy.runs.resume import Entry

if TYPE_CHECKING:
    from vbiopsy.mri.segment.segmentation import Segmentation
    from vbiopsy.mri.segment.segmenters import Segmenter
    from vbiopsy.mri.segment.settings import SegmentationSettings

MASK_FILE, PREVIEW_FILE = "mask.nii.gz", "preview.json"
NAMES_FILE, VALUES_FILE = "names.txt.gz", "values.npy"
DIGEST_FILE = "digest.txt"
KINETICS_FILE = "kinetics.json"
LESIONS_FILE = "lesions.nii.gz"


@dataclass(frozen=True)
class ImagingJob:
    patient: str
    source: StudySource
    config: Config
    mask: Entry
    radiomics: Entry | None
    perturb: bool
    """Whether radiomics are also wanted under small changes of the mask."""
    segmenter_digest: str
    chosen: bool = False
    """Whether the mask in `source` is one that was chosen in the explorer."""

    @property
    def done(self) -> bool:
        return self.mask.done and (self.radiomics is None or self.radiomics.done)


def reading_settings(config: Config) -> dict[str, object]:
    """The settings on which a study's voxels depend."""
    return config.mri.model_dump(exclude={"spacing_mm", "margin_mm", "enhancement_floor", "late_time_s"})


def wants_kinetics(config: Config) -> bool:
    asked = config.radiomics.kinetics
    return config.encoder.recipe != "paper" if asked is None else asked


def analyze_patient(job: ImagingJob) -> None:
    study = _read(job)
    if job.mask.done and not job.source.mask:
        mask = read_mask(job.mask.path / MASK_FILE, study)
    else:
        mask = _make_mask(job, study)
    if job.radiomics:
        with job.radiomics.writing() as folder:
            _write_radiomics(job, study, mask, folder)


def _read(job: ImagingJob) -> Study:
    """While a study that is to be segmented is inflated, another core loads torch.

    DICOM is read alone: it silences warnings, which is not safe beside another thread.
    """
    with ThreadPoolExecutor(1) as thread:
        if not (job.source.mask or job.mask.done) and all(map(is_image_file, job.source.paths)):
            thread.submit(import_module, "torch")
        return read_study(job.source, job.config.mri)


def _make_mask(job: ImagingJob, study: Study) -> sitk.Image:
    if job.chosen and job.source.mask and not job.source.mask.exists():
        raise InputError(
            f"the mask that was chosen in the explorer is gone ({job.source.mask}); "
            "choose it again, or remove the patient's row from review.csv"
        )
    found = None
    if job.source.mask:
        mask = read_mask(job.source.mask, study, job.source.label)
        shown = preview(study, mask, own=True)
    else:
        found = _segment(job, study)
        mask = found.mask
        shown = preview(replace(study, notes=study.notes + found.notes), mask, found.doubts)
    with job.mask.writing() as folder:
        write_mask(mask, study, folder / MASK_FILE)
        (folder / DIGEST_FILE).write_text(mask_digest(folder / MASK_FILE), encoding="utf-8")
        shown.write(folder / PREVIEW_FILE)
        if found and found.other_lesions:
            write_label_map(sitk.GetArrayViewFromImage(found.lesion_map), study, folder / LESIONS_FILE)
    return mask


def _segment(job: ImagingJob, study: Study) -> "Segmentation":
    from vbiopsy.mri.segment.segmentation import segment_study

    settings = job.config.segmentation
    box = read_box(job.source.box, study) if job.source.box else None
    segmenter = _segmenter(settings, segmenter_device(job.config), job.segmenter_digest)
    return segment_study(study, segmenter, settings, box, job.source.side)


def segmenter_device(config: Config) -> str:
    """vbiopsy's own network is so small that a GPU's context in every worker would cost more than it saves."""
    if config.device == "auto" and find_segmenter(config.segmentation.segmenter).kind in ("network", "ftv"):
        return "cpu"
    return config.device


@lru_cache(maxsize=1)
def _segmenter(settings: "SegmentationSettings", device: str, digest: str) -> "Segmenter":
    """Loaded once a worker. The digest is here for a cluster's workers, which may outlive the weights."""
    from vbiopsy.core.device import pick_device
    from vbiopsy.mri.segment.segmenters import load_segmenter

    return load_segmenter(settings, pick_device(device))


def _write_radiomics(job: ImagingJob, study: Study, mask: sitk.Image, folder: Path) -> None:
    from vbiopsy.radiomics.extraction import extract_study

    prepared = prepare(study, mask, job.config.mri, job.config.radiomics.margin_voxels(job.config.mri.spacing_mm))
    outlines = [prepared.regions, *(perturbed_masks(prepared, job.config.mri) if job.perturb else ())]
    rows = [extract_study(prepared.maps, regions, job.config.radiomics) for regions in outlines]
    if wants_kinetics(job.config):
        tumors = [mask, *(regions["tumor"] for regions in outlines[1:])]
        rows = [row | more for row, more in zip(rows, _kinetics(job, study, tumors, folder), strict=True)]
    (folder / NAMES_FILE).write_bytes(igzip.compress("\n".join(rows[0]).encode()))
    np.save(folder / VALUES_FILE, np.array([list(row.values()) for row in rows], dtype=np.float64))


def _kinetics(job: ImagingJob, study: Study, masks: list[sitk.Image], folder: Path) -> list[dict[str, float]]:
    """For the mask, which comes first, and for each change of it."""
    from vbiopsy.mri.kinetics import kinetic_features

    phases = choose_kinetic_phases(study, mask_voxels(masks[0], study), job.config.mri)
    (folder / KINETICS_FILE).write_text(phases.model_dump_json(), encoding="utf-8")
    rows = []
    for mask in masks:
        try:
            tumor = mask_voxels(mask, study)
        except InputError:  # a speck may not survive the change
            tumor = np.zeros(study.grid.shape, bool)
        rows.append(kinetic_features(study, tumor, phases))
    return rows
