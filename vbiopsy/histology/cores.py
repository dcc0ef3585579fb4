"""Cores of a tissue microarray: where the tissue is, its colors matched to a reference core's, and its patches."""

import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import Pixels

Mask = NDArray[np.bool_]

HISTOGRAM_BINS = 128
MASK_PX = 256
# Chroma is the largest of red, green and blue less the smallest, from 0 to 255. Glass and black borders have little.
MAX_GLASS_CHROMA = 20
_PIXELS_FOR_MIXTURE = 10_000


def tissue_mask(core: Pixels) -> Mask:
    """By a mixture of two Gaussians on the chroma of a reduced copy, in which small gaps count as tissue.

    A mixture splits whatever it is given. So the paler class must look like glass, or else all is tissue.
    """
    small = np.asarray(Image.fromarray(core).reduce(max(1, max(core.shape) // MASK_PX)))
    chroma = np.ptp(small, axis=2).astype(float).reshape(-1, 1)
    if chroma.max() <= MAX_GLASS_CHROMA:
        return np.zeros(core.shape[:2], bool)
    if chroma.min() > MAX_GLASS_CHROMA:
        return np.ones(core.shape[:2], bool)
    # Started from the strongest stain, one class would keep to a few red fibers, and pale tissue would join the glass.
    start = [[chroma.min()], [np.median(chroma[chroma > MAX_GLASS_CHROMA])]]
    mixture = GaussianMixture(2, reg_covar=1, means_init=start, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit(np.sort(chroma, axis=0)[:: max(1, len(chroma) // _PIXELS_FOR_MIXTURE)])
    glass, stained = np.argsort(mixture.means_[:, 0])
    if mixture.means_[glass, 0] > MAX_GLASS_CHROMA or mixture.means_[stained, 0] <= MAX_GLASS_CHROMA:
        tissue = chroma[:, 0] > MAX_GLASS_CHROMA
    else:
        tissue = (mixture.predict(chroma) == stained) & (chroma[:, 0] > mixture.means_[glass, 0])
    return np.asarray(Image.fromarray(tissue.reshape(small.shape[:2])).resize(core.shape[1::-1]))


def color_histograms(core: Pixels, tissue: Mask) -> np.ndarray:
    """[3, HISTOGRAM_BINS]: the tissue's share in each bin of red, green and blue."""
    if not tissue.any():
        raise InputError("it shows no stained tissue; look at it")
    counts = np.reshape(Image.fromarray(core).histogram(Image.fromarray(tissue)), (3, HISTOGRAM_BINS, -1)).sum(axis=2)
    return counts / counts.sum(axis=1, keepdims=True)


def match_histograms(core: Pixels, tissue: Mask, reference: np.ndarray) -> Pixels:
    """Each channel through the curve that gives the tissue the reference's histogram.

    Glass is kept out of the histograms, or its share of the image would tint the tissue, and keeps its own color.
    """
    edges, tables = np.linspace(0, 256, HISTOGRAM_BINS + 1), []
    for own, wanted in zip(color_histograms(core, tissue), reference, strict=True):
        ranks = np.interp(np.arange(256) + 0.5, edges, np.r_[0, own.cumsum()]).clip(1e-9, 1 - 1e-9)
        tables.append(np.interp(ranks, np.r_[0, wanted.cumsum()], edges).clip(0, 255).astype(int))
    image = Image.fromarray(core)
    return np.asarray(Image.composite(image.point(np.concatenate(tables).tolist()), image, Image.fromarray(tissue)))


def patch_corners(tissue: Mask, side_px: int, overlap: float, min_tissue: float) -> list[tuple[int, int]]:
    """The top left (x, y) of each patch with enough tissue."""
    step = max(1, round(side_px * (1 - overlap)))
    return [
        (left, top)
        for top in range(0, tissue.shape[0] - side_px + 1, step)
        for left in range(0, tissue.shape[1] - side_px + 1, step)
        if np.count_nonzero(tissue[top : top + side_px, left : left + side_px]) >= min_tissue * side_px**2
    ]
