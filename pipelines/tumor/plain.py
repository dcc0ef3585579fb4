"""Labelled tiles as they were scanned: at their true scale, and with no variation."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from pancancer.fields import BREAST, COLORECTAL, KATHER, NODES, UCSB
from tumor.fields import PATCHED, patchwork

from vbiopsy.histology.tiles import read_tile, resize_tile

TITLES = {
    BREAST: "TCGA breast",
    UCSB: "UCSB breast",
    NODES: "CAMELYON16 lymph node",
    KATHER: "Kather colorectal",
    COLORECTAL: "TCGA colorectal",
}
MIXED = "TCGA breast, mixed fields"
QUARTER_LABELS = {"T": "tumor", "N": "stroma or lymphocytes"}
PATCHES_ACROSS = 3


def plain_tiles(fields: pd.DataFrame, tile_um: float, tile_px: int) -> pd.DataFrame:
    """A row a tile: `source`, `tissue`, `patient`, `is_tumor` and `pixels`.

    A breast field gives the tile in the middle of each quarter. Labels are those of each set's authors, but for MIXED,
    whose quarters are model-labelled.
    """
    rng = np.random.default_rng(0)
    rows = []
    for field in fields[(fields["tiles"] != COLORECTAL) | ~fields["patient"].duplicated()].itertuples():
        source = TITLES[field.tiles]
        side_px = round(tile_um / field.mpp)
        if field.tiles in PATCHED:
            alike = fields[(fields["patient"] == field.patient) & (fields["label"] == field.label)]
            found = [(source, field.label, patchwork(list(alike["path"]), PATCHES_ACROSS, rng)[:side_px, :side_px])]
        elif field.tiles == COLORECTAL:
            found = [(source, field.label, next(_quarters(read_tile(field.path), side_px)))]
        elif field.label in ("mixed", "lymphocytes"):
            quarters = zip(field.quarters, _quarters(read_tile(field.path), side_px), strict=True)
            found = [(MIXED, QUARTER_LABELS[letter], tile) for letter, tile in quarters if letter in QUARTER_LABELS]
        else:
            found = [(source, field.label, tile) for tile in _quarters(read_tile(field.path), side_px)]
        rows += [(title, tissue, field.patient, resize_tile(tile, tile_px)) for title, tissue, tile in found]
    table = pd.DataFrame(rows, columns=["source", "tissue", "patient", "pixels"])
    return table.assign(is_tumor=table["tissue"].isin(["tumor", "malignant"]))


def _quarters(field: np.ndarray, side_px: int) -> Iterator[np.ndarray]:
    def starts(length: int) -> np.ndarray:
        return (np.array([length // 4, 3 * length // 4]) - side_px // 2).clip(0, length - side_px)

    for top, left in product(*map(starts, field.shape[:2])):
        yield field[top : top + side_px, left : left + side_px]
