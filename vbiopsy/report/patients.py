"""Each patient's MRI beside their own tile and their virtual biopsy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.histology.tiles import is_synthetic, read_tile
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.report.page import Block, Card, Cards, Picture, Section, Text, format_cell

PICTURE_PX = 128
SCORES_SHOWN = 3
# A report must stay small enough to mail, and to open at once.
MOST_WITH_EXTRA_TILES = 200
MOST_PATIENTS = 1200


@dataclass(frozen=True)
class PatientView:
    patient: str
    mask: MaskPreview
    own_tile: Path | None
    virtual: Path
    compatible: Sequence[Path]
    within_tumor: Sequence[Path]
    fold: str
    out_of_range: bool


def patients_section(views: Sequence[PatientView], scores: pd.DataFrame, failed_scores: Collection[str]) -> Section:
    shown = sorted(scores.columns, key=lambda name: name in failed_scores)[:SCORES_SHOWN]
    labels = {name: f"{name} †" if name in failed_scores else name for name in shown}
    extras = len(views) <= MOST_WITH_EXTRA_TILES and any(view.compatible for view in views)
    cards = [_card(view, scores.loc[view.patient, shown].rename(labels), extras) for view in views[:MOST_PATIENTS]]
    text = (
        "A virtual biopsy is a synthetic image, drawn from features that were predicted from the MRI; it is no picture "
        "of the patient's tissue. A patient's own tile is the one nearest to their mean features."
    )
    if extras:
        text += (
            " Alternatives are other appearances that the MRI does not rule out, and variations show how tiles differ "
            "within one tumor."
        )
    if len(views) > MOST_WITH_EXTRA_TILES:
        text += " The tiles folder has every patient's tiles at full size."
    blocks: list[Block] = [Text(text), Cards(cards, PICTURE_PX, shown=6)]
    if any(name in failed_scores for name in shown):
        blocks.append(Text(FAILED_NOTE))
    return Section("Patients", blocks)


def _card(view: PatientView, scores: pd.Series, extras: bool) -> Card:
    def picture(path: Path, label: str) -> Picture:
        return Picture.of(read_tile(path), label, 2 * PICTURE_PX if extras else PICTURE_PX)

    pictures = [Picture.of(view.mask.planes[0], "MRI with mask")]
    if view.own_tile:
        pictures.append(picture(view.own_tile, "Own tile (simulated)" if is_synthetic(view.own_tile) else "Real tile"))
    pictures.append(picture(view.virtual, "Virtual (synthetic)"))
    if extras:
        pictures += [picture(path, "Alternative (synthetic)") for path in view.compatible[:2]]
        pictures += [picture(path, "Variation (synthetic)") for path in view.within_tumor[:2]]
    source = "Predicted by the final model" if view.fold == "final" else f"Held out in fold {view.fold}"
    line = " · ".join([source, *(f"{name} {format_cell(value)}" for name, value in scores.items())])
    warning = "Far outside the training cohort: this is an extrapolation." if view.out_of_range else ""
    return Card(view.patient, pictures, [line], warning)
