"""What the close look learns from: cubes around the tumor network's candidates, in studies that it has not seen."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.segment.cubes import LEAST_LOGIT, SIDE, cube_maps, filled, middles, window_at
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.network_segmenter import NetworkSegmenter
from vbiopsy.mri.segment.patches import Example, lesion_weights, training_background, training_volume
from vbiopsy.mri.segment.resampling import finer
from vbiopsy.mri.segment.scene import Scene
from vbiopsy.mri.study import Study

_CANDIDATES, _KEPT = 500, 130
_ON_A_FLANK = 0.25
"""How often a cube on a lesion is kept if it is not at the peak."""
_ALL_ABOVE, _THINNING = -3.5, 1.5
"""In log odds. False candidates that are fainter than the first are many and easy, so ever fewer are kept."""


def cube_examples(
    segmenter: NetworkSegmenter, study: Study, mask: sitk.Image, rng: np.random.Generator
) -> list[Example]:
    """From a simulated study that is crowded with lesions. The last map of each is the tumor network's answer."""
    voxel_mm = segmenter.manifest.voxel_mm
    phases = Phases.of(study, voxel_mm)
    volume, anatomy = training_volume(phases, mask), segmenter.find_anatomy(phases.overview, mirrors=1)
    background = training_background(volume, anatomy, voxel_mm, crowded=True)
    scene, region = Scene(phases, anatomy, background), anatomy.breast(phases.shape)
    logits = segmenter.first_look(scene, region, mirrors=1)

    examples = []
    for middle in _sample(middles(logits, region, LEAST_LOGIT, _CANDIDATES), logits, volume[3], rng):
        maps = cube_maps(scene, logits, middle)
        tumor = finer(sitk.GetArrayViewFromImage(mask), phases.shape, window_at(middle, phases.shape)).clip(0, 1)
        marks = filled(np.stack([tumor, lesion_weights(tumor)]))
        cube = np.concatenate([maps[:3], marks, maps[3:]], dtype=np.float16)
        examples.append(Example(cube, np.full((1, 3), SIDE // 2), background))
    return examples


def _sample(candidates: np.ndarray, logits: np.ndarray, tumor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    own = logits[*candidates.T]
    on_lesion = ndimage.maximum_filter(tumor > 0.1, 5)[*candidates.T]
    at_peak = own >= ndimage.maximum_filter(logits, 5)[*candidates.T]
    chances = np.where(on_lesion, np.where(at_peak, 1, _ON_A_FLANK), np.exp((own - _ALL_ABOVE) / _THINNING))
    return rng.permutation(candidates[rng.random(len(candidates)) < chances])[:_KEPT]
