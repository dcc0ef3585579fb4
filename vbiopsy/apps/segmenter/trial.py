"""Measuring a segmenter on studies that it has not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.segmenter.data import HeldOut
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.preview import MaskPreview, preview
from vbiopsy.mri.segment.accuracy import Accuracy, measure_accuracy
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import Segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings


@dataclass(frozen=True)
class Trial:
    patient: str
    group: str
    true_volume_mm3: float
    accuracy: Accuracy
    preview: MaskPreview | None
    """Absent where no mask was given."""
    message: str
    """Why the patient would fail or be withheld; empty if the mask would be used."""


def try_segmenter(segmenter: Segmenter, case: HeldOut) -> Trial:
    """With default settings and no box or side. A refusal counts as a miss, with Dice 0."""
    study, true_mask = case.load()
    truth = mask_voxels(true_mask, study)
    try:
        found = segment_study(study, segmenter, SegmentationSettings())
    except InputError as error:
        mask = np.zeros_like(truth)
        picture = None
        message = str(error)
    else:
        mask = mask_voxels(found.mask, study)
        picture = preview(study, found.mask, found.doubts)
        message = "; ".join(picture.doubts)
    accuracy = measure_accuracy(mask, truth, study.grid.spacing)
    return Trial(case.patient, case.group, np.count_nonzero(truth) * study.grid.voxel_mm3, accuracy, picture, message)


def trial_table(trials: list[Trial]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "patient": trial.patient,
            "group": trial.group,
            "true_volume_mm3": trial.true_volume_mm3,
            "dice": trial.accuracy.dice,
            "hd95_mm": trial.accuracy.hd95_mm,
            "took_tumor": trial.accuracy.took_tumor,
            "message": trial.message,
        }
        for trial in trials
    )
