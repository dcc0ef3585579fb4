"""pyradiomics' image types: the original and its filtered versions, each cut to a box."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import Box
from vbiopsy.radiomics.wavelet import wavelet_bands

_SHORTEST_LOG_AXIS = 4

# Each maps a value x, given the largest magnitude in the whole image, onto the same range.
_POINTWISE = {
    "Square": lambda x, top: (1 / np.sqrt(top) * x) ** 2,
    "SquareRoot": lambda x, top: np.sign(x) * np.sqrt(np.abs(x) * top),
    "Logarithm": lambda x, top: np.sign(x) * np.log(np.abs(x) + 1) * (top / np.log(top + 1)),
    "Exponential": lambda x, top: np.exp(np.log(top) / top * x),
}


def filtered_images(image: sitk.Image, box: Box, image_type: str, options: Options) -> Iterator[tuple[str, np.ndarray]]:
    """The images of one type, in float64, each with the name that starts its features' names."""
    voxels = sitk.GetArrayViewFromImage(image)
    if image_type == "Original":
        yield "original", _cut(image, box)
    elif image_type == "Wavelet":
        yield from wavelet_bands(voxels, box, options)
    elif image_type == "LoG":
        for sigma_mm in options.sigma:
            yield f"log-sigma-{sigma_mm}-mm-3D".replace(".", "-"), _cut(_laplacian_of_gaussian(image, sigma_mm), box)
    elif image_type == "Gradient":
        gradient = sitk.GradientMagnitude(sitk.Cast(image, sitk.sitkFloat64), options.gradientUseSpacing)
        yield "gradient", _cut(gradient, box)
    else:
        top = max(float(voxels.max()), -float(voxels.min()))
        yield image_type.lower(), _POINTWISE[image_type](_cut(image, box), top)


def _cut(image: sitk.Image, box: Box) -> np.ndarray:
    return sitk.GetArrayViewFromImage(image)[box].astype(np.float64)


def _laplacian_of_gaussian(image: sitk.Image, sigma_mm: float) -> sitk.Image:
    needed = np.maximum(np.ceil(sigma_mm / np.array(image.GetSpacing())) + 1, _SHORTEST_LOG_AXIS)
    if (image.GetSize() < needed).any():
        raise InputError(
            f"LoG with sigma {sigma_mm} mm needs an image of {needed.astype(int).tolist()} voxels, and this one has "
            f"{list(image.GetSize())}; use a smaller sigma or a wider margin"
        )
    return sitk.LaplacianRecursiveGaussian(sitk.Cast(image, sitk.sitkFloat64), sigma_mm, normalizeAcrossScale=True)
