"""Whole simulated studies: calm ones driven by a tumor's traits, and widely varied ones to train a segmenter."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from vbiopsy.mri.grid import Grid
from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri.body import paint_body
from vbiopsy.simulate.mri.canvas import Canvas
from vbiopsy.simulate.mri.draws import Draws
from vbiopsy.simulate.mri.lesions import Lesion, TumorTraits, paint_lesions
from vbiopsy.simulate.mri.outline import Build
from vbiopsy.simulate.mri.scanner import acquire

CALM_SPREAD = 0.25


@dataclass(frozen=True, eq=False)
class Phantom:
    study: Study
    mask: sitk.Image
    regions: np.ndarray
    """The `Region` of each voxel."""
    landmarks: tuple[np.ndarray, ...]
    """A mask for each `Landmark`."""


def simulate_study(
    rng: np.random.Generator, traits: TumorTraits | None = None, *, tiny: bool = False
) -> tuple[Study, sitk.Image]:
    """Part of one breast, with two post-contrast phases, and its tumor mask. Little varies but the traits.

    It has 80 × 80 × 48 voxels of 1.2 × 1.2 × 1.5 mm or, if `tiny`, 28 × 28 × 28 of 2 mm.
    """
    draws = Draws(rng, CALM_SPREAD)
    lesion = Lesion.of(traits or TumorTraits(*rng.standard_normal(5)))
    build = Build.draw(draws)
    center = np.array([0, -0.4 * build.breast_length_mm, rng.choice([-1, 1]) * build.breast_x_mm])
    extent, spacing = ((56, 56, 56), (2.0, 2.0, 2.0)) if tiny else ((72, 96, 96), (1.5, 1.2, 1.2))
    canvas = Canvas.blank(center, np.array(extent), np.array(spacing), rng)
    phantom = _phantom(canvas, draws, build, [lesion], post_phases=2)
    return phantom.study, phantom.mask


def simulate_varied_study(
    rng: np.random.Generator, *, voxel_mm: float | None = None, lesions: int = 1, hard: bool = False
) -> tuple[Study, sitk.Image]:
    """A study in which anatomy, view, contrast, artifacts and tumor all vary widely, and its tumor mask.

    Voxels are cubes of `voxel_mm`, or else those of an axial, coronal or sagittal scan with 1 to 3 mm slices.
    A `hard` study always shows both breasts, the heart, and dense parenchyma that enhances by 50 to 90%.
    Beyond four `lesions`, it gets at most one for each 30 mL of breast in view.
    """
    phantom = varied_phantom(rng, voxel_mm=voxel_mm, lesions=lesions, hard=hard)
    return phantom.study, phantom.mask


def varied_phantom(rng: np.random.Generator, *, voxel_mm: float | None, lesions: int, hard: bool) -> Phantom:
    draws = Draws(rng)
    build = Build.draw(draws)
    if hard:
        build = replace(build, density=draws.between(0.5, 1), parenchyma_early=draws.between(0.5, 0.9))
    spacing = np.full(3, voxel_mm or draws.between(0.9, 1.5))
    if voxel_mm is None:
        spacing[rng.choice(3, p=[0.6, 0.1, 0.3])] = draws.between(1, 3)
    low, high = _whole_chest(draws, build) if hard or draws.chance(0.4) else _one_breast(draws, build)
    canvas = Canvas.blank((low + high) / 2, high - low, spacing, rng)
    drawn = [Lesion.draw(draws, build.parenchyma_early) for _ in range(lesions)]
    drawn[1:] = [replace(other, diameter_mm=min(other.diameter_mm, _lesser_mm(draws, other))) for other in drawn[1:]]
    if drawn and build.parenchyma_early < 0.4 and draws.chance(0.2):
        drawn[0] = Lesion.filling_the_gland(draws, build.parenchyma_early)
    return _phantom(canvas, draws, build, drawn, post_phases=2 if draws.chance(0.75) else 1)


def _lesser_mm(draws: Draws, lesion: Lesion) -> float:
    """The largest diameter of a lesion other than the first."""
    return draws.between(16, 32) if lesion.non_mass or lesion.diffuse else draws.factor(5, 24)


def _whole_chest(draws: Draws, build: Build) -> tuple[np.ndarray, np.ndarray]:
    half_width_mm, front_mm = draws.between(150, 180), -build.breast_length_mm - draws.between(10, 35)
    low = np.array([draws.between(-100, -65), front_mm, -half_width_mm])
    back_mm = draws.between(90, 170) + draws.sometimes(0.12, 40, 100)
    return low, np.array([draws.between(65, 100), back_mm, half_width_mm])


def _one_breast(draws: Draws, build: Build) -> tuple[np.ndarray, np.ndarray]:
    middle_mm = build.breast_x_mm * (1 if draws.chance(0.6) else -1)
    if draws.chance(0.2):  # cropped to a part of it
        center = draws.point((-15, 15), (-0.5 * build.breast_length_mm, -15), (middle_mm - 15, middle_mm + 15))
        half = draws.point((22, 50), (28, 55), (28, 55))
        return center - half, center + half
    if draws.chance(0.5):  # a sagittal slab, whose square slices reach far into the chest
        side_mm = max(draws.between(160, 230), build.breast_length_mm + 40)
        half_width_mm = draws.between(42, 78)
        front_mm = -build.breast_length_mm - draws.between(3, 30)
        low = np.array([draws.between(-20, 20) - side_mm / 2, front_mm, middle_mm - half_width_mm])
        return low, low + np.array([side_mm, side_mm, 2 * half_width_mm])
    half_height_mm, half_width_mm = draws.between(45, 100), draws.between(50, 85)
    low = np.array([-half_height_mm, -build.breast_length_mm - draws.between(5, 30), middle_mm - half_width_mm])
    return low, np.array([half_height_mm, draws.between(5, 100), middle_mm + half_width_mm])


def _phantom(canvas: Canvas, draws: Draws, build: Build, lesions: list[Lesion], post_phases: int) -> Phantom:
    body = paint_body(canvas, draws, build)
    mask = paint_lesions(canvas, draws, body, lesions)

    origin = np.array([axis[0] for axis in canvas.axes[::-1]])
    grid = Grid(canvas.shape, origin, np.fliplr(np.diag(canvas.spacing)))
    phases = [grid.image(phase) for phase in acquire(canvas, draws, body, post_phases)]
    study = Study.from_images(phases, times_s=(0.0, 120.0, 420.0)[: len(phases)])
    return Phantom(study, grid.image(mask), body.regions, body.landmarks)
