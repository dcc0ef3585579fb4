"""Each patient's MRI beside their own tile and their virtual biopsy."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vbiopsy.apps.study.analysis.exchange import PatientTiles
from vbiopsy.histology.pictures import decode_picture
from vbiopsy.histology.tiles import is_synthetic, read_tile
from vbiopsy.report.meanings import failed_note
from vbiopsy.report.page import Block, Card, Cards, Picture, Section, Text

if TYPE_CHECKING:
    from vbiopsy.mri.preview import MaskPreview

PICTURE_PX = 128
SMALL_NEAREST_PX = 96
# A report must stay small enough to mail, and to open at once.
MOST_WITH_EXTRA_TILES = 200
MOST_PATIENTS = 1200
MOST_WITH_FULL_MOSAICS = 60
_EXTRAPOLATED = "Far outside the training cohort: this is an extrapolation."


@dataclass(frozen=True)
class NearestTile:
    """Another patient's tile that is like a virtual one."""

    patient: str
    similarity: float
    webp: bytes
    synthetic: bool


@dataclass(frozen=True)
class PatientView:
    patient: str
    mask: "MaskPreview"
    own_tile: Path | None
    tiles: PatientTiles
    scores: Sequence[str]
    fold: str
    out_of_range: bool
    nearest: Sequence[NearestTile]


def patients_section(views: Sequence[PatientView]) -> Section:
    extras = len(views) <= MOST_WITH_EXTRA_TILES and any(view.tiles.compatible for view in views)
    with ThreadPoolExecutor() as threads:  # compressing the pictures is most of the work
        cards = list(threads.map(lambda view: _card(view, extras, len(views)), views[:MOST_PATIENTS]))
    text = (
        "A virtual biopsy is a synthetic image, drawn from features that were predicted from the MRI; it is no picture "
        "of the patient's tissue. A patient's own tile is the one nearest to their mean features."
    )
    if any(view.tiles.mosaic for view in views):
        text += " The scores are read from a mosaic, whose tiles differ from one another as those of a real tumor do."
    if any(view.nearest for view in views):
        text += (
            " The nearest tiles belong to other patients, and are chosen by the predicted features alone: they show "
            "what such features look like in tissue, and are no evidence that the prediction is right."
        )
    if any(view.scores for view in views):
        text += " Beneath are the best scores, or those that were asked for, with their conformal intervals."
    if extras:
        text += " Alternatives are other appearances that the MRI does not rule out."
    if extras and any(view.tiles.within_tumor and not view.tiles.mosaic for view in views):
        text += " Variations show how tiles differ within one tumor."
    if len(views) > MOST_WITH_EXTRA_TILES:
        text += " The results folder has every patient's pictures at full size."
    blocks: list[Block] = [Text(text), Cards(cards, PICTURE_PX, shown=6)]
    return Section("Patients", [*blocks, *failed_note(score for view in views[:1] for score in view.scores)])


def example_row(view: PatientView, why: str) -> Cards:
    """MRI, virtual biopsy and real tissue, side by side."""
    drawn = "Virtual mosaic (synthetic)" if view.tiles.mosaic else "Virtual tile (synthetic)"
    pictures = [
        Picture(view.mask.plane_uris[0], "MRI with mask"),
        Picture.of(read_tile(view.tiles.mosaic or view.tiles.virtual), drawn, 3 * PICTURE_PX),
    ]
    if view.own_tile:
        pictures.append(Picture.of(read_tile(view.own_tile), _own_label(view.own_tile)))
    warning = _EXTRAPOLATED if view.out_of_range else ""
    scale = " A mosaic is several tiles wide, so its cells look smaller." if view.tiles.mosaic and view.own_tile else ""
    return Cards([Card(f"Patient {view.patient}", pictures, [why + scale], warning)], PICTURE_PX)


def virtual_picture(tiles: PatientTiles, patients: int) -> Picture:
    """The mosaic as one picture, unless there are too many patients to show theirs."""
    if tiles.mosaic is None or patients > MOST_WITH_EXTRA_TILES:
        most_px = PICTURE_PX if patients > MOST_WITH_EXTRA_TILES else 2 * PICTURE_PX
        return Picture.of(read_tile(tiles.virtual), "Virtual (synthetic)", most_px)
    most_px = (4 if patients <= MOST_WITH_FULL_MOSAICS else 2) * PICTURE_PX
    return replace(Picture.of(read_tile(tiles.mosaic), "Virtual biopsy: a mosaic (synthetic)", most_px), large=True)


def _card(view: PatientView, extras: bool, patients: int) -> Card:
    crowded = patients > MOST_WITH_EXTRA_TILES

    def picture(path: Path, label: str) -> Picture:
        return Picture.of(read_tile(path), label, 2 * PICTURE_PX if extras else PICTURE_PX)

    pictures = [Picture(view.mask.plane_uris[0], "MRI with mask")]
    if view.own_tile:
        pictures.append(picture(view.own_tile, _own_label(view.own_tile)))
    pictures.append(virtual_picture(view.tiles, patients))
    for tile in view.nearest[: 1 if crowded else None]:
        label = f"Nearest {'(simulated)' if tile.synthetic else 'real tile'}: patient {tile.patient}"
        pictures.append(Picture.of(decode_picture(tile.webp), label, SMALL_NEAREST_PX if crowded else PICTURE_PX))
    if extras:
        pictures += [picture(path, "Alternative (synthetic)") for path in view.tiles.compatible[:2]]
    if extras and not view.tiles.mosaic:
        pictures += [picture(path, "Variation (synthetic)") for path in view.tiles.within_tumor[:2]]
    source = "Predicted by the final model" if view.fold == "final" else f"Held out in fold {view.fold}"
    line = " · ".join([source, *view.scores])
    return Card(view.patient, pictures, [line], _EXTRAPOLATED if view.out_of_range else "")


def _own_label(tile: Path) -> str:
    return "Own tile (simulated)" if is_synthetic(tile) else "Real tile"
