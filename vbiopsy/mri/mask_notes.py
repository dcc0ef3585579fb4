"""What is unusual about a mask, and can be so in a right one."""

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import bounds
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.mask_doubts import MAX_SPAN_MM, NO_ENHANCEMENT_PERCENT, SPECK_MM3, WEAK_ENHANCEMENT_PERCENT
from vbiopsy.mri.study import Study

DISTANT_MM = 20.0

_CELL_MM = 2.0


def mask_notes(study: Study, tumor: np.ndarray, *, own: bool) -> list[str]:
    window = bounds(tumor)
    inside = tumor[window]
    volume_mm3 = np.count_nonzero(inside) * study.grid.voxel_mm3
    at_edge = any(part.start == 0 or part.stop == length for part, length in zip(window, tumor.shape, strict=True))
    distant = _distant_share(inside, study.grid.spacing)
    share = f"{distant:.0%}" if distant >= 0.01 else "under 1%"
    tests = {
        "the mask is too small for texture": volume_mm3 < SPECK_MM3,
        "the mask touches the edge of the image": at_edge,
        f"{share} of the mask lies in parts over {DISTANT_MM:g} mm from the largest": distant > 0,
    }
    if own:  # in a segmenter's mask, these are doubts
        percent = enhancement_percent(study, tumor)[study.post_index]
        span_mm = (study.grid.spacing * inside.shape).max()
        weak = NO_ENHANCEMENT_PERCENT <= percent < WEAK_ENHANCEMENT_PERCENT
        tests[f"the mask enhances weakly, by {percent:.0f}%"] = weak
        tests[f"the mask spans {span_mm:.0f} mm"] = span_mm > MAX_SPAN_MM
    return [note for note, applies in tests.items() if applies]


def _distant_share(mask: np.ndarray, spacing: np.ndarray) -> float:
    """Measured in coarse cells, since the box around two distant parts is large."""
    steps = np.maximum(np.round(_CELL_MM / spacing), 1).astype(int)
    cells = tuple((np.argwhere(mask) // steps).T)
    filled = np.zeros(-(-np.array(mask.shape) // steps), bool)
    filled[cells] = True
    labels, count = ndimage.label(filled, np.ones((3, 3, 3)))
    if count == 1:
        return 0.0
    largest = np.bincount(labels[cells]).argmax()
    near = ndimage.distance_transform_edt(labels != largest, steps * spacing) <= DISTANT_MM
    return float(np.mean(~np.isin(labels[cells], np.unique(labels[near]))))
