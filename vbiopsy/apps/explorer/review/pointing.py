"""Segmenting again where the reviewer points."""

from functools import lru_cache
from typing import TYPE_CHECKING

import SimpleITK as sitk

from vbiopsy.apps.explorer.review.outlines import Outline
from vbiopsy.apps.explorer.review.scan import Scan
from vbiopsy.core.device import pick_device
from vbiopsy.core.settings import Settings
from vbiopsy.mri.segment.settings import SegmentationSettings

if TYPE_CHECKING:
    from vbiopsy.mri.segment.segmenters import Segmenter

Voxel = tuple[int, int, int]


class Pointed(Settings):
    patient: str
    voxel: Voxel
    opposite: Voxel | None = None
    """With it, the two are corners of a box, and lie inside it."""


def segment_pointed(
    scan: Scan, pointed: Pointed, settings: SegmentationSettings, device: str
) -> tuple[Outline, tuple[str, ...]]:
    """The outline, and the segmenter's doubts about it."""
    from vbiopsy.mri.segment.pointed import segment_at, segment_within

    ends = list(zip(pointed.voxel, pointed.opposite or pointed.voxel, strict=True))
    for axis, indices in enumerate(ends):
        for index in indices:
            scan.volumes.require_inside(axis, index)
    segmenter = _segmenter(settings, device)
    if pointed.opposite is None:
        found = segment_at(scan.study, segmenter, settings, pointed.voxel)
    else:
        window = tuple(slice(min(indices), max(indices) + 1) for indices in ends)
        found = segment_within(scan.study, segmenter, settings, window)
    return Outline.of(sitk.GetArrayViewFromImage(found.mask), scan.study), found.doubts


@lru_cache(maxsize=1)
def _segmenter(settings: SegmentationSettings, device: str) -> "Segmenter":
    """Loaded at the first click, since most reviews need none."""
    from vbiopsy.mri.segment.segmenters import load_segmenter

    return load_segmenter(settings, pick_device(device))
