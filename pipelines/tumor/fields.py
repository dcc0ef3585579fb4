"""The H&E fields that the tumor scorers learn from, and those that they never see."""

from pathlib import Path

import numpy as np
import pandas as pd
from pancancer.fields import BREAST, COLORECTAL, KATHER, NODES, OTHERS, list_fields

from vbiopsy.core.tables import read_table
from vbiopsy.histology.tiles import ORIENTATIONS, orient, read_tile

ALSO_HELD_OUT = (
    *("TCGA-A8-A0AD", "TCGA-AC-A2BM", "TCGA-AC-A2FF", "TCGA-AC-A3BB", "TCGA-S3-A6ZG"),
    *("ytma12_010804", "ytma23_022103", "tumor_073", "CRC-Prim-HE-02", "CRC-Prim-HE-05", "CRC-Prim-HE-10"),
)
"""Beside the patients that the pancancer generator never saw, who have little plain stroma: five who have, two
arrays of UCSB, one lymph node, and three of Kather's slides."""
PATCHED = (KATHER, NODES)
"""Their images are smaller than a tile."""
LEAST_TUMOR_SHARE, MOST_STRAY_SHARE = 0.6, 0.2
"""Of a breast field's marked cells, for it to count as tumor, or as none."""


def labelled_fields(data: Path) -> pd.DataFrame:
    """A row a field, with `label` from its set's authors and, for breast cancers, model-labelled `quarters`.

    The quarters run row by row: T is tumor, N is none, and ? is mixed or doubtful.
    """
    fields = list_fields(data)
    fields = fields[fields["tiles"] != OTHERS]
    labels = pd.concat([_authors_labels(data, name) for name in fields["tiles"].unique()])
    quarters = read_table(Path(__file__).with_name("model_labels.csv"))
    fields = fields.merge(labels, on=["tiles", "file"]).merge(quarters, how="left", on=["tiles", "file"])
    return fields.assign(held_out=fields["held_out"] | fields["patient"].isin(ALSO_HELD_OUT))


def _authors_labels(data: Path, name: str) -> pd.DataFrame:
    table = read_table(data / name / "labels.csv").assign(tiles=name)
    if name == COLORECTAL:
        table["label"] = "tumor"
    if name == BREAST:
        cells = table[["tumor_epithelial_cells", "stromal_cells", "lymphocytes"]].astype(float)
        share = cells["tumor_epithelial_cells"] / cells.sum(axis=1)
        others = np.where(cells["lymphocytes"] > cells["stromal_cells"], "lymphocytes", "stroma")
        table["label"] = np.select([share >= LEAST_TUMOR_SHARE, share < MOST_STRAY_SHARE], ["tumor", others], "mixed")
    return table[["tiles", "file", "label"]]


def patchwork(paths: list[Path], across: int, rng: np.random.Generator) -> np.ndarray:
    """A square of these small images, each drawn and turned at random."""

    def patch() -> np.ndarray:
        return orient(read_tile(paths[rng.integers(len(paths))]), int(rng.integers(ORIENTATIONS)))

    return np.vstack([np.hstack([patch() for _ in range(across)]) for _ in range(across)])
