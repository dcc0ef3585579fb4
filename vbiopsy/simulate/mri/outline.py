"""A patient's build, and the surfaces of her chest, breasts and skin."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.mri.regions import Region
from vbiopsy.simulate.mri.canvas import Canvas
from vbiopsy.simulate.mri.draws import Draws

_BASE_MM = 22.0
"""Fat this far around the mound still counts as breast, since tumors grow there."""


@dataclass(frozen=True)
class Build:
    breast_x_mm: float
    breast_radius_mm: float
    breast_length_mm: float
    density: float
    """From 0, almost all fat, to 1, almost all parenchyma."""
    parenchyma_early: float
    fat_suppressed: bool
    droop: float
    """How far the breast's axis rises or falls, for each mm that it goes forward."""

    @classmethod
    def draw(cls, draws: Draws) -> "Build":
        radius_mm = draws.between(42, 82) * draws.sometimes(0.2, 1, 1.3, otherwise=1)
        flatness = draws.sometimes(0.2, 0.35, 0.7, otherwise=1)
        return cls(
            breast_x_mm=draws.between(75, 100),
            breast_radius_mm=radius_mm,
            breast_length_mm=min(radius_mm * draws.between(0.8, 2) * flatness, 165),
            density=draws.between(0, 1),
            parenchyma_early=draws.factor(0.06, 0.9),
            fat_suppressed=draws.chance(0.8),
            droop=draws.sometimes(0.6, -0.3, 0.3),
        )


@dataclass(frozen=True, eq=False)
class Outline:
    """Depths in mm below each surface."""

    chest_mm: np.ndarray
    mound_mm: np.ndarray
    skin_mm: np.ndarray
    lift_mm: np.ndarray
    """How far the pectoral muscle stands out from the ribs, as it does toward the armpit when one lies prone."""

    def regions(self, cavity: np.ndarray) -> np.ndarray:
        body = self.skin_mm > -1
        regions = np.where(body, np.uint8(Region.CHEST_WALL), np.uint8(Region.AIR))
        regions[body & (self.chest_mm < 0) & (self.mound_mm > -_BASE_MM)] = Region.BREAST
        regions[cavity] = Region.BEHIND_WALL
        return regions


def draw_outline(canvas: Canvas, draws: Draws, build: Build) -> Outline:
    z, y, x = canvas.coordinates
    lift_mm = _pectoral_lift(draws, build, z, x)
    x = x + draws.between(1, 6) * canvas.field(60) + draws.between(-0.1, 0.1) * y
    y = y + draws.between(1, 6) * canvas.field(60) + draws.between(-0.2, 0.2) * z
    half_width_mm, half_depth_mm = draws.between(135, 175), draws.between(90, 120)
    receding_mm = draws.sometimes(0.7, 0, 0.004) * np.square(z + 40) + draws.sometimes(0.5, -0.15, 0.25) * z
    roundness = draws.sometimes(0.5, 0, 0.7)
    across = np.square(x / half_width_mm)
    across = (1 - roundness) * np.square(across) + roundness * across
    chest_mm = (1 - np.sqrt(across + np.square((y - receding_mm) / half_depth_mm - 1))) * half_depth_mm

    forward = np.maximum((10 - y) / (build.breast_length_mm + 10), (y - 10) / 70)
    squeeze = draws.sometimes(0.35, 1, 1.6, otherwise=1)  # by the coil's plates
    height = z - build.droop * np.minimum(y, 0)
    sideways = np.square(squeeze * (np.abs(x) - build.breast_x_mm)) + np.square(height / draws.between(0.9, 1.3))
    distance = np.sqrt(sideways + np.square(forward * build.breast_radius_mm))
    if cone := draws.sometimes(0.5, 0, 0.9):
        distance += cone * (0.7 * np.sqrt(sideways) + np.abs(forward) * build.breast_radius_mm - distance)
    mound_mm = build.breast_radius_mm - distance

    chest_mm += lift_mm
    torso_mm = chest_mm + draws.between(3, 22)
    fold = draws.sometimes(0.4, 120, 900, otherwise=120)
    skin_mm = (torso_mm + mound_mm + np.sqrt(np.square(torso_mm - mound_mm) + fold)) / 2  # a rounded union
    return Outline(chest_mm, mound_mm, skin_mm, lift_mm)


def _pectoral_lift(draws: Draws, build: Build, z: np.ndarray, x: np.ndarray) -> np.ndarray:
    upward = np.clip((z - draws.sometimes(1, -50, 30)) / draws.sometimes(1, 25, 80, otherwise=50), 0, 1)
    middle_mm = build.breast_x_mm + draws.sometimes(1, -10, 30)
    across = np.exp(-np.square((np.abs(x) - middle_mm) / draws.sometimes(1, 30, 60, otherwise=45)))
    return draws.sometimes(0.65, 5, 45) * np.sqrt(upward) * across
