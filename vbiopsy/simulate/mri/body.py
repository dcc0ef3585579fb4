"""A patient without her tumor: fat, parenchyma, skin, vessels, nodes and benign findings."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.simulate.mri.canvas import Canvas, Tissue
from vbiopsy.simulate.mri.chest import paint_chest
from vbiopsy.simulate.mri.draws import Draws
from vbiopsy.simulate.mri.outline import Build, draw_outline


@dataclass(frozen=True, eq=False)
class Body:
    breast_mm: np.ndarray
    """Distance to the nearest of skin, chest wall and the base of the breast; negative outside the breast."""
    chest_mm: np.ndarray
    """Depth below the front of the pectoral muscle."""
    parenchyma: np.ndarray
    blood: Tissue
    regions: np.ndarray
    """The `Region` of each voxel."""
    landmarks: tuple[np.ndarray, ...]
    """A mask for each `Landmark`."""


def paint_body(canvas: Canvas, draws: Draws, build: Build) -> Body:
    outline = draw_outline(canvas, draws, build)
    chest_mm, skin_mm = outline.chest_mm, outline.skin_mm
    fat = draws.factor(0.12, 1.1) if build.fat_suppressed else draws.factor(1.4, 3.8)
    blood = Tissue(draws.between(0.6, 1.3), draws.factor(1.2, 4.5), draws.between(0.55, 1))
    grain = canvas.field(draws.between(2, 4), stretch_y=draws.between(1, 2.5))
    patches = canvas.field(draws.between(5, 14), stretch_y=draws.between(1, 2))

    fat_signal = fat * (1 + draws.between(0.02, 0.15) * grain)
    if build.fat_suppressed and draws.chance(0.4):
        fat_signal += draws.between(0.5, 2) * np.clip(canvas.field(60) - 0.7, 0, 1)  # suppression fails in places
    if rim := draws.sometimes(0.25, 0.4, 2.5):  # or just under the skin
        under_skin = np.clip(1 - skin_mm / draws.between(4, 14), 0, 1)
        fat_signal += rim * under_skin * np.clip(canvas.field(70) + 0.3, 0, 1)
    canvas.paint(canvas.inside(skin_mm), Tissue(fat_signal, draws.between(0, 0.15), 1.3))

    breast_mm = np.minimum(np.minimum(outline.mound_mm + 8, skin_mm), -chest_mm)
    core = np.minimum(breast_mm / draws.between(12, 30), 1)
    glandular = draws.between(0.5, 1.6) * grain + patches + 5 * core - 6.4 + 3.4 * build.density
    if islands := draws.sometimes(0.5, 1, 3):  # solid in one place, and absent from the next
        glandular += islands * (canvas.field(draws.between(18, 40), stretch_y=1.3) - 0.3)
    if fat_behind_mm := draws.sometimes(0.5, 15, 70):
        glandular -= 5 * np.clip(1 + chest_mm / fat_behind_mm, 0, 1)
    ligaments = np.clip(1 - 6 * np.abs(patches), 0, 1) * draws.between(0, 0.4)
    parenchyma = np.maximum(np.clip(glandular * draws.between(0.7, 2) + 0.5, 0, 1), ligaments) * (breast_mm > 0)
    if ducts := round(draws.sometimes(0.5, 10, 90)):
        parenchyma = np.maximum(parenchyma, _ducts(canvas, draws, build, ducts) * (breast_mm > 0))
    mottle = draws.between(0.1, 0.5) * canvas.field(draws.between(2, 6)) + draws.between(0, 0.3) * canvas.field(22)
    uptake = build.parenchyma_early * np.clip(1 + mottle, 0.1, 2)
    canvas.paint(parenchyma, Tissue(1 + draws.between(0.03, 0.18) * grain, uptake, draws.between(1.15, 2)))

    cavity = paint_chest(canvas, draws, chest_mm, outline.lift_mm, fat, blood)
    thickness_mm = draws.between(3, 6) if draws.chance(0.15) else draws.between(1, 2.5)
    skin = Tissue(draws.between(0.6, 1.6), draws.factor(0.08, 0.9), draws.between(1, 1.6))
    thickness_mm *= draws.sometimes(0.3, 0, 0.6, otherwise=1)
    canvas.paint(canvas.inside(skin_mm) - canvas.inside(skin_mm - thickness_mm), skin)

    z, y, x = canvas.coordinates
    axilla = (np.abs(x) > build.breast_x_mm + 20) & (z > 0) & (y > 15) & (chest_mm < -2) & (skin_mm > 5)
    body = Body(breast_mm, chest_mm, parenchyma, blood, outline.regions(cavity), (breast_mm > 2, axilla))
    _paint_vessels(canvas, draws, blood, (skin_mm > 1) & (chest_mm < 10), skin_mm)
    _paint_nipples_and_nodes(canvas, draws, build, axilla, skin_mm)
    _paint_benign_findings(canvas, draws, body)
    return body


def _ducts(canvas: Canvas, draws: Draws, build: Build, count: int) -> np.ndarray:
    """Strands of parenchyma that fan out from each nipple."""
    nipples = np.tile([build.droop * -build.breast_length_mm, -build.breast_length_mm, build.breast_x_mm], (count, 1))
    nipples[::2, 2] *= -1
    headings = canvas.rng.normal(size=nipples.shape) * (0.4, 0, 0.4) + (build.droop, 1, 0)
    radii_mm = canvas.rng.uniform(0.4, draws.between(0.8, 2.2), count)
    return canvas.strands(nipples, headings, build.breast_length_mm * draws.between(0.5, 1), radii_mm, 0.04)


def _paint_vessels(canvas: Canvas, draws: Draws, blood: Tissue, where: np.ndarray, skin_mm: np.ndarray) -> None:
    litres = np.count_nonzero(where) * canvas.spacing.prod() / 1e6
    count = int(litres * draws.factor(4, 25)) + 1
    starts = np.concatenate([canvas.pick(where, count), canvas.pick(where & (skin_mm < 8), count)])
    headings = canvas.rng.normal(size=starts.shape) * (0.6, 1, 0.6)
    radii_mm = 0.4 + draws.between(0.6, 2) * canvas.rng.random(len(starts)) ** 3
    canvas.paint(canvas.strands(starts, headings, 110, radii_mm, draws.between(0.05, 0.2)) * where, blood)


def _paint_nipples_and_nodes(
    canvas: Canvas, draws: Draws, build: Build, axilla: np.ndarray, skin_mm: np.ndarray
) -> None:
    z, y, x = canvas.coordinates
    nipple = Tissue(draws.between(0.8, 1.5), draws.factor(0.2, 1.8), draws.between(1, 1.5))
    off_axis = np.hypot(np.abs(x) - build.breast_x_mm, z - build.droop * np.minimum(y, 0))
    on_skin = (np.abs(skin_mm) < 2) & (off_axis < 8) & (y < 0)
    for side in (x < 0, x > 0):
        for center in canvas.pick(on_skin & side, 1):
            _paint_blob(canvas, center, draws.between(3.5, 8), nipple)
        for center in canvas.pick(axilla & side, draws.count(0, 5)):
            node = Tissue(draws.between(0.9, 1.4), draws.between(0.9, 2.5), draws.between(0.6, 1))
            _paint_blob(canvas, center, draws.factor(2, 10), node)


def _paint_benign_findings(canvas: Canvas, draws: Draws, body: Body) -> None:
    glandular = body.parenchyma > 0.5
    for center in canvas.pick(glandular, draws.count(0, 25) if draws.chance(0.5) else 0):
        focus = Tissue(1.0, draws.between(0.4, 1.4), draws.between(1.1, 1.6))
        _paint_blob(canvas, center, draws.between(1, 2.2), focus)
    for center in canvas.pick(glandular, draws.count(1, 4) if draws.chance(0.3) else 0):
        cyst_or_hematoma = Tissue(draws.factor(0.4, 3))
        _paint_blob(canvas, center, draws.factor(2, 13), cyst_or_hematoma)
    if draws.chance(0.05):
        implant = np.minimum(body.breast_mm - draws.between(10, 22), body.chest_mm + draws.between(35, 60))
        canvas.paint(canvas.inside(implant), Tissue(draws.factor(0.15, 0.9)))


def _paint_blob(canvas: Canvas, center: np.ndarray, radius_mm: float, tissue: Tissue) -> None:
    near = canvas.part(canvas.window(center, 1.5 * radius_mm + 3))
    near.paint(near.inside(near.ellipsoid(center, radius_mm * canvas.rng.uniform(0.7, 1.3, 3))), tissue)
