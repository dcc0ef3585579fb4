"""Segmenting again where a person points. Where the segmenter sees nothing, what enhances there is outlined."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_isodata

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Window, widen
from vbiopsy.mri.segment.edges import FAINTEST
from vbiopsy.mri.segment.inputs import uptake_in
from vbiopsy.mri.segment.segmentation import Segmentation, choose_tumor
from vbiopsy.mri.segment.segmenters import Segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study

CLICK_MM = 3.0
"""A click may miss its lesion by this much."""
REACH_MM = 40.0
"""How far from a click a lesion is followed, if the segmenter does not see it."""


def segment_at(
    study: Study, segmenter: Segmenter, settings: SegmentationSettings, voxel: tuple[int, int, int]
) -> Segmentation:
    """The one lesion at that voxel (z, y, x). Raises InputError, with the reason, if nothing enhances there."""
    point = tuple(slice(index, index + 1) for index in voxel)
    clicked, reach = (widen(point, mm / study.grid.spacing, study.grid.shape) for mm in (CLICK_MM, REACH_MM))
    confidence = segmenter.detect(study, _filled(study, reach))
    if confidence[clicked].max() >= FAINTEST and (found := _lesion_at(study, confidence, settings, voxel, clicked)):
        return found
    confidence = np.zeros_like(confidence)
    confidence[reach] = uptake_in(study, reach) > max(uptake_in(study, clicked).max() / 2, 0)
    return _required(_lesion_at(study, confidence, settings, voxel, clicked), "at that point")


def _lesion_at(
    study: Study, confidence: np.ndarray, settings: SegmentationSettings, voxel: tuple[int, int, int], clicked: Window
) -> Segmentation | None:
    labels, _ = ndimage.label(confidence > 0, np.ones((3, 3, 3)))
    touched = np.bincount(labels[clicked].ravel(), weights=confidence[clicked].ravel())
    chosen = labels[voxel] or touched.argmax()
    return choose_tumor(study, confidence * (labels == chosen), settings)


def segment_within(study: Study, segmenter: Segmenter, settings: SegmentationSettings, window: Window) -> Segmentation:
    """The tumor in that box. Raises InputError, with the reason, if nothing enhances there."""
    box = _filled(study, window)
    confidence = segmenter.detect(study, box) * box
    if confidence.max() >= FAINTEST and (found := choose_tumor(study, confidence, settings)):
        return found
    uptake = uptake_in(study, window)
    confidence = np.zeros(study.grid.shape, np.float32)
    if np.ptp(uptake):
        confidence[window] = uptake > max(threshold_isodata(uptake.ravel()), 0)
    return _required(choose_tumor(study, confidence, settings), "in that box")


def _filled(study: Study, window: Window) -> np.ndarray:
    box = np.zeros(study.grid.shape, bool)
    box[window] = True
    return box


def _required(found: Segmentation | None, place: str) -> Segmentation:
    if found is None:
        raise InputError(f"nothing enhances {place}; try the brightest part of the lesion in the subtraction")
    return found
