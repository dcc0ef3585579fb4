"""The chest wall and what lies behind it: everything that enhances and is not in the breast."""

import numpy as np
from scipy.spatial.transform import Rotation

from vbiopsy.simulate.mri.canvas import Canvas, Tissue
from vbiopsy.simulate.mri.draws import Draws


def paint_chest(
    whole: Canvas, draws: Draws, depth_mm: np.ndarray, lift_mm: np.ndarray, fat: float, blood: Tissue
) -> np.ndarray:
    """`depth_mm` is measured inward from the front of the pectoral muscle. Returns what lies behind the wall."""
    behind = np.zeros(whole.shape, bool)
    rows = np.flatnonzero((depth_mm > -2).any(axis=(0, 2)))
    if rows.size < 2:
        return behind
    window = (slice(None), slice(rows[0], None), slice(None))
    canvas, depth_mm = whole.part(window), depth_mm[window]
    z, _, x = canvas.coordinates
    grain, lumps = canvas.field(draws.between(3, 8)), canvas.field(draws.between(14, 30))

    streaks = draws.sometimes(0.5, 0.08, 0.25, otherwise=0.08)
    signal = draws.between(0.6, 1.3) * draws.sometimes(0.4, 0.5, 1, otherwise=1) * (1 + streaks * grain)
    canvas.paint(canvas.inside(depth_mm), Tissue(signal, draws.factor(0.05, 0.45), draws.between(1, 1.6)))
    thinness = draws.sometimes(0.4, 0.3, 1, otherwise=1)
    pectoral_mm = draws.between(3, 16) * np.clip(1 + z / 110, 0.2, 2) * thinness + lift_mm
    gap_mm = draws.sometimes(0.7, 0, 0.35) * lift_mm  # half the thickness of the fat behind a lifted muscle
    fat_mm = draws.between(0, 2) + gap_mm + 0.7 * grain - np.abs(depth_mm - pectoral_mm + gap_mm)
    canvas.paint(canvas.inside(fat_mm), Tissue(fat))
    wall_mm = depth_mm - pectoral_mm - 6 * thinness
    slant = draws.sometimes(0.6, -0.5, 0.8, otherwise=0.3)
    ribs = np.minimum(4 - np.abs(wall_mm), 6 * np.sin((z + slant * np.abs(x)) / draws.between(3.5, 5)) - 1)
    sternum = np.minimum(6 - np.abs(depth_mm - 8), draws.between(10, 20) - np.abs(x))
    bones = canvas.inside(np.maximum(ribs, sternum)) * draws.sometimes(0.5, 0, 0.7, otherwise=1)
    canvas.paint(bones, Tissue(draws.factor(0.3, 1.5), draws.factor(0.1, 1), 0.9))

    cavity_mm = wall_mm - draws.between(2, 8) * thinness
    cavity = canvas.inside(cavity_mm)
    canvas.paint(cavity, Tissue(draws.between(0.02, 0.2), draws.between(0.2, 1.5), 0.8))
    starts = canvas.pick(cavity > 0.5, draws.count(5, 40))
    radii_mm = canvas.rng.uniform(0.7, 3.5, len(starts))
    canvas.paint(canvas.strands(starts, canvas.rng.normal(size=starts.shape), 60, radii_mm, 0.08) * cavity, blood)
    _paint_organs(canvas, draws, cavity_mm, grain, lumps, fat, blood)

    beside_sternum = np.square(np.abs(x) - draws.between(18, 32)) + np.square(wall_mm - 3)
    canvas.paint(canvas.inside(draws.between(0.8, 2.8) - np.sqrt(beside_sternum)), blood)
    behind[window] = cavity_mm > 0
    return behind


def _paint_organs(
    canvas: Canvas, draws: Draws, cavity_mm: np.ndarray, grain: np.ndarray, lumps: np.ndarray, fat: float, blood: Tissue
) -> None:
    def organ(center: np.ndarray, radii: np.ndarray) -> np.ndarray:
        tilt = Rotation.from_rotvec(canvas.rng.normal(0, 0.3, 3)).as_matrix()
        return np.minimum(canvas.ellipsoid(center, radii, tilt) + 3 * lumps, cavity_mm)

    dome_z = draws.between(-75, 10)
    liver = organ(draws.point((dome_z - 80, dome_z - 70), (80, 105), (-70, -40)), np.array([80, 105, 115]))
    spleen = organ(draws.point((dome_z - 75, dome_z - 45), (70, 120), (70, 110)), np.array([55, 75, 60]))
    for depth_mm in (liver, spleen):
        signal = draws.between(0.7, 2) * (1 + draws.between(0.02, 0.15) * grain)
        canvas.paint(canvas.inside(depth_mm), Tissue(signal, draws.factor(0.3, 1.8), draws.between(0.7, 1.3)))

    center = draws.point((dome_z + 10, dome_z + 50), (50, 85), (0, 45))
    center += draws.sometimes(0.5, 0, 1) * np.array([0, -20, 35])  # lying prone, it falls against the left ribs
    heart = organ(center, draws.point((40, 62), (40, 60), (48, 72)))
    canvas.paint(canvas.inside(np.minimum(heart + draws.between(0, 8), cavity_mm)), Tissue(fat))
    canvas.paint(canvas.inside(heart), Tissue(draws.between(0.5, 1.3), draws.factor(0.4, 1.6), draws.between(0.6, 1)))
    z, y, x = canvas.coordinates
    across_septum = np.abs(x - float(center[2]) + draws.between(0.3, 1.5) * (y - float(center[1])) + 5 * lumps)
    chambers = np.minimum(heart - draws.between(2, 11) + 1.5 * grain, across_septum - draws.between(0, 8))
    aorta = draws.between(10, 18) - np.hypot(x - draws.between(-20, 20), y - draws.between(45, 85) + 3 * lumps)
    great_vessels = np.minimum(np.minimum(aorta, z - float(center[0])), cavity_mm)
    signal = blood.signal * draws.sometimes(0.4, 0.3, 1, otherwise=1) * (1 + draws.between(0.02, 0.2) * grain)
    beating = np.clip(1 + draws.sometimes(0.5, 0, 0.3) * (grain + lumps), 0.2, 2)
    flowing = Tissue(signal, blood.early * beating, blood.late_ratio)
    canvas.paint(canvas.inside(np.maximum(chambers, great_vessels)), flowing)

    if draws.chance(0.4):
        # Shapes of no particular organ, so that a network learns the place and not this drawing of a chest.
        anything = np.minimum(10 * (lumps - draws.between(0.3, 1.3)) + 2 * grain, cavity_mm)
        tissue = Tissue(draws.factor(0.4, 1.6), draws.factor(0.3, 3), draws.between(0.5, 1.3))
        canvas.paint(canvas.inside(anything), tissue)
