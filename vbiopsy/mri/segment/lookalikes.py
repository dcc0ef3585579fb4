"""What the images say against a segmenter's mask, however sure the segmenter is."""

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import bounds, widen
from vbiopsy.mri.segment.inputs import uptake_in
from vbiopsy.mri.study import Study

BESIDE_MM = 10.0
ALIKE_SHARE, ALIKE_SHARE_WITHOUT_CURVE = 0.75, 0.9
"""Where no later phase shows the curve, only its strength tells tumor from parenchyma."""
ALIKE_LATER = 1.15
"""Tissue whose enhancement goes on rising this much more than the mask's is parenchyma."""
NODE_MM3, NODE_WASHOUT = 1000.0, 0.1
AROUND_MM = 2.0, 5.0
FAT_CONTRAST = 1.3
"""Before contrast, fat is this much darker than a mass where it is suppressed, and this much brighter where not."""


def goes_on(study: Study, mask: np.ndarray) -> bool:
    """Whether more solid tissue than the mask adjoins it and enhances nearly as much, and on the same curve."""
    window = widen(bounds(mask), BESIDE_MM / study.grid.spacing, mask.shape)
    inside = mask[window]
    uptake, late = (uptake_in(study, window, late=late) for late in (False, True))
    same_curve = late * uptake[inside].sum() < ALIKE_LATER * uptake * late[inside].sum()
    share = ALIKE_SHARE if study.has_later_phase else ALIKE_SHARE_WITHOUT_CURVE
    alike = same_curve & (uptake > share * np.median(uptake[inside]))
    solid = ndimage.binary_opening(alike, np.ones((3, 3, 3)))  # without vessels and specks
    adjoining = ndimage.binary_propagation(inside, mask=solid | inside) & ~inside
    return bool(np.count_nonzero(adjoining) > np.count_nonzero(inside))


def is_like_a_node(study: Study, mask: np.ndarray) -> bool:
    """A lymph node within the breast enhances as a small cancer does, and no segmenter here can tell them apart."""
    window = bounds(mask)
    early, last = (study.voxels[index][window][mask[window]] for index in (study.post_index, -1))
    small = len(early) * study.grid.voxel_mm3 < NODE_MM3
    return small and bool(last.mean() < (1 - NODE_WASHOUT) * early.mean()) and _lies_in_fat(study, mask)


def _lies_in_fat(study: Study, mask: np.ndarray) -> bool:
    """Parenchyma is about as bright as a mass before contrast. Where nothing around it is in view, it may be fat."""
    near_mm, far_mm = AROUND_MM
    window = widen(bounds(mask), far_mm / study.grid.spacing, mask.shape)
    distance_mm = ndimage.distance_transform_edt(~mask[window], study.grid.spacing)
    pre = study.voxels[0][window]
    around = pre[(distance_mm > near_mm) & (distance_mm <= far_mm)]
    if not around.size:
        return True
    darker, brighter = sorted([np.median(around), np.median(pre[mask[window]])])
    return bool(brighter > FAT_CONTRAST * darker)
