"""The review of the masks that a segmenter is to learn from. The report shows them, and not the explorer."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from vbiopsy.mri.mask_digest import mask_digest
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.preview import MaskPreview, preview
from vbiopsy.mri.study import Study
from vbiopsy.runs.binding import bind_decisions
from vbiopsy.runs.mask_records import MaskRecord
from vbiopsy.runs.resume import Entry
from vbiopsy.runs.review import read_review
from vbiopsy.runs.review_words import review_sentences
from vbiopsy.runs.standing import Standing, standing_of

_MASK_FILE = "mask.nii.gz"
_PREVIEW_FILE = "preview.json"
_NEXT_STEP = (
    "A training does not go on with other patients, so make a new results folder, accept or reject each in its "
    "review.csv (columns patient and decision), and train there."
)


@dataclass(frozen=True)
class Reviewed:
    standings: dict[str, Standing] = field(default_factory=dict)
    waiting: dict[str, MaskPreview] = field(default_factory=dict)
    sentences: tuple[str, ...] = ()


def store_for_review(study: Study, mask: sitk.Image, folder: Path) -> None:
    write_mask(mask, study, folder / _MASK_FILE)
    preview(study, mask, own=True).write(folder / _PREVIEW_FILE)


def bind_to_earlier_masks(folder: Path, entries: Mapping[str, Entry]) -> None:
    """Call it before the entries are written, which removes the earlier ones."""
    earlier = {
        patient: next(entry.path.parent.glob(f"*/{_MASK_FILE}"), entry.path / _MASK_FILE)
        for patient, entry in entries.items()
    }
    bind_decisions(folder, earlier)


def review_masks(
    folder: Path, entries: Mapping[str, Entry], cohort: Collection[str], accept_doubtful: bool
) -> Reviewed:
    """Of the entries that were written. The cohort may have further patients, who have no mask."""
    review = bind_decisions(folder, {patient: entry.path / _MASK_FILE for patient, entry in entries.items()})
    standings = {}
    waiting = {}
    for patient, entry in entries.items():
        if entry.done:
            shown = MaskPreview.read(entry.path / _PREVIEW_FILE)
            mask = MaskRecord(origin="own", digest=mask_digest(entry.path / _MASK_FILE), doubts=shown.doubts)
            standings[patient] = standing_of(patient, mask, review, accept_doubtful)
            if standings[patient].state == "needs-review":
                waiting[patient] = shown
    strangers = read_review(folder, cohort).strangers
    sentences = review_sentences(standings, strangers, _NEXT_STEP)
    return Reviewed(standings, waiting, tuple(sentences))
