"""One study's tumor mask: where to look, which lesion to keep, and whether to believe it."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import bounds
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.segment.lesions import Lesion, Lesions
from vbiopsy.mri.segment.segmenters import Segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.segment.sides import on_side
from vbiopsy.mri.study import Study

MAX_VOLUME_ML = 1000.0
MAX_SPAN_MM = 220.0
MIN_ENHANCEMENT_PERCENT = 10.0
CONVINCING = 0.95
RIVAL_SHARE = 0.25
"""Another lesion of this share of the mask's volume makes the choice between them doubtful."""
OUTSIDE_BOX_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Segmentation:
    mask: sitk.Image
    """uint8, on the study's grid."""
    other_lesions: tuple[Lesion, ...]
    """Found, but left out of the mask."""
    doubts: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        """The other lesions in words."""
        if not self.other_lesions:
            return ()
        largest = max(self.other_lesions, key=lambda lesion: lesion.volume_mm3)
        place = ", ".join(f"{axis} {round(mm)}" for axis, mm in zip("xyz", largest.center_mm, strict=True))
        count = len(self.other_lesions)
        which = "another lesion was left out:" if count == 1 else f"{count} other lesions were left out, the largest"
        return (f"{which} {largest.volume_mm3:,.0f} mm³ at {place} mm (LPS)",)


def segment_study(
    study: Study,
    segmenter: Segmenter,
    settings: SegmentationSettings,
    box: sitk.Image | None = None,
    side: str | None = None,
) -> Segmentation:
    """Raises InputError, with the reason, if the mask would be empty or implausible."""
    region = None if box is None else mask_voxels(box, study)
    columns = on_side(study, side) if side else True
    everywhere = segmenter.detect(study, region)
    confidence = everywhere * columns
    if region is not None:
        confidence *= region
    if not confidence.any():
        raise _nothing_found(region is not None, side, elsewhere=bool(everywhere.any()))

    window = bounds(confidence)
    lesions = Lesions.of(confidence[window], study.grid.crop(window))
    ranked = lesions.ranked()
    if not ranked:
        raise _nothing_found(region is not None, side, elsewhere=False)
    mask = np.zeros(study.grid.shape, bool)
    if settings.segmenter == "ftv":  # by its definition, it is every voxel of the box that passes
        kept, mask[window] = set(ranked), lesions.labels > 0
    else:
        kept = lesions.near(ranked[0], settings.satellite_mm)
        mask[window] = np.isin(lesions.labels, list(kept))
    _require_plausible(study, mask)

    main, others = lesions.by_label[ranked[0]], tuple(lesions.by_label[label] for label in ranked if label not in kept)
    volume_mm3 = np.count_nonzero(mask) * study.grid.voxel_mm3
    doubts = {
        f"the segmenter is unsure of it (confidence {main.confidence:.2f})": main.confidence < CONVINCING,
        "another lesion could be the tumor": any(other.volume_mm3 > RIVAL_SHARE * volume_mm3 for other in others),
        "the box cuts off much of it": region is not None and _share_cut_off(everywhere, mask) > OUTSIDE_BOX_SHARE,
    }
    image = study.grid.image(mask.astype(np.uint8))
    return Segmentation(image, others, tuple(doubt for doubt, applies in doubts.items() if applies))


def _nothing_found(boxed: bool, side: str | None, *, elsewhere: bool) -> InputError:
    place = " in the box" if boxed else f" on the {side}" if side else ""
    if elsewhere:
        return InputError(f"no tumor was found{place}, though there is a lesion elsewhere; check `box` and `side`")
    return InputError(f"no tumor was found{place}; check the order of the phases, or give a `mask`")


def _require_plausible(study: Study, mask: np.ndarray) -> None:
    window = bounds(mask)
    inside = mask[window]
    volume_ml = np.count_nonzero(inside) * study.grid.voxel_mm3 / 1000
    span_mm = (study.grid.spacing * inside.shape).max()
    pre, *post = (voxels[window][inside].mean(dtype=np.float64) for voxels in study.voxels)
    percent = 100 * (max(post) - pre) / max(abs(pre), 1e-12)
    faults = {
        f"it fills {volume_ml:,.0f} mL": volume_ml > MAX_VOLUME_ML,
        f"it spans {span_mm:.0f} mm": span_mm > MAX_SPAN_MM,
        f"it enhances by {percent:.0f}% at most": percent < MIN_ENHANCEMENT_PERCENT,
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        raise InputError(f"the segmenter's mask is no plausible tumor ({'; '.join(found)}); give a `box` or a `mask`")


def _share_cut_off(everywhere: np.ndarray, mask: np.ndarray) -> float:
    window = bounds(everywhere)
    labels, _ = ndimage.label(everywhere[window] > 0, np.ones((3, 3, 3)))
    whole = np.isin(labels, np.unique(labels[mask[window]]))
    return 1 - np.count_nonzero(mask) / np.count_nonzero(whole)
