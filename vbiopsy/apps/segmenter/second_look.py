"""The last stage of `train segmenter`: a second look for the finished U-Net."""

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.progress import track
from vbiopsy.mri.segment.clues import Clues
from vbiopsy.mri.segment.inputs import coarse_phases, overview, resize
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.second_look import SecondLook
from vbiopsy.mri.segment.second_look_training import Lesson, train_second_look
from vbiopsy.simulate.mri.streams import second_look_phantom


def fit_second_look(segmenter: NetworkSegmenter, studies: int, seed: int) -> SecondLook | None:
    """None if the U-Net marks nothing in any of the studies."""
    found = (_lesson(segmenter, seed, index) for index in track(range(studies), "Studies for the second look"))
    lessons = [lesson for lesson in found if lesson]
    return train_second_look(lessons, seed) if lessons else None


def _lesson(segmenter: NetworkSegmenter, seed: int, index: int) -> Lesson | None:
    phantom = second_look_phantom(seed, index)
    voxel_mm = segmenter.manifest.voxel_mm
    phases = coarse_phases(phantom.study, voxel_mm)
    anatomy = segmenter.find_anatomy(overview(phases))
    region = anatomy.breast(phases.shape[1:])
    if not region.any():
        return None
    window, logits = segmenter.first_look(phases, anatomy, region)
    clues = Clues.of(phases[:, *window], logits, region[window], voxel_mm)
    if not len(clues.values):
        return None
    tumor = resize(sitk.GetArrayViewFromImage(phantom.mask), region.shape).clip(0, 1)
    return Lesson.of_study(clues, tumor[window], np.random.default_rng([seed, index]))
