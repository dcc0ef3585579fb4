"""Stain normalization with gradients, so that a model can be explained together with the step before it.

The values are those of `histology.stain`. The gradients come from the same formulas written in torch: passing them
straight through would claim that the model sees the very colors that normalization removes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from skimage.color.colorconv import xyz_from_rgb
from torch import Tensor

from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.histology import stain
from vbiopsy.learn.pixels import as_images, to_nearest_uint8

Method = Literal["reinhard", "macenko"]

_XYZ_FROM_RGB = xyz_from_rgb / xyz_from_rgb.sum(axis=1, keepdims=True)  # relative to white
_LAB_FROM_ROOTS = np.array([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]])
_QUANTILE_WINDOW = 0.005


@dataclass(frozen=True)
class Normalization:
    name: str
    apply: Callable[[Tensor], Tensor]
    """[n, 3, h, w] in [-1, 1] to the same, differentiable."""

    @classmethod
    def none(cls) -> "Normalization":
        return cls("none", _unchanged)

    @torch.no_grad()
    def of_tile(self, tile: np.ndarray, device: torch.device) -> np.ndarray:
        return to_nearest_uint8(self.apply(as_images(tile[None], device)))[0]

    def before(self, predictor: Predictor) -> Predictor:
        """The model as it is used: on normalized tiles."""
        if self.apply is _unchanged:
            return predictor
        attention = predictor.attention and self.before(predictor.attention)
        return replace(
            predictor, reads="tiles", function=lambda x: predictor.output(self.apply(x)), attention=attention
        )


def classic_normalization(method: Method) -> Normalization:
    return Normalization(method.capitalize(), partial(_normalize, method=method))


def _unchanged(images: Tensor) -> Tensor:
    return images


def _normalize(images: Tensor, method: Method) -> Tensor:
    results = []
    for image, tile in zip(images, to_nearest_uint8(images), strict=True):
        exact = stain.normalize_stain(tile, method)
        result = as_images(exact[None], image.device, image.dtype)[0]
        if image.requires_grad:
            smooth = image
            if exact is not tile:  # which it is where there is too little tissue to measure
                colors = (image.flatten(1).T.double() + 1) / 2
                colors = (_reinhard if method == "reinhard" else _macenko)(colors)
                smooth = (2 * colors.clamp(0, 1) - 1).T.reshape(image.shape).to(image.dtype)
            result = result + (smooth - smooth.detach())
        results.append(result)
    return torch.stack(results)


def _reinhard(colors: Tensor) -> Tensor:
    """RGB [pixels, 3] in [0, 1] to the same."""
    constant = colors.new_tensor
    to_xyz, to_lab, black = constant(_XYZ_FROM_RGB).T, constant(_LAB_FROM_ROOTS).T, constant([16, 0, 0])
    xyz = torch.where(colors > 0.04045, ((colors + 0.055) / 1.055) ** 2.4, colors / 12.92) @ to_xyz
    lab = torch.where(xyz > 0.008856, xyz.clamp(min=0.008856) ** (1 / 3), 7.787 * xyz + 16 / 116) @ to_lab - black
    tissue = lab[:, 0] < stain.GLASS_LIGHTNESS
    spread = lab[tissue].var(0, correction=0).clamp(min=1).sqrt()
    lab = (lab - lab[tissue].mean(0)) / spread * constant(stain.REINHARD_STD) + constant(stain.REINHARD_MEAN)
    roots = (lab.clamp(constant([0, -128, -128]), constant([100, 127, stain.MAX_YELLOW])) + black) @ to_lab.inverse()
    linear = torch.where(roots > 0.2068966, roots**3, (roots - 16 / 116) / 7.787) @ to_xyz.inverse()
    matched = torch.where(linear > 0.0031308, 1.055 * linear.clamp(min=0.0031308) ** (1 / 2.4) - 0.055, 12.92 * linear)
    return torch.where(tissue[:, None], matched, colors)


def _macenko(colors: Tensor) -> Tensor:
    density = -((255 * colors + 1) / stain.MACENKO_LIGHT).log()
    stained = density[(density >= stain.MACENKO_MIN_DENSITY).all(dim=1)]
    plane = torch.linalg.eigh(stained.T.cov())[1][:, [2, 1]]
    plane = plane * (stained.mean(0) @ plane[:, 0]).sign()
    along, across = (stained @ plane).T
    extremes = torch.stack([_quantile(across.atan2(along), level) for level in (0.01, 0.99)])
    stains = plane @ torch.stack([extremes.cos(), extremes.sin()])
    concentrations = density @ torch.linalg.pinv(stains.flip(1) if stains[0, 0] < stains[0, 1] else stains).T
    concentrations = concentrations * colors.new_tensor(stain.MACENKO_CONCENTRATIONS) / _quantile(concentrations, 0.99)
    density = concentrations @ colors.new_tensor(stain.MACENKO_STAINS).T
    return stain.MACENKO_LIGHT / 255 * (-density.clamp(min=-1)).exp()


def _quantile(values: Tensor, level: float) -> Tensor:
    """The mean of the values around it, or else its whole gradient would go to two pixels."""
    first, last = (round((level + side * _QUANTILE_WINDOW) * (len(values) - 1)) for side in (-1, 1))
    return values.sort(dim=0).values[first : last + 1].mean(dim=0)
