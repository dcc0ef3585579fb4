"""The H&E fields that the pack learns from, each with its cancer, its patient and its scale."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from vbiopsy.core.tables import read_table
from vbiopsy.gan.crops import TileSource
from vbiopsy.histology.tiles import read_tile

TILE_UM = TILE_PX = 128
BREAST, COLORECTAL, OTHERS = "tiles-tcga-brca", "tiles-tcga-crc", "tiles-other-cancers"
UCSB, NODES, KATHER = "tiles-breast-ucsb", "tiles-breast-camelyon16", "tiles-crc-kather2016"
SMALL_SETS = {UCSB: ("group", 0.35), NODES: ("slide", 0.243), KATHER: ("slide", 0.495)}
"""What stands for a patient, and µm per pixel. The first two scales are not recorded, and are estimates."""
SHARES = {
    BREAST: 0.29,
    UCSB: 0.06,
    NODES: 0.01,
    COLORECTAL: 0.45,
    KATHER: 0.01,
    "lung": 0.1,
    "brain": 0.03,
    "head and neck": 0.03,
    "bone": 0.02,
}
"""Of the training tiles."""
EVEN_SHARE = 1 / 3
"""Of each part's tiles, in which every patient weighs the same. Few of them show a gland, so the rest favor glands."""
STRUCTURE_UM = 16
ORGANS = {
    "LUAD": "lung",
    "NSCLC": "lung",
    "GBM": "brain",
    "LGG": "brain",
    "HNSC": "head and neck",
    "osteosarcoma": "bone",
}
IN_PUBLIC_COHORT = ("TCGA-OL-A66L", "TCGA-OL-A66N", "TCGA-OL-A66O")
"""They have MRI in the Imaging Data Commons, so a study may test on them. No shipped weight sees them."""
FIELDS_OF_UNKNOWN_PATIENT = 4
SCALE_JITTER = 1.08


def list_fields(data: Path) -> pd.DataFrame:
    """A row a field: `tiles` (its set), `part` (of `SHARES`), `patient`, `path`, `mpp` and `held_out`."""
    tables = []
    for name in BREAST, COLORECTAL, OTHERS, *SMALL_SETS:
        table = read_table(data / name / "labels.csv").assign(tiles=name, part=name)
        if name in SMALL_SETS:
            group, mpp = SMALL_SETS[name]
            table = table.assign(patient=table[group], mpp=mpp)
        if name == OTHERS:
            run = table["set"] + " " + (table.index // FIELDS_OF_UNKNOWN_PATIENT).astype(str)
            known = table["patient"].fillna("") != ""
            table = table.assign(part=table["cancer_type"].map(ORGANS), patient=table["patient"].where(known, run))
        tables.append(table.assign(path=[data / name / file for file in table["file"]]))
    fields = pd.concat(tables, ignore_index=True)[["tiles", "part", "patient", "file", "path", "mpp"]]
    held_out = read_table(Path(__file__).with_name("held_out.csv"))["patient"]
    return fields.assign(mpp=fields["mpp"].astype(float), held_out=fields["patient"].isin(held_out))


def training_sources(fields: pd.DataFrame, side_um: int = TILE_UM) -> list[TileSource]:
    fields = fields[~fields["held_out"]]
    patients = fields.groupby("part")["patient"].transform("nunique")
    own_fields = fields.groupby(["part", "patient"])["path"].transform("size")
    even = 1 / patients / own_fields
    with ThreadPoolExecutor() as threads:
        images = list(threads.map(read_tile, fields["path"]))
        glandular = even * list(threads.map(_structure, images, fields["mpp"]))
    glandular /= glandular.groupby(fields["part"]).transform("sum")
    weights = (EVEN_SHARE * even + (1 - EVEN_SHARE) * glandular) * fields["part"].map(SHARES)
    sources = []
    for image, mpp, weight in zip(images, fields["mpp"], weights, strict=True):
        sides_px = side_um / mpp / SCALE_JITTER, side_um / mpp * SCALE_JITTER
        sources.append(TileSource(_mirrored_to(image, math.ceil(sides_px[1])).view, sides_px, weight))
    return sources


def at_one_um(path: Path, mpp: float) -> np.ndarray:
    image = Image.fromarray(read_tile(path))
    return np.asarray(image.resize([round(side * mpp) for side in image.size], Image.Resampling.LANCZOS))


def tiles_of(path: Path, mpp: float, across: int) -> np.ndarray:
    """An even grid of tiles from edge to edge of a field."""
    field = _mirrored_to(at_one_um(path, mpp), TILE_PX)
    tops, lefts = (np.linspace(0, length - TILE_PX, across).astype(int) for length in field.shape[:2])
    return np.stack([field[top : top + TILE_PX, left : left + TILE_PX] for top in tops for left in lefts])


def _structure(image: np.ndarray, mpp: float) -> float:
    """The median squared step in brightness between squares larger than a cell. One edge of glass hardly counts."""
    squares = np.asarray(Image.fromarray(image).convert("L").reduce(round(STRUCTURE_UM / mpp)), float)
    steps = np.concatenate([np.diff(squares, axis=axis).ravel() for axis in (0, 1)])
    return float(np.median(np.square(steps))) + 1


def _mirrored_to(image: np.ndarray, side_px: int) -> np.ndarray:
    """A field smaller than a tile is continued by its mirror images, which keeps its scale true."""
    missing = [(0, max(0, side_px - length)) for length in image.shape[:2]]
    return np.pad(image, [*missing, (0, 0)], mode="symmetric")
