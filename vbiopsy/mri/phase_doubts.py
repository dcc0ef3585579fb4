"""Whether `pre` and `post` show one anatomy on one scale.

Contrast darkens nothing, and leaves fat and the noise in air nearly as they were. Both phases are averaged over
blocks, so that noise and slight motion do not count.
"""

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.gain import GainWitnesses, dark_ratio, grain_ratio, quiet_ratio, shows_air
from vbiopsy.mri.grid import AXIS_NAMES
from vbiopsy.mri.intensity import sample, tissue_level, tissue_threshold
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.study import Study

BLOCK_MM = 6.0
MAX_BLANK_SHARE = 0.1
MAX_DARKENED_SHARE = 0.05

_DARKENED = 0.6
_FAT_OVER_THRESHOLD = 0.5
"""Suppressed fat is the best witness, and can be darker than the threshold of tissue."""
_MIN_BLOCKS = 30
_MIN_BLOCKS_AN_AXIS = 4
_ALIKE = 0.5
_CLEARLY_MORE_ALIKE = 0.05


def phase_doubts(study: Study, tumor: np.ndarray) -> list[str]:
    """At most one doubt, since each of these faults also sets off the tests after its own."""
    try:
        threshold = tissue_threshold(study)
    except InputError:
        return []  # z-scored phases can be segmented, and are refused before radiomics
    name = phase_name(study.post_index)
    blank = np.mean(sample(study, study.post_index)[sample(study, 0) > threshold] <= 0)
    if blank > MAX_BLANK_SHARE:
        return [f"{name} has no signal in {blank:.0%} of the tissue, so it may be a subtraction"]

    pre = _blocks(study.voxels[0], study)
    post = _blocks(study.voxels[study.post_index], study)
    usable = _blocks(tumor if study.gaps is None else tumor | study.gaps, study) == 0
    tissue = usable & (pre > _FAT_OVER_THRESHOLD * threshold)
    if np.count_nonzero(tissue) < _MIN_BLOCKS:
        return []
    if (axis := _mirrored_axis(pre, post)) is not None:
        return [f"{name} fits pre better when mirrored {AXIS_NAMES[axis]}"]

    ratios = post[tissue] / pre[tissue]
    grain = grain_ratio(study.voxels[0], study.voxels[study.post_index])
    air = shows_air(pre[usable], tissue_level(study))
    gain = GainWitnesses(quiet_ratio(ratios), dark_ratio(pre[usable], post[usable]), grain, air)
    if gain.differs:
        return [
            f"tissue that should hardly enhance is {gain.quiet:.2f} times as bright in {name} as in pre, so the phases "
            f"may differ in gain or scaling, or {name} may be a subtraction"
        ]
    darkened = np.mean(ratios < _DARKENED)
    if darkened > MAX_DARKENED_SHARE:
        return [
            f"{darkened:.0%} of the tissue is far darker in {name} than in pre, so the patient may have moved, "
            f"or {name} may be a subtraction or of another study"
        ]
    return []


def _blocks(voxels: np.ndarray, study: Study) -> np.ndarray:
    """The mean of each block. The blocks are centered in the image, so that mirroring them mirrors it."""
    shape = np.array(voxels.shape)
    sides = np.minimum(np.round(BLOCK_MM / study.grid.spacing), shape // _MIN_BLOCKS_AN_AXIS).clip(1).astype(int)
    counts = shape // sides
    starts = shape % sides // 2
    covered = voxels[tuple(map(slice, starts, starts + counts * sides))]
    planes = np.array([slab.mean(axis=0, dtype=np.float64) for slab in np.split(covered, counts[0])])
    return planes.reshape(counts[0], counts[1], sides[1], counts[2], sides[2]).mean(axis=(2, 4))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Flat, and equal for ties. scipy.stats would cost every worker half a second to import."""
    _, inverse, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[inverse]


def _mirrored_axis(pre: np.ndarray, post: np.ndarray) -> int | None:
    if not np.ptp(pre) or not np.ptp(post):
        return None
    pre_ranks = _ranks(pre)
    post_ranks = _ranks(post).reshape(post.shape)
    as_given = np.corrcoef(pre_ranks, post_ranks.ravel())[0, 1]
    mirrored = [np.corrcoef(pre_ranks, np.flip(post_ranks, axis).ravel())[0, 1] for axis in range(3)]
    return int(np.argmax(mirrored)) if max(mirrored) > max(as_given + _CLEARLY_MORE_ALIKE, _ALIKE) else None
