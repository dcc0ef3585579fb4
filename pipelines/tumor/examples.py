"""Training tiles with and without tumor, varied in scale, stain and focus."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from pancancer.fields import BREAST, COLORECTAL, KATHER, NODES, UCSB
from tumor.fields import PATCHED, patchwork

from vbiopsy.core.progress import track
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.tiles import read_tile

TUMOR, OTHER = "tumor", "other"
SHARES = {
    (BREAST, TUMOR): 0.30,
    (BREAST, OTHER): 0.23,
    (UCSB, TUMOR): 0.06,
    (UCSB, OTHER): 0.10,
    (NODES, TUMOR): 0.02,
    (NODES, "normal"): 0.03,
    (COLORECTAL, TUMOR): 0.05,
    (KATHER, TUMOR): 0.05,
    (KATHER, "stroma"): 0.04,
    (KATHER, "mucosa"): 0.03,
    (KATHER, "adipose"): 0.03,
    (KATHER, "lympho"): 0.02,
    (KATHER, "debris"): 0.02,
    (KATHER, "empty"): 0.02,
}
"""Of the training tiles. Kather's `complex`, stroma with single tumor cells, is neither."""
SCALES = (0.6, 1.25)
"""Of a crop's side, as multiples of a tile's: several sets' scales are estimates."""
STAIN_VARIATION = 0.7
PATCHES_ACROSS = 5


@dataclass(frozen=True)
class Area:
    """Tissue of one kind."""

    tiles: str
    kind: str
    patient: str
    pixels: np.ndarray
    mpp: float
    weight: float = 1.0


def embed_examples(
    fields: pd.DataFrame, extractor: Extractor, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame]:
    """The features of `count` tiles, and each one's `tiles`, `kind` and `patient`."""
    areas = [area for area in _areas(fields[~fields["held_out"]], rng) if (area.tiles, area.kind) in SHARES]
    table = pd.DataFrame([(area.tiles, area.kind, area.patient) for area in areas], None, ["tiles", "kind", "patient"])
    weights = pd.Series([area.weight for area in areas])
    weights /= weights.groupby([table["tiles"], table["kind"]]).transform("sum")
    weights *= [SHARES[area.tiles, area.kind] for area in areas]
    counts = rng.multinomial(count, weights / weights.sum())
    space = extractor.space
    tiles = [
        draw_tiles([_source(area, space)], own_count, space.tile_px, rng, STAIN_VARIATION)
        for area, own_count in zip(areas, counts, strict=True)
    ]
    batches = np.array_split(np.concatenate(tiles), count // 256 + 1)
    features = np.concatenate([extractor.embed(batch) for batch in track(batches, "Embedding")])
    return features, table.loc[table.index.repeat(counts)].reset_index(drop=True)


def _source(area: Area, space: FeatureSpace) -> TileSource:
    least, most = (min(scale * space.tile_um / area.mpp, *area.pixels.shape[:2]) for scale in SCALES)
    return TileSource(area.pixels.view, (least, most))


def _areas(fields: pd.DataFrame, rng: np.random.Generator) -> Iterator[Area]:
    small = fields[fields["tiles"].isin(PATCHED)]
    for (tiles, label, patient), rows in small.groupby(["tiles", "label", "patient"]):
        pixels = patchwork(list(rows["path"]), PATCHES_ACROSS, rng)
        yield Area(tiles, label, patient, pixels, rows["mpp"].iloc[0], weight=len(rows))
    for row in fields[fields["tiles"] == COLORECTAL].drop_duplicates("patient").itertuples():
        yield Area(row.tiles, TUMOR, row.patient, read_tile(row.path), row.mpp)
    for row in fields[fields["tiles"].isin([BREAST, UCSB])].itertuples():
        quarters = "NNNN" if row.label == "benign" else row.quarters
        for letter, kind in ("T", TUMOR), ("N", OTHER):
            parts = list(_parts_with(letter, quarters, read_tile(row.path)))
            # A lone quarter, which lies beside the other kind, teaches more than its area says.
            yield from (Area(row.tiles, kind, row.patient, part, row.mpp, len(parts) ** -0.5) for part in parts)


def _parts_with(letter: str, quarters: str, field: np.ndarray) -> Iterator[np.ndarray]:
    """Those of the field's quarters, its halves and the whole that have this label throughout."""
    matching = np.array([each == letter for each in quarters]).reshape(2, 2)
    height, width = (length // 2 for length in field.shape[:2])
    for (top, bottom), (left, right) in product([(0, 1), (1, 2), (0, 2)], repeat=2):
        if matching[top:bottom, left:right].all():
            yield field[top * height : bottom * height, left * width : right * width]
