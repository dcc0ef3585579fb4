"""Tumors: masses, non-mass enhancement, and diffuse ones that take over the parenchyma."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from vbiopsy.mri.grid import Window, bounds
from vbiopsy.simulate.mri.body import Body
from vbiopsy.simulate.mri.canvas import Canvas, Tissue
from vbiopsy.simulate.mri.draws import Draws

_LEAST_CLEARANCE_MM = 4
_ROOM_MM3, _ALWAYS_ROOM_FOR = 30_000, 4


@dataclass(frozen=True)
class TumorTraits:
    """What sets one tumor apart from the next. Each is on the scale of a standard normal."""

    size: float = 0.0
    enhancement: float = 0.0
    heterogeneity: float = 0.0
    rim: float = 0.0
    """How much darker the core is than the rim, as with central necrosis."""
    spiculation: float = 0.0


@dataclass(frozen=True)
class Lesion:
    diameter_mm: float
    early: float
    late_ratio: float
    mottling: float
    core_loss: float
    roughness: float
    spicules: int
    non_mass: bool = False
    diffuse: bool = False
    fills_gland: bool = False
    """A diffuse tumor that has the shape of the parenchyma which it replaces."""

    @classmethod
    def of(cls, traits: TumorTraits) -> "Lesion":
        size, enhancement, heterogeneity, rim, spiculation = np.clip(astuple(traits), -2.5, 2.5).tolist()
        return cls(
            diameter_mm=19.5 * math.exp(0.2 * size),
            early=1.7 * math.exp(0.2 * enhancement),
            late_ratio=0.95 - 0.06 * enhancement,
            mottling=0.19 + 0.075 * heterogeneity,
            core_loss=0.4 + 0.16 * rim,
            roughness=0.11 + 0.04 * spiculation,
            spicules=round(10 + 4 * spiculation),
        )

    @classmethod
    def draw(cls, draws: Draws, parenchyma_early: float) -> "Lesion":
        non_mass = draws.chance(0.25)
        diffuse = not non_mass and draws.chance(0.12)
        small = not non_mass and not diffuse and draws.chance(0.17)
        least_mm, most_mm = (30, 110) if diffuse else (20 if non_mass else 10, 80)
        slow = parenchyma_early < 0.3 and draws.chance(0.2)  # as lobular cancers often are
        early = draws.factor(0.45, 1.2) if slow else draws.factor(0.7, 1.8 if diffuse else 3)
        return cls(
            diameter_mm=draws.between(5, 12) if small else draws.factor(least_mm, most_mm),
            early=max(early, parenchyma_early * draws.between(1.6, 2.6)),
            late_ratio=draws.between(1.1, 1.6) if slow else draws.between(0.7, 1.3),
            mottling=draws.between(0.04, 0.35),
            core_loss=draws.between(0.3, 1) if not non_mass and draws.chance(0.28) else 0.0,
            roughness=draws.between(0.04, 0.45),
            spicules=draws.count(4, 25) if draws.chance(0.4) else 0,
            non_mass=non_mass,
            diffuse=diffuse,
        )

    @classmethod
    def filling_the_gland(cls, draws: Draws, parenchyma_early: float) -> "Lesion":
        """Large, and often with the steady uptake of parenchyma, from which only its strength sets it apart."""
        return cls(
            diameter_mm=draws.between(45, 110),
            early=max(draws.factor(0.85, 1.7), 2 * parenchyma_early),
            late_ratio=draws.between(0.95, 1.6),
            mottling=draws.between(0.1, 0.35),
            core_loss=0.0,
            roughness=draws.between(0.04, 0.3),
            spicules=0,
            fills_gland=True,
        )


class _Sites:
    """The voxels at which a lesion may be centered."""

    def __init__(self, canvas: Canvas, body: Body) -> None:
        room_mm = body.breast_mm
        for axis in canvas.coordinates:
            room_mm = np.minimum(room_mm, np.minimum(axis - axis.min(), axis.max() - axis))
        self.canvas = canvas
        self.most_mm = room_mm.max() - 3
        self.voxels = np.flatnonzero(room_mm >= min(_LEAST_CLEARANCE_MM, self.most_mm))
        self.room_mm = room_mm.flat[self.voxels]
        self.glandular = body.parenchyma.flat[self.voxels] > 0.5

    def pick(self, clearance_mm: float) -> np.ndarray:
        """A point that far from skin, chest wall and the edge of the view, or as far as this breast allows."""
        roomy = self.room_mm >= min(max(clearance_mm, _LEAST_CLEARANCE_MM), self.most_mm)
        glandular = roomy & self.glandular
        allowed = glandular if glandular.any() and self.canvas.rng.random() < 0.6 else roomy
        return self.canvas.pick_among(self.voxels[allowed], 1)[0]


def paint_lesions(canvas: Canvas, draws: Draws, body: Body, lesions: list[Lesion]) -> np.ndarray:
    """Paint each somewhere in a breast that is in view, and return the mask of them all.

    Where little breast is in view, the last of many are left out, so that most of it stays normal.
    """
    sites = _Sites(canvas, body)
    mask = np.zeros(canvas.shape, np.uint8)
    room_for = max(round(len(sites.voxels) * canvas.spacing.prod() / _ROOM_MM3), _ALWAYS_ROOM_FOR)
    for lesion in lesions[:room_for]:
        center = sites.pick(lesion.diameter_mm / 2 * (1.3 if draws.chance(0.6) else 0.4))
        window, inside = _paint_lesion(canvas, draws, body, lesion, center)
        mask[window] |= inside
    return mask


def _paint_lesion(
    canvas: Canvas, draws: Draws, body: Body, lesion: Lesion, center: np.ndarray
) -> tuple[Window, np.ndarray]:
    radius_mm = lesion.diameter_mm / 2
    window = canvas.window(center, 1.8 * radius_mm + 8)
    near = canvas.part(window)
    room = near.inside(body.breast_mm[window])

    radii = radius_mm * np.array([draws.between(0.9, 1.1), draws.between(0.6, 1.1), draws.between(0.55, 1.1)])
    depth_mm = near.ellipsoid(center, radii, Rotation.random(random_state=canvas.rng).as_matrix())
    lobes = near.field(radius_mm * draws.between(0.4, 0.8)) + 0.5 * near.field(draws.between(2, 5))
    edge_mm = depth_mm + lesion.roughness * radius_mm * np.minimum(lobes, 2)
    if lesion.non_mass:
        clumps_mm = 3 * (near.field(draws.between(3, 8), draws.between(1, 2)) + draws.between(-0.2, 0.9))
        edge_mm = np.minimum(edge_mm, clumps_mm + 2 * body.parenchyma[window] - 1)
    if lesion.diffuse:
        edge_mm = np.minimum(edge_mm, _infiltrate_mm(near, draws, depth_mm / radius_mm, body.parenchyma[window]))
        near.paint(near.inside(edge_mm + draws.between(0, 4)) * room, Tissue(1.0, 0.25 * lesion.early, 1.4))
    if lesion.fills_gland:
        edge_mm = np.minimum(edge_mm, _gland_mm(near, draws, depth_mm / radius_mm, body.parenchyma[window]))
    share = near.inside(edge_mm) * room

    if draws.chance(0.4):  # many tumors sit in a bed of parenchyma
        bed = near.inside(depth_mm + radius_mm * 0.2 * np.minimum(1 + near.field(6), 2)) * room
        near.paint(bed, Tissue(1.0, lesion.early * draws.between(0.05, 0.3), 1.5))
    feeders = draws.count(0, 3)
    rays = canvas.rng.normal(size=(lesion.spicules + feeders, 3))
    starts = np.broadcast_to(center, rays.shape)
    if feeders:
        radii_mm = canvas.rng.uniform(0.5, 1.4, feeders)
        feeding = canvas.strands(starts[:feeders], rays[:feeders], 90, radii_mm, 0.12) * (body.breast_mm > 0)
        if feeding.any():
            reach = bounds(feeding)
            canvas.part(reach).paint(feeding[reach], body.blood)
    if lesion.spicules:
        radii_mm = np.full(lesion.spicules, 0.5 + radius_mm / 25)
        spicules = near.strands(starts[feeders:], rays[feeders:], 1.5 * radius_mm, radii_mm, 0.04)
        share = np.maximum(share, spicules * room)

    core = np.clip((edge_mm / float(radii.min()) - draws.between(0.15, 0.45)) * 5, 0, 1)
    texture = near.field(draws.between(2, 6))
    if draws.chance(0.4):  # one part enhances more than another
        texture = 0.7 * (texture + near.field(radius_mm))
    uptake = lesion.early * np.clip(1 + lesion.mottling * texture, 0.2, 2) * (1 - lesion.core_loss * core)
    late_ratio = lesion.late_ratio + 0.3 * lesion.core_loss * core - 0.3 * lesion.mottling * texture
    signal = draws.between(0.7, 1.3) * (1 + draws.between(0.02, 0.12) * near.field(4))
    infiltrating = draws.chance(0.45)  # the tissue that was there shows through
    solidity = np.clip(0.85 + 0.25 * near.field(draws.between(2, 4)), 0.3, 1) if infiltrating else 1.0
    near.paint(share * solidity, Tissue(signal, uptake, late_ratio))
    if radius_mm > 6 and draws.chance(0.2):
        biopsy_clip = near.ellipsoid(center + canvas.rng.normal(0, radius_mm / 4, 3), np.full(3, draws.between(2, 4)))
        near.paint(near.inside(biopsy_clip), Tissue(0.1))

    return window, ndimage.binary_fill_holes(share >= 0.5)


def _infiltrate_mm(near: Canvas, draws: Draws, depth: np.ndarray, parenchyma: np.ndarray) -> np.ndarray:
    """Depth below a frayed surface that runs toward the nipple. `depth` is about 1 in the tumor's middle."""
    fibers = near.field(draws.between(2, 3.5), draws.between(1.5, 4))
    lobes = near.field(draws.between(8, 18), draws.between(1, 2))
    return 3 * (draws.between(0.4, 1) * fibers + lobes + 2 * depth + parenchyma + draws.between(-1, 0.3))


def _gland_mm(near: Canvas, draws: Draws, depth: np.ndarray, parenchyma: np.ndarray) -> np.ndarray:
    """Depth below the surface of the swollen parenchyma. The tumor's middle is solid, even in a fatty breast."""
    swollen = ndimage.gaussian_filter(parenchyma, draws.between(0.5, 2.5) / near.spacing)
    fibers = draws.between(0.05, 0.2) * near.field(draws.between(2, 3.5), draws.between(1.5, 4))
    return 6 * (swollen + fibers + np.clip(3 * (depth - draws.between(0.15, 0.45)), 0, 1) - draws.between(0.3, 0.5))
