"""From lesions on a coarse grid to their edges on the study's own."""

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import Window, widen, within
from vbiopsy.mri.segment.inputs import uptake_in
from vbiopsy.mri.segment.resampling import doubled, fine_shape, resize, resize_part
from vbiopsy.mri.study import Study

FAINTEST = 0.03
"""The least probability of a lesion. A faint one is withheld, but a reviewer can take it with one key."""
EDGE_WEIGHT, LEVEL_WEIGHT = 0.5, 0.6
"""How far a voxel's enhancement can overrule the network: beside its neighbors', and beside the whole lesion's."""
_OPEN_SHARES = 0.2, 0.9
"""Of the peak. Voxels under these stay out, such as a vessel's; those over them stay in, such as a necrotic core's."""
_LEAST_VOTES = 0.6
_NEIGHBORHOOD_MM = 4.0
FINE_FAINTEST = 0.002
"""The same after a close look, which is surer of normal tissue."""
FINE_EDGE = 0.4
"""Of the peak, once that is smoothed: in a faint lesion, the close look marks a voxel or two far above the rest."""


def refine(study: Study, coarse: np.ndarray) -> np.ndarray:
    """Lesion confidence on the study's grid, from probabilities on a coarser grid with the same field of view."""
    grid = study.grid
    found = np.zeros(grid.shape, np.float32)
    if not coarse.any():
        return found
    coarse_relative = _over_own_peak(coarse, FAINTEST, coarse)
    scale = np.array(grid.shape) / coarse.shape
    candidates, _ = ndimage.label(coarse_relative > 0.5, np.ones((3, 3, 3)))
    for spans in ndimage.find_objects(candidates):
        native = tuple(slice(int(s.start * k), int(np.ceil(s.stop * k))) for s, k in zip(spans, scale, strict=True))
        window = widen(native, 2 * _NEIGHBORHOOD_MM / grid.spacing, grid.shape)
        near = resize(coarse_relative, grid.shape, window)
        uptake = uptake_in(study, window)
        at_edge = _share_of_edge(uptake, near, grid.spacing)
        own = within(native, window)
        of_level = _share_of_level(uptake, np.average(uptake[own], weights=near[own] ** 4))
        votes = near + EDGE_WEIGHT * (at_edge - 0.5) + LEVEL_WEIGHT * (of_level - 0.5)
        inside = (near > _OPEN_SHARES[1]) | ((near > _OPEN_SHARES[0]) & (votes > _LEAST_VOTES))
        found[window] = np.maximum(found[window], resize(coarse, grid.shape, window) * inside)
    return found


def fine_edges(probability: np.ndarray) -> np.ndarray:
    """Over `FINE_EDGE` within each lesion of a close look. Its voxels are so fine that no edge needs help."""
    return _over_own_peak(probability, FINE_FAINTEST, ndimage.uniform_filter(probability, 3)).clip(max=1)


def draw_fine(
    found: np.ndarray, coarse_shape: tuple[int, ...], window: Window, edges: np.ndarray, confidence: np.ndarray
) -> None:
    """Add the lesions in that coarse window to those on the study's grid."""
    if (edges > FINE_EDGE).any():
        place = doubled(window), fine_shape(coarse_shape), found.shape
        reached, near = resize_part(edges, *place)
        found[reached] = np.maximum(found[reached], resize_part(confidence, *place)[1] * (near > FINE_EDGE))


def faint_lesions(probability: np.ndarray, faintest: float = FAINTEST) -> np.ndarray:
    """A label for each connected part that could be a lesion."""
    return ndimage.label(probability > faintest, np.ones((3, 3, 3)))[0]


def _over_own_peak(probability: np.ndarray, faintest: float, heights: np.ndarray) -> np.ndarray:
    """Over the greatest of its lesion's `heights`. An edge lies at a share of that, however sure the network is."""
    labels = faint_lesions(probability, faintest)
    peaks = np.ones(labels.max() + 1, np.float32)
    peaks[1:] = faintest
    marked = labels > 0
    np.maximum.at(peaks, labels[marked], heights[marked])
    return probability / peaks[labels]


def _share_of_level(uptake: np.ndarray, level: float) -> np.ndarray:
    """Each voxel's enhancement as a share of that of the lesion's sure part, from 0 to 1."""
    return (uptake / level).clip(0, 1) if level > 0 else np.full_like(uptake, 0.5)


def _share_of_edge(uptake: np.ndarray, probability: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Where each voxel's enhancement lies between that of the nearby background (0) and the nearby lesion (1).

    A blurred edge lies at one half, whatever the contrast.
    """

    def local_mean(weight: np.ndarray) -> np.ndarray:
        size = 2 * np.round(_NEIGHBORHOOD_MM / spacing).astype(int) + 1
        return ndimage.uniform_filter(weight * uptake, size) / (ndimage.uniform_filter(weight, size) + 1e-6)

    lesion, background = local_mean(probability**2), local_mean((1 - probability) ** 2)
    contrast = lesion - background
    return np.divide(uptake - background, contrast, out=np.full_like(uptake, 0.5), where=contrast > 0).clip(0, 1)
