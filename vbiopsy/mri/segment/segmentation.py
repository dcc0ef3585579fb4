"""One study's tumor mask: where to look, which lesion to keep, and whether to believe it."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import bounds
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.segment.edges import FAINTEST
from vbiopsy.mri.segment.lesions import SURE, Lesion, Lesions
from vbiopsy.mri.segment.lookalikes import goes_on, is_like_a_node
from vbiopsy.mri.segment.segmenters import Segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.segment.sides import on_side
from vbiopsy.mri.study import Study

MAX_VOLUME_ML = 1000.0
MAX_SPAN_MM = 220.0
MIN_ENHANCEMENT_PERCENT = 10.0
CONVINCING = 0.9
CLEAR_OUTLINE, CRISP_OUTLINE = 0.7, 0.81
"""The least mean confidence of a mask, and of one that could be a lobe of parenchyma."""
LOBE_MM3 = 10_000.0
CREDIBLE_SHARE = 0.5
"""A lesion with less than this share of the tumor's confidence is dropped."""
RIVAL_SHARE, RIVAL_CONFIDENCE = 0.25, 0.9
"""Another lesion of this share of the mask's volume, and this sure, makes the choice between them doubtful."""
CLOSE_EVIDENCE = 0.5
SECOND_SURE = 0.98
"""Beside a second lesion this sure, only a mask with a crisp outline is believed, however large it is."""
OUTSIDE_BOX_SHARE = 0.3
SURE_OUTSIDE = 0.95
MAX_OTHER_LESIONS = 254


@dataclass(frozen=True, eq=False)
class Segmentation:
    mask: sitk.Image
    """uint8, on the study's grid."""
    other_lesions: tuple[Lesion, ...]
    """Found, but left out of the mask."""
    doubts: tuple[str, ...]
    lesion_map: sitk.Image
    """uint8, on the study's grid: 1 is the mask, and 2, 3 and so on are the other lesions in their order."""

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
    columns = on_side(study, side) if side else None
    everywhere = segmenter.detect(study, region, columns)
    confidence, outside = everywhere, 0.0
    if region is not None or columns is not None:
        allowed = (True if region is None else region) & (True if columns is None else columns)
        confidence, outside = everywhere * allowed, everywhere.max(where=np.logical_not(allowed), initial=0)
    inside = confidence.max()
    found = None if inside < FAINTEST <= outside else choose_tumor(study, confidence, settings)
    if found is None:
        raise _nothing_found(region is not None, side, elsewhere=bool(outside >= FAINTEST))
    mask = mask_voxels(found.mask, study)
    doubts = {
        "it is small and washes out, so it may be a lymph node": region is None and is_like_a_node(study, mask),
        "the box cuts off much of it": region is not None and _share_cut_off(everywhere, mask) > OUTSIDE_BOX_SHARE,
        "a surer lesion lies outside the `box` or `side`": inside < SURE_OUTSIDE <= outside,
    }
    return replace(found, doubts=(*found.doubts, *(doubt for doubt, applies in doubts.items() if applies)))


def choose_tumor(study: Study, confidence: np.ndarray, settings: SegmentationSettings) -> Segmentation | None:
    """The likeliest lesion in a segmenter's answer, with its satellites. None if there are only specks."""
    if not confidence.any():
        return None
    window = bounds(confidence)
    lesions = Lesions.of(confidence[window], study.grid.crop(window))
    ranked = lesions.ranked()
    if not ranked:
        return None
    main = lesions.by_label[ranked[0]]
    credible = [label for label in ranked if lesions.by_label[label].confidence >= CREDIBLE_SHARE * main.confidence]
    numbers = np.zeros(lesions.labels.max() + 1, np.uint8)
    by_rule = settings.segmenter == "ftv"
    if by_rule:  # by its definition, it is every voxel of the box that passes
        numbers[1:] = 1
    else:
        numbers[list(lesions.near(ranked[0], settings.satellite_mm).intersection(credible))] = 1
    left_out = [label for label in credible if not numbers[label]][:MAX_OTHER_LESIONS]
    numbers[left_out] = 2 + np.arange(len(left_out))
    lesion_map = np.zeros(study.grid.shape, np.uint8)
    lesion_map[window] = numbers[lesions.labels]
    mask = lesion_map == 1
    _require_plausible(study, mask)

    others = tuple(lesions.by_label[label] for label in left_out)
    volume_mm3 = np.count_nonzero(mask) * study.grid.voxel_mm3
    unsure = main.confidence < CONVINCING
    clarity = confidence[window][mask[window]].mean()  # low where it is unclear how far the lesion goes
    like_a_lobe = volume_mm3 > LOBE_MM3 and clarity < CRISP_OUTLINE and not study.has_later_phase
    doubts = {
        f"the segmenter is unsure of it (confidence {main.confidence:.2f})": unsure,
        "the segmenter is unsure of its outline": not unsure and clarity < CLEAR_OUTLINE,
        "it could be parenchyma, and no phase after `post` shows its curve": like_a_lobe,
        "another lesion could be the tumor": any(_rivals(other, main, volume_mm3, clarity) for other in others),
        "tissue beside it enhances alike, so the tumor may be larger": not by_rule and goes_on(study, mask),
    }
    raised = tuple(doubt for doubt, applies in doubts.items() if applies)
    return Segmentation(study.grid.image(mask.view(np.uint8)), others, raised, study.grid.image(lesion_map))


def _rivals(other: Lesion, main: Lesion, mask_mm3: float, clarity: float) -> bool:
    """A small lesion beside a sure tumor is a second focus, and no reason to doubt the first."""
    close = main.confidence < SURE and main.evidence - other.evidence < CLOSE_EVIDENCE
    soft = other.confidence > SECOND_SURE and clarity < CRISP_OUTLINE
    share = RIVAL_SHARE if other.confidence > RIVAL_CONFIDENCE else 1
    return close or soft or other.volume_mm3 > share * mask_mm3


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
