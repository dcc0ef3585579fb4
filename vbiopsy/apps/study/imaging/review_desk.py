"""A results folder's masks, opened for review. It writes review.csv and chosen masks, and nothing else."""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from vbiopsy.apps.study.imaging.job import LESIONS_FILE, MASK_FILE, PREVIEW_FILE
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.places import place_of
from vbiopsy.inputs.cohort import Patient, read_cohort
from vbiopsy.mri.label_maps import read_label_map
from vbiopsy.mri.mask_digest import mask_digest
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.mri.read import read_study
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.study import Study
from vbiopsy.runs.mask_records import MASKS_FILE, MaskRecord, MaskRecords, holds_masks
from vbiopsy.runs.review import Decision, Review, chosen_path, editing_review, read_review
from vbiopsy.runs.standing import Standing, standing_of


class ReviewDesk:
    """`cohort` is needed only where the table has moved, or the command ran on another machine."""

    def __init__(self, folder: Path, cohort: Path | None = None) -> None:
        if not holds_masks(folder):
            raise InputError(f"{folder} records no masks to review; repeat its `run`, `segment` or `radiomics`")
        self.folder = folder
        self._records = MaskRecords.read(self._inside(folder / MASKS_FILE))
        self._cohort = cohort
        self._patients: dict[str, Patient] = {}

    @property
    def patients(self) -> list[str]:
        """Also those for whom no mask could be made."""
        return list(self._records.patients)

    @property
    def segmentation(self) -> SegmentationSettings:
        settings = self._records.segmentation
        return settings.model_copy(update={"segmenter": place_of(settings.segmenter)})

    def review(self) -> Review:
        return read_review(self.folder, self.patients)

    def mask(self, patient: str, review: Review) -> MaskRecord | None:
        """The one that the next run would use, which may have been chosen since the last."""
        masks = self._records.patients[patient]
        decision = review.decisions.get(patient)
        if decision and decision.mask is None:
            return masks.in_use
        if not (decision and decision.mask and decision.chosen) or self.has_own_mask(patient):
            return masks.first
        if masks.chosen and masks.chosen.digest == decision.mask:
            return masks.chosen
        return MaskRecord(origin="chosen", digest=decision.mask)

    def standing(self, patient: str, review: Review) -> Standing | None:
        """None for a patient without a mask."""
        mask = self.mask(patient, review)
        return standing_of(patient, mask, review, self._records.accept_doubtful) if mask else None

    def has_own_mask(self, patient: str) -> bool:
        first = self._records.patients[patient].first
        return first is not None and first.origin == "own"

    def preview(self, mask: MaskRecord) -> MaskPreview | None:
        """None for a chosen mask that no run has seen."""
        return MaskPreview.read(self._cached(mask, PREVIEW_FILE)) if mask.cached else None

    def source(self, patient: str) -> StudySource:
        if not self._patients:
            self._patients = {each.name: each for each in read_cohort(self._cohort_table()).usable}
        if patient not in self._patients:
            raise InputError(f"the cohort table no longer has a sound row for {patient}; repeat the command")
        return self._patients[patient].study

    def read_study(self, patient: str) -> Study:
        return read_study(self.source(patient), self._records.mri)

    def read_mask(self, patient: str, mask: MaskRecord, study: Study) -> np.ndarray:
        """Booleans on the study's grid."""
        path = self._chosen(patient, mask.digest) if mask.origin == "chosen" else self._cached(mask, MASK_FILE)
        return read_label_map(path, study) != 0

    def read_lesions(self, patient: str, study: Study) -> np.ndarray | None:
        """On the study's grid: 1 is the segmenter's mask, and 2, 3, ... are the other lesions that it found."""
        first = self._records.patients[patient].first
        if first is None or first.origin == "own":
            return None
        lesions = self._cached(first, LESIONS_FILE)
        return read_label_map(lesions if lesions.exists() else self._cached(first, MASK_FILE), study)

    def decide(self, patient: str, seen: str, accepted: bool) -> None:
        """`seen` is the digest of the mask that was shown."""
        with editing_review(self.folder, self.patients) as review:
            mask = self.mask(patient, review)
            if mask is None or mask.digest != seen:
                raise InputError(f"patient {patient}: the mask has changed since it was shown; look at it again")
            review.decide(patient, Decision(accepted, seen, chosen=mask.origin == "chosen"))

    def forget(self, patient: str) -> None:
        """Take back the decision or the choice. A chosen mask's file stays."""
        with editing_review(self.folder, self.patients) as review:
            review.forget(patient)

    def choose(self, patient: str, mask: sitk.Image, study: Study) -> MaskRecord:
        """Store a mask in place of the segmenter's, as accepted."""
        if self.has_own_mask(patient) or self.source(patient).mask:
            raise InputError(
                f"patient {patient}: the cohort table gives the mask; correct that file, or empty the cell"
            )
        with tempfile.TemporaryDirectory() as scratch:
            written = Path(scratch, MASK_FILE)
            write_mask(mask, study, written)
            digest = mask_digest(written)
            path = self._chosen(patient, digest)
            if not path.exists():
                with atomic_file(path) as temporary:
                    temporary.write_bytes(written.read_bytes())
            elif mask_digest(path) != digest:
                raise InputError(f"{path} was changed after it was chosen; move it, and choose again")
        with editing_review(self.folder, self.patients) as review:
            review.decide(patient, Decision(accepted=True, mask=digest, chosen=True))
        return MaskRecord(origin="chosen", digest=digest)

    def _cohort_table(self) -> Path:
        if self._cohort:
            return self._cohort
        # Only an alias is followed: a folder from someone else must not point to this user's files.
        place = place_of(self._records.cohort)
        if place == self._records.cohort or not Path(place).is_file():
            raise InputError("the cohort table is not where it was, so the images cannot be found; give --cohort")
        return Path(place)

    def _chosen(self, patient: str, digest: str) -> Path:
        return self._inside(chosen_path(self.folder, patient, digest))

    def _cached(self, mask: MaskRecord, name: str) -> Path:
        return self._inside(self.folder / (mask.cached or "") / name)

    def _inside(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path} leads outside {self.folder}; put a copy in its place")
        return path
