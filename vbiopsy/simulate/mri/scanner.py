"""From tissue to images: timing, motion, ghosts, coil sensitivity, blur and noise."""

import numpy as np
from scipy import ndimage

from vbiopsy.simulate.mri.body import Body
from vbiopsy.simulate.mri.canvas import Canvas
from vbiopsy.simulate.mri.draws import Draws


def acquire(canvas: Canvas, draws: Draws, body: Body, post_phases: int) -> list[np.ndarray]:
    """The pre-contrast phase, then the others, in a scanner's arbitrary units."""
    blur = np.array([draws.between(0.2, 0.6) for _ in range(3)])
    if draws.chance(0.3):
        blur[canvas.rng.integers(3)] = 1.4 / canvas.spacing.min()  # as through 3 mm slices
    pre, early, late = (ndimage.gaussian_filter(layer, blur, truncate=2.5) for layer in canvas.layers)
    sensitivity = _sensitivity(canvas, draws, body)
    noise = draws.factor(0.01, 0.16)
    motion_mm = draws.between(1, 3) if draws.chance(0.25) else draws.between(0, 0.7)
    ghosting = draws.between(0.02, 0.12) if draws.chance(0.35) else 0.0
    floor = draws.sometimes(0.5, 0, 0.22)  # coils that are summed in squares lift the dark parts
    units = draws.factor(60, 2000)

    phases = [pre.copy()]
    for lateness in np.linspace(0, 1, post_phases).tolist():
        signal = _moved(canvas, pre + (1 - lateness) * early + lateness * late, motion_mm)
        if ghosting:
            signal += ghosting * _ghost(canvas, early * (body.chest_mm > 20))
        phases.append(signal * draws.between(0.94, 1.08))
    for signal in phases:
        signal *= sensitivity
        real, imaginary = noise * canvas.rng.standard_normal((2, *canvas.shape), dtype=np.float32)
        np.multiply(np.sqrt(np.square(signal + real) + np.square(imaginary) + floor**2), units, out=signal)
    return phases


def _sensitivity(canvas: Canvas, draws: Draws, body: Body) -> np.ndarray:
    """A surface coil sees less of what lies further back, and the slices at a slab's ends are dim."""
    _, y, _ = canvas.coordinates
    falloff = np.maximum(body.chest_mm, 0) / draws.factor(45, 500)
    falloff += np.maximum(y - draws.sometimes(1, -35, 20), 0) * draws.sometimes(0.6, 0, 1 / 45)
    if dimming := draws.sometimes(0.3, 0.3, 1.5):
        across = canvas.coordinates[int(canvas.rng.choice([0, 2]))]
        falloff += dimming * np.abs(2 * (across - across.mean()) / np.ptp(across)) ** 6
    if blotches := draws.sometimes(0.4, 0.03, 0.2):
        falloff += blotches * canvas.field(draws.between(20, 50))
    return np.exp(draws.between(0.02, 0.3) * canvas.field(90) - falloff)


def _moved(canvas: Canvas, signal: np.ndarray, motion_mm: float) -> np.ndarray:
    """Shift along one axis by a smoothly varying distance, which leaves bright and dark edges in the subtraction."""
    axis = int(canvas.rng.integers(3))
    voxels = np.clip(canvas.field(70) * float(motion_mm / canvas.spacing[axis]), -1, 1)
    steps = np.diff(signal, axis=axis, prepend=signal.take([0], axis), append=signal.take([-1], axis))
    before, after = (steps[(slice(None),) * axis + (span,)] for span in (slice(-1), slice(1, None)))
    return signal + voxels * np.where(voxels > 0, after, before)


def _ghost(canvas: Canvas, pulsing: np.ndarray) -> np.ndarray:
    """Copies of the heart along the phase-encoding axis."""
    axis = int(canvas.rng.choice([0, 1, 2], p=[0.2, 0.15, 0.65]))
    shifts = canvas.rng.integers(canvas.shape[axis], size=2)
    return (np.roll(pulsing, shifts[0], axis) + np.roll(pulsing, shifts[1], axis)) * canvas.field(5)
